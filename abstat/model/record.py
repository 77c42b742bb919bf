"""The Record: raw readings and the plan behind them, and nothing derived."""

import functools
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, GetPydanticSchema, PlainSerializer, computed_field

from abstat.errors import AbstatError
from abstat.model.plan import Plan
from abstat.model.validation import Amount, Count, Number, Sparse, Whole

FORMAT_VERSION = 1
EVERY_METRIC = "*"
THE_REST = "[all others]"  # in a profile, the functions that are too small to keep apart

Array = NDArray[np.float64]
Values = Annotated[
    tuple[float, ...] | Array,
    GetPydanticSchema(lambda _, schema_of: schema_of(tuple[Number, ...])),
    PlainSerializer(lambda values: values.tolist() if isinstance(values, np.ndarray) else values),
]
Mode = Literal["commands", "kernels", "results", "servers", "file"]
"""Who timed a benchmark: abstat, by the run or by the call; the program; a server's load; or
another tool."""

Role = Literal[
    "measured",
    "warmup",
    "control",
    "apart",
    "abandoned",
    "old",
    "young",
    "built",
    "counted",
    "plain",
]
"""What a block is for. docs/record.md says what each role means."""
Pairing = Literal["paired", "unpaired"]


@dataclass(frozen=True)
class Metric:
    """What a benchmark's readings of one name mean, and how a gate treats them."""

    unit: str
    higher_is_better: bool = False
    source: str = ""
    exact: bool = False  # declared free of noise, so one reading is enough
    undirected: Sparse[bool] = False  # nobody has said which way is better
    incidental: Sparse[bool] = False  # shown, and judged only if it is asked for
    least_margin: Sparse[Amount] = 0.0  # that a gate allows it, unless it is given its own
    step: Sparse[Amount] = 0.0  # to which its source rounds it, if that matters


@dataclass(frozen=True, slots=True)
class Conditions:
    """What a block met, apart from its readings. Times are in seconds, for all its runs."""

    span: Sparse[Number] = 0.0  # the time that was timed
    probing: Sparse[Number] = 0.0
    lost: Sparse[Number] = 0.0  # to other work, and still within `span`
    excluded: Sparse[Number] = 0.0  # taken by other work, and already left out
    asleep: Sparse[Number] = 0.0  # with nothing of its own ready to run
    napped: Sparse[Number] = 0.0  # the share of its sliced runs that went to sleep by themselves
    steal: Sparse[Number] = 0.0
    throttled: Sparse[Number] = 0.0
    interrupts: Sparse[Number] = 0.0  # their share of CPU time on this core
    crowded: Sparse[Number] = 0.0  # the share of runs whose own threads competed
    orphans: Sparse[Number] = 0.0  # how many runs left processes behind
    background: Sparse[Number] = 0.0  # CPU time that a kernel's threads took since its last block
    peak: Number | None = None  # bytes of memory, where the readings are a program's own figures
    first: Number | None = None  # the time of the first run or call
    turn: Number | None = None  # the length of a turn, when sliced
    ghz: Number | None = None  # by the chain
    cpufreq: Number | None = None  # GHz
    core_temp: Number | None = None
    package_temp: Number | None = None

    @property
    def lost_share(self) -> float:
        """The part of the block in which the variant was ready, and other work had the core."""
        return min(1.0, self.lost / self.span) if self.span else 0.0


SENSORS = ("ghz", "cpufreq", "core_temp", "package_temp")
_UNKNOWN = Conditions()


@dataclass(frozen=True, slots=True)
class Block:
    """Consecutive runs of one variant.

    A reading holds a value for each run, or one mean per run. A block names the levels that it
    lies within. In one that names none, every value is an independent sample.
    """

    readings: Mapping[str, Values]
    runs: Count = 1
    calls: Count | None = None  # of the benchmark, in all the runs of a harness
    round: Whole | None = None  # the blocks of one round are paired
    stretch: Whole | None = None  # a part of a long life
    life: Whole | None = None  # of a process that ran many blocks
    layout: Whole | None = None  # of the code
    start: Number | None = None
    conditions: Annotated[Conditions, Field(alias="signals", exclude_if=_UNKNOWN.__eq__)] = _UNKNOWN
    role: Annotated[Role, Field(alias="aside", exclude_if="measured".__eq__)] = "measured"

    @property
    def group(self) -> int | None:
        """The level above the round that is this block's sample, if there is one.

        That is the widest level, except in a long life: there is too seldom a second one, so its
        stretches stand in.
        """
        if self.stretch is not None:
            return self.stretch
        if self.layout is not None:
            return self.layout
        return self.life

    @computed_field(alias="group")
    def saved_group(self) -> int | None:
        """`group`, for the record. Pydantic's wrapper would slow every look at the results."""
        return self.group

    @property
    def sample(self) -> int | None:
        """The number of the sample that this block belongs to."""
        group = self.group
        return self.round if group is None else group


