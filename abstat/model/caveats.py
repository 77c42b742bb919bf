"""The catalogue of caveats: each one's code, what it puts in doubt, and its text.

In a text, [--flag] is advice that is put in the caller's own words.
"""

from dataclasses import dataclass

from abstat.model.callers import advise
from abstat.model.metrics import SERVER_CPU, TIMES
from abstat.model.plan import Caller
from abstat.model.record import EVERY_METRIC, Caveat

_ALL = (EVERY_METRIC,)


@dataclass(frozen=True)
class CaveatKind:
    """One entry of the catalogue, from which caveats are made."""

    code: str
    text: str
    undermines: tuple[str, ...] = ()
    may_clear_up: bool = False  # more rounds can make it go away
    excuses: bool = False  # a slowdown that is small enough to be a layout's luck does not fail
    either_way: bool = False  # the row never fails, and passes only if it moved little either way
    bars_gains: bool = False  # the row never counts as a speed-up
    can_be_accepted: bool = False  # the row may still count as a speed-up, once it is accepted

    def caveat(
        self,
        benchmark: str | None = None,
        variant: str | None = None,
        *,
        caller: Caller = "flags",
        undermines: tuple[str, ...] | None = None,
        size: float | None = None,
        **facts: object,
    ) -> Caveat:
        text = advise(self.text, caller).format(variant=variant, **facts)
        if undermines is None:
            undermines = self.undermines
        return Caveat(self.code, text, benchmark, variant, undermines, size)


# Found in any record.

INCOMPLETE = CaveatKind(
    "incomplete", "The run {how}, and only its finished rounds count. Run it again in full.", _ALL
)
NOT_REACHED = CaveatKind(
    "not-reached", "{count:,} of the {total:,} benchmarks had no result when the run stopped."
)
NO_TIME = CaveatKind(
    "no-time",
    "{names}: no time was measured, or no more than an empty loop takes. Check that the work is "
    "done, and that nothing stops the clock.",
    TIMES,
)
ONE_SIDED = CaveatKind("one-sided", "Only in {present}; measure it on every side to compare it.")

# Found in what abstat measured.

DISTURBED = CaveatKind(
    "disturbed",
    "Other work had the core for {share:.0%} of the time, in {count} of {blocks}. "
    "Stop it, or choose another core with [--cpu].",
    ("wall",),
    may_clear_up=True,
)
DISTURBED_UNPINNED = CaveatKind(
    "disturbed",
    "Other work kept it waiting for {share:.0%} of the time, in {count} of {blocks}. "
    "Stop that work, or measure when the machine is idle.",
    ("wall",),
    may_clear_up=True,
)
TAKEN_OUT = CaveatKind(
    "disturbed",
    "Other work had the core for {share:.0%} of the time. That is left out of the times, but it "
    "may have evicted data from the caches. Stop it, or choose another core with [--cpu].",
)
PROVOKED = CaveatKind(
    "provoked",
    "Other work had the core for longer beside {variant} than beside {baseline}, by {gap} of its "
    "time, and is left out. If that is a server which it calls, count it with [--cpu none].",
    ("wall",),
)
CARRY_OVER = CaveatKind(
    "carry-over",
    "The time of {variant} depends on what ran before it: {own} after itself, and {other} after "
    "another variant. Give each its own cache and files, or reset them with [--prepare].",
    TIMES,
)
AGEING = CaveatKind(
    "ageing",
    "The change depends on a worker's age: {young} in young workers, and {old} in old ones, as "
    "with a flush, a resize or the collector. The old ones are judged.",
)
BACKGROUND = CaveatKind(
    "background",
    "Threads of {variant} go on working after its calls return, for {share} of its time, and "
    "that is not counted. Make it wait for them.",
    TIMES,
)
COMMAND_FLOOR = CaveatKind(
    "floor",
    "{names}: at the floor of process start-up ({cost}), which hides its own work. "
    "Give it more to do, or use abstat kernel.",
    TIMES,
)
KERNEL_FLOOR = CaveatKind(
    "floor",
    "{names}: at the cost of the timing loop ({cost}), so it takes next to no time. "
    "Give it more work, and return the result, or a compiler may delete the work.",
    TIMES,
)
CLOCKS_DIFFER = CaveatKind(
    "clocks-differ",
    "{variant} ran at a clock {gap} {direction} than {baseline}, so time and cycles disagree. "
    "The variant itself causes that (wide vectors, or the governor): go by time.",
    ("cycles",),
)
OFF_CPU = CaveatKind(
    "off-cpu",
    "{variant} was off the CPU for {share:.0%} of its time, asleep or waiting. "
    "Cycles leave that out: go by time.",
    ("cycles", "cpu"),
)
PINNING = CaveatKind(
    "pinning",
    "Pinning changed the programs: on one core, the peak memory of {variant} and {baseline} moved "
    "apart by {gap} or more. A runtime such as Java's chooses its collector by its cores, which "
    "can change times too. Compare them with [--cpu none].",
    ("rss",),
)
THREADS = CaveatKind(
    "threads",
    "{variant} runs several threads or processes, which had to share one core. "
    "Give them more with [--cpu none].",
    ("wall",),
)
ORPHANS = CaveatKind(
    "orphans",
    "{variant} left processes running, which were ended; time, cycles and memory miss the rest "
    "of their work. Make it wait for them, or start servers in [--setup].",
    _ALL,
)
CLUSTERS = CaveatKind(
    "clusters",
    "{variant} has runs in two clusters, near {fast} and {slow}. If runs leave state behind, "
    "reset it with [--prepare].",
    TIMES,
)
SLOW_FIRST_RUN = CaveatKind(
    "clusters",
    "{variant} has runs in two clusters: the first took {first} and the rest {usual}. If they "
    "find the work already done, undo it with [--prepare]; if that is meant, say so with "
    "[--warmup].",
    TIMES,
)
FIRST_CALL = CaveatKind(
    "first-call",
    "{variant} was far slower on its first call ({first}) than after ({usual}), as with a cache "
    "or a JIT; only later calls are measured. To clear a cache before each call, use {set_up}.",
)
SLICE_CACHE = CaveatKind(
    "slice-cache",
    "{variant} and {baseline} may evict each other's data from the cache when sliced, and the "
    "unsliced control rounds{seen} cannot rule that out. Confirm with [--no-slice].",
    TIMES,
    may_clear_up=True,
)
WITNESS = CaveatKind(
    "witness",
    "{testimony}, so what was measured may not be the program. abstat withholds a pass.",
    _ALL,
    excuses=True,
)
LAYOUTS_GIVEN_UP = CaveatKind(
    "layouts-given-up",
    "Layouts were given up, since {why}. As built, a small slowdown may be only where the linker "
    "put the code, so it does not fail.",
    excuses=True,
)