@dataclass(frozen=True)
class Summary:
    """All that is known of readings whose source kept only their statistics."""

    n: Count
    mean: Number
    stddev: Amount | None = None


@dataclass(frozen=True)
class Variant:
    """One of the things that a benchmark compares, with its readings."""

    name: str
    blocks: Sparse[tuple[Block, ...]] = ()
    summaries: Sparse[Mapping[str, Summary]] = field(default_factory=dict)
    command: str | None = None
    server: str | None = None  # the command that `command` is the load on
    interpreter: str | None = None
    workload: str | None = None  # how much it was given to do, where its file says
    reference: Number | None = None  # seconds for one run, in the tool's own brief run
    unused: Sparse[Mapping[str, str]] = field(default_factory=dict)  # its file's other columns
    parameters: Sparse[Mapping[str, str]] = field(default_factory=dict)
    profile: Sparse[tuple[Mapping[str, Number], ...]] = ()  # by round: seconds in each function
    callers: Sparse[tuple[Mapping[str, Number], ...]] = ()  # the same, with what each calls
    imports: Sparse[tuple[Mapping[str, Number], ...]] = ()  # by round: seconds for each module
    idle: Sparse[tuple[str, ...]] = ()  # functions that it has, but was never seen in

    @functools.cached_property
    def measured(self) -> list[Block]:
        """The blocks that the result is made from."""
        return self.with_role("measured")

    @property
    def has_data(self) -> bool:
        return bool(self.measured or self.summaries)

    def counted(self, metric: str) -> list[Block]:
        """The untimed runs that counted this metric, if there are any."""
        return [block for block in self.with_role("counted") if metric in block.readings]

    def with_role(self, role: Role) -> list[Block]:
        return [block for block in self.blocks if block.role == role]


@dataclass(frozen=True)
class Benchmark:
    """The variants that are compared with each other, and how they were measured."""

    name: str
    variants: tuple[Variant, ...]
    metrics: Mapping[str, Metric]
    mode: Mode = "file"
    takes_turns: Sparse[bool] = False  # the variants ran together, and took turns on the core
    scope: str | None = None  # a Go package, say: equal names in two scopes are two benchmarks
    cpus: Sparse[tuple[Count, ...]] = ()
    no_cycles: str | None = None  # why cycles could not be measured
    unsliced: str | None = None  # why slicing was given up
    method: str | None = None  # whether it was sliced and why, where abstat chose
    layouts: Pairing | None = None  # how the sides' layouts relate, if they were varied
    aligned: Sparse[bool] = False  # its functions were relinked to start on cache lines
    fixed_layout: str | None = None  # why some of its code was measured only as built
    layouts_given_up: str | None = None  # why it was measured as built, after all
    identical: Sparse[bool] = False  # both sides are proven to run the same bytes
    untouched: Sparse[bool] = False  # neither side runs any code that differs
    touched_by: Sparse[tuple[str, ...]] = ()  # the changed functions and names that it meets
    tool: str | None = None  # whose suite it is a row of, if abstat times its calls
    fresh_input: str | None = None  # how that tool gives each call new input, for advice
    unexplained: str | None = None  # why it could not be sampled
    floor: Number | None = None  # seconds that a run of nothing takes
    lives: Sparse[tuple[Count, ...]] = ()  # calls made by a usual worker, and by the oldest
    work: Number | None = None  # items handled by one call
    margin: Amount | None = None  # overrides the plan's
    judged: Sparse[tuple[str, ...]] = ()  # overrides the plan's
    metric_margins: Sparse[Mapping[str, Amount]] = field(default_factory=dict)  # beside the plan's
    named: bool = True  # by a user, rather than by default

    @property
    def pairs(self) -> list[tuple[Variant, Variant]]:
        """The baseline with each candidate."""
        return [(self.variants[0], candidate) for candidate in self.variants[1:]]

    @property
    def is_screened(self) -> bool:
        """Whether the change cannot reach the benchmark, which therefore got only a screen."""
        return self.identical or self.untouched

    @property
    def is_imported(self) -> bool:
        """Whether another tool measured the benchmark, so that the variants did not alternate."""
        return self.mode == "file"

    @property
    def is_self_timed(self) -> bool:
        """Whether abstat ran the benchmark, and a program or a load gave the figures."""
        return self.mode == "results" or self.has_servers

    @property
    def has_servers(self) -> bool:
        """Whether the variants are servers. A run is then a request, if requests are counted."""
        return self.mode == "servers"

    @property
    def is_timed_by_abstat(self) -> bool:
        return not self.is_imported and not self.is_self_timed

    @property
    def runs_in_workers(self) -> bool:
        """A run is a call in a process that makes many, rather than a process of its own."""
        return self.mode == "kernels"

    @property
    def is_pinned(self) -> bool:
        """Whether the benchmark ran on one core."""
        return len(self.cpus) == 1