# Noticed while measuring.

SEVERAL_CORES = CaveatKind(
    "several-cores",
    "{name} uses several cores, so no variant was pinned to one. "
    "To compare them on one core, name it with [--cpu].",
)
UNSLICED = CaveatKind(
    "unsliced", "Measured unsliced, because {reason}. Leave out [--slice] to save the attempt."
)
EXITS_DIFFER = CaveatKind(
    "exits-differ",
    "{variant} and {baseline} end differently: {ours}, and {theirs}. One may be failing rather "
    "than doing the work; run it by hand.{log}",
    _ALL,
)
FAILS_WITHIN = CaveatKind(
    "exits-differ",
    "In {variant}, {program} {how}, and in {baseline} it succeeds. So the gain may be work that "
    "was not done. Run it by hand; if that is meant, use --accept.",
    _ALL,
)
SET_TIME = CaveatKind(
    "set-time",
    "{variant} {why}, so its time does not measure its work. Judge its own figures: name its tool "
    "in abstat.toml (see abstat init), or read them with [--results] or [--extract].",
    TIMES,
)
STAGE_KILLED = CaveatKind(
    "stage-killed", "A stage of {variant} {how}, so its work was not done. Fix it.{log}", _ALL
)
ENDLESS = CaveatKind(
    "endless",
    "{variant} returns an iterator that did not end within {trial}, so only making it is timed. "
    "Consume as much as is meant in the kernel itself.",
    TIMES,
)
UNFINISHED = CaveatKind(
    "endless",
    "{variant} returns a coroutine or a generator, and only making it is timed. Run it to its end "
    "in the function that is timed.",
    TIMES,
)
LEAVES_WORK = CaveatKind(
    "endless",
    "{variant} leaves {work} behind, whose work is not timed. Return a promise that settles when "
    "the work is done.",
    TIMES,
)
DRAINED = CaveatKind(
    "drained",
    "The benchmark returns an iterator ({kind}), which abstat runs to its end. Its own tool times "
    "only the call.",
)
ONLY_THE_CALL = CaveatKind(
    "only-the-call",
    "This row times only the making of the {kind}. Work may have moved out of that, so the row is "
    "never a gain.",
    bars_gains=True,
)
UNSETTLED = CaveatKind(
    "unsettled",
    "{variant} was still getting faster after {warmup} of warming up, so its times are not those "
    "of a warm program. Call it in [--init] until it settles.",
    TIMES,
)
CHANGES_INPUT = CaveatKind(
    "changes-input",
    "{variant} changes its input ({names}), so later calls do other work than the first. "
    "Make it afresh with {set_up}.",
    TIMES,
)
USED_UP = CaveatKind(
    "used-up",
    "The first call of {variant} uses up its input ({names}), so the calls that are timed do "
    "other work. Make it afresh with {set_up}.",
    TIMES,
)
UNMEASURED = CaveatKind("unmeasured", "abstat could not measure it, since {why}.")
CRASHED = CaveatKind("crashed", "{error}", _ALL)
ONE_LAYOUT = CaveatKind(
    "one-layout",
    "This ran in one process, so it saw one memory layout, and that alone can be worth a few "
    "percent. abstat kernel samples many.",
)
NEW = CaveatKind("new", "new, since the suite of {base} lacks it. It is judged once merged.")
GONE = CaveatKind("gone", "no longer in the suite.")
DISCOVERED = CaveatKind("discovered", "There is no abstat.toml, so abstat went by the {found}.")
SUITE_CHANGED = CaveatKind(
    "suite-changed",
    "This change also alters the suite, and both sides ran under the new one: {changes}.",
)
SAME_BENCHMARKS = CaveatKind(
    "same-benchmarks",
    "This change edits benchmarks, so both sides ran those of {name}{why}: {files}. "
    "--benchmarks-from chooses.",
)
OWN_BENCHMARKS = CaveatKind(
    "suite-changed", "This change edits benchmarks, and each side ran its own: {files}."
)
EDITED = CaveatKind(
    "edited",
    "Its own code differs in {files}, and neither side could run the other's. So a change in its "
    "time may be the benchmark's. If that is meant, use --accept.",
    either_way=True,
    bars_gains=True,
)
UNLIKE_NEW = CaveatKind(
    "edited",
    "The benchmark is new, and {base} runs it so quickly that it may lack the feature and return "
    "at once. If that is so, use --accept.",
    either_way=True,
)
LAYOUT = CaveatKind(
    "layout",
    "A slowdown of this size can come from where the linker put the code, which was not varied: "
    "{why}. Building with -falign-functions=64 (for Rust, -C llvm-args=-align-all-functions=6) "
    "removes most of that luck.",
)
NO_DIRECTION = CaveatKind(
    "direction",
    "{metric} changed, and nothing says which way is better. Name it with [--metric] if lower is, "
    "or with [--higher-is-better].",
)
LOCK_IGNORED = CaveatKind(
    "lock-ignored",
    "{lock} was not honoured, so the dependencies are not those that it pins{changed}. {remedy}",
)
PIN_IGNORED = CaveatKind(
    "lock-ignored",
    "{file} changes what it asks of {names}, and was not installed from, so that change was not "
    'measured. Add it to the suite, as in install = [".", "-r", "{file}"].',
    _ALL,
)
FROM_INDEX = CaveatKind(
    "from-index",
    "{name} was installed from a package index, so the change to this repository's own copy was "
    'not measured. Add that to the suite, as in install = [".", "{folder}"].',
    _ALL,
)
NOT_INSTALLED = CaveatKind(
    "not-installed",
    "{what} could not be installed, so both sides ran without it. The suite's `install` or "
    "`build` can ask for it, or for something else.",
)
REUSED = CaveatKind("reused", "The build of {name} is one that --builds had kept, from {date}.")
IDENTICAL_BUILDS = CaveatKind(
    "identical-builds",
    "The two builds' programs are identical, so any difference is noise, or comes from their "
    "input. Check what was built.",
)

# About gains.

OTHER_ANSWER = CaveatKind(
    "other-answer",
    "{variant} gives another answer than {baseline}{place}: {ours} in place of {theirs}. If that "
    "is meant, use --accept.",
    _ALL,
    can_be_accepted=True,
)
UNCOMPARED = CaveatKind("uncompared", "The answers were {how}, since {why}.")
OTHER_JOB = CaveatKind(
    "other-job",
    "{variant} {job}, and {baseline} does not, so this is no gain. A whole first call takes "
    "{ours}, against {theirs}.{advice}",
    bars_gains=True,
)
MOVED_WORK = CaveatKind(
    "moved-work",
    "{variant} has a cost that the timed calls do not show: {costs}. If that is meant, use "
    "--accept.",
    _ALL,
    can_be_accepted=True,
)

# About servers and their loads.

UNCOUNTED = CaveatKind(
    "uncounted",
    "The load gives no count of its requests, so server CPU is for each run, and a load that runs "
    "for a fixed time would show the same cost on both sides. If it always makes the same "
    "requests, say how many with [--work]; if it prints a count, [--extract] that as requests.",
    _ALL,
)
FAILED_REQUESTS = CaveatKind(
    "errors",
    "{share} of the requests to {variant} failed, so its figures are not those of a working "
    "server. Run the load by hand. ab counts replies of varying length too, unless it has -l.",
    _ALL,
)
MORE_FAILED_REQUESTS = CaveatKind(
    "errors", "{share} of the requests to {variant} failed, which is up from {before}.", _ALL
)
LOAD_COMPLAINS = CaveatKind(
    "errors", "The load on {variant} printed {text!r}, which [--fail-on] takes for an error.", _ALL
)
ERRORS_UNCHECKED = CaveatKind(
    "errors-unchecked",
    "abstat cannot tell whether this load's requests succeed, and a server that fails may be "
    "faster. Use curl -f --fail-early, or say what the load prints on an error with [--fail-on]. "
    "If it exits with an error then, say so with [--trust-load].",
    _ALL,
)
SMALLER_REPLIES = CaveatKind(
    "smaller-replies",
    "The replies of {variant} hold {after}, and the baseline's {before}, so it may not be doing "
    "the work, as with a redirect or an empty page. If that is meant, use --accept.",
    _ALL,
)
ROUNDED = CaveatKind(
    "coarse", "{tool} rounds {name} to steps of {step}, which could hide a slowdown."
)
UNSETTLED_SERVER = CaveatKind(
    "unsettled",
    "{variant} was still getting cheaper after {warmup} of load, so its figures are not those of "
    "a warm server. Say how many runs of the load it needs with [--warmup].",
    _ALL,
)
RESTLESS = CaveatKind(
    "restless",
    "{variant} was still busy {waited} after its load had ended. Either it polls, or it has work "
    "queued that is not counted. Lighten the load, or judge only latency with [--metric].",
    (SERVER_CPU,),
)
IGNORES_CHILDREN = CaveatKind(
    "uncounted-children",
    "{variant} ignores SIGCHLD, so Linux keeps no account of its children that end, and server "
    "CPU may miss their work. Make it wait for them, or judge only latency with [--metric].",
    (SERVER_CPU,),
)