@dataclass(frozen=True)
class Caveat:
    """A reason to doubt a result, and how far the doubt reaches."""

    code: str
    text: str
    benchmark: str | None = None
    variant: str | None = None
    undermines: Sparse[tuple[str, ...]] = ()  # metrics on which a gate may not pass
    size: Amount | None = None  # the largest slowdown that it could hide; None for any


@dataclass(frozen=True)
class Revisions:
    """The full hashes of the commits that a check compared."""

    baseline: str
    candidate: str
    uncommitted: Sparse[bool] = False  # the candidate is a working tree that differs from it


@dataclass(frozen=True)
class Reach:
    """How much of a change the benchmarks run."""

    changed: Count  # functions that are new or different
    not_run: tuple[str, ...]
    may_be_inlined: Sparse[bool] = False  # some of those, into a changed function that is run


@dataclass(frozen=True)
class Record:
    """All that one run measured or read, from which every report can be made again."""

    benchmarks: tuple[Benchmark, ...]
    plan: Plan = field(default_factory=Plan)
    machine: Sparse[Mapping[str, str]] = field(default_factory=dict)
    notes: Sparse[tuple[Caveat, ...]] = ()  # what was noticed while measuring or reading
    date: str | None = None
    ended: Literal["complete", "interrupted", "failed"] = "complete"
    error: str | None = None
    revisions: Revisions | None = None
    phases: Sparse[Mapping[str, Amount]] = field(default_factory=dict)  # seconds in each
    not_identical: Sparse[Mapping[str, str]] = field(default_factory=dict)  # why, by benchmark
    reach: Reach | None = None
    mentions: Annotated[tuple[str, ...], Field(exclude=True)] = ()  # what reading a file skipped
    has_baseline: Annotated[bool, Field(exclude=True)] = True  # its variants' order means something

    def check_complete(self) -> None:
        """Raise the interrupt or the error that ended the run, if one did."""
        if self.ended == "interrupted":
            raise KeyboardInterrupt
        if self.error:
            raise AbstatError(self.error)


def is_named_by(pattern: str, name: str) -> bool:
    """A pattern names whole benchmarks, with or without their parameters, or their suites.

    Only * is special, since brackets are common in names.
    """
    literal = ".*".join(map(re.escape, pattern.split("*")))
    return bool(re.fullmatch(rf"{literal}([/\[(].*)?", name, re.S))


def distinct(names: Iterable[str]) -> list[str]:
    """The names, with repeats numbered: variants and benchmarks are told apart by name."""
    taken: dict[str, None] = {}
    repeats: dict[str, int] = {}
    for name in names:
        unique = name
        while unique in taken:
            repeats[name] = repeats.get(name, 1) + 1
            unique = f"{name} ({repeats[name]})"
        taken[unique] = None
    return list(taken)


def owner_of(benchmark: str, rows: Collection[str]) -> str:
    """The row that gave a benchmark. A program's own results give many, below the row's name."""
    name = benchmark
    while name and name not in rows:
        name = name.rpartition("/")[0]
    return name or benchmark