# About other tools' files.

UNPAIRED = CaveatKind(
    "unpaired",
    "The variants were not measured in turns, so drift between their runs cannot be ruled out. "
    "abstat compare alternates them (with --results, for a suite).",
)
MACHINES_DIFFER = CaveatKind(
    "machines-differ",
    "{first} and {other} come from different machines ({fact} {ours} and {theirs}). "
    "Measure both on one.",
    TIMES,
)
MACHINES_MIXED = CaveatKind(
    "machines-differ", "The file holds results from different machines.", ("wall",)
)
SKIPPED = CaveatKind("skipped", "{name} was skipped{why}, and is left out.")
FAILED = CaveatKind(
    "failed", "{name} failed{why}, and is left out. Fix it and measure again.", _ALL
)
EXIT_CODE = CaveatKind(
    "exit-code", "Every run of {name} exited with {status}. Check that it did its work."
)
DAMAGED = CaveatKind(
    "damaged",
    "The samples of {name} are cut short or damaged ({found} of {stated}), so the file's own "
    "summary is used.",
)
GARBLED = CaveatKind(
    "damaged",
    "The result of {name} on line {line} is damaged by what the benchmark printed, and is left "
    "out. Make it print nothing, or use b.Log.",
    _ALL,
)
UNLIKE_WORK = CaveatKind(
    "unlike-work",
    "{variant} and {baseline} were given different work: {ours}, and {theirs}. Measure both alike.",
    _ALL,
)
UNUSED_COLUMN = CaveatKind(
    "unused-column",
    "The column {column} is not used, and tells the sides apart: {theirs} in {baseline}, and "
    "{ours} in {variant}. If that does not matter, say which columns name a row with --key, or "
    "give --key none.",
    _ALL,
)
ONE_FORK = CaveatKind(
    "too-thin", "JMH ran one fork, and each fork is one sample. Use at least two: -f 5 is better."
)
MULTIPLEXED = CaveatKind(
    "multiplexed",
    "perf counted {name} for only part of the time, and scaled it up. Ask for fewer events, and "
    "on a hybrid processor keep to one kind of core with taskset.",
)
TOO_THIN = CaveatKind(
    "too-thin",
    "hyperfine's CSV does not say how many runs there were, which an interval needs. "
    "Use its --export-json.",
)
COARSE = CaveatKind(
    "coarse",
    "time counts in steps of {step:.3g} s, too coarse for runs this short: a difference under "
    "one step may be missed or inflated. Use abstat compare.",
    ("wall", "cpu"),
)

CATALOGUE = tuple(value for value in globals().values() if isinstance(value, CaveatKind))
