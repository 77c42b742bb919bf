"""The Report: all that is said about a Record. Renderers only lay it out."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from abstat.model import metrics
from abstat.model.record import Benchmark, Caveat, Metric, Record
from abstat.stats.estimates import Contrast
from abstat.stats.estimates import Sample as Sample  # renderers read it as part of the Report

Verdict = Literal["better", "worse", "changed", "inconclusive"]
Method = Literal["paired", "pooled", "welch", "exact"]
Outcome = Literal["pass", "fail", "undecided"]


@dataclass(frozen=True)
class Comparison:
    """One candidate against the baseline, on one metric. Changes are candidate / baseline - 1."""

    benchmark: str
    baseline: str
    candidate: str
    metric: str
    unit: str
    higher_is_better: bool
    baseline_mean: float
    candidate_mean: float
    change: float | None
    low: float | None
    high: float | None
    confidence: float
    method: str
    baseline_n: int
    n: int
    verdict: Verdict
    gate: Outcome | None = None
    difference_margin: float | None = None  # half the interval of the absolute difference
    max_slowdown: float | None = None
    slowdown_at_least: float | None = None  # the gate's one-sided bounds
    slowdown_at_most: float | None = None
    accepted: bool = False  # it passes only because the user said so
    blocked_by: Caveat | None = None  # the caveat that alone keeps it from passing or failing
    accepted_by: str | None = None  # the commit whose trailer accepted it
    speedup: Outcome | None = None  # whether the gain that was asked for is proven or ruled out
    speedup_at_least: float | None = None  # the bound by which it is proven
    identical: bool = False  # it passes by proof, since both sides run the same bytes
    untouched: bool = False  # it passes since it runs no changed code, and its screen agrees

    @property
    def is_screened(self) -> bool:
        """Whether the comparison passes on what was run, and not on its figures."""
        return self.identical or self.untouched

    @property
    def difference(self) -> float:
        """The candidate's mean less the baseline's."""
        return self.candidate_mean - self.baseline_mean


@dataclass(frozen=True)
class Finding:
    """A comparison with the estimate behind it; None where there are too few samples."""

    comparison: Comparison
    contrast: Contrast | None
    test: Method
    is_blocked_for_good: bool = False  # by a caveat, however narrow the interval becomes
    withheld_by: Caveat | None = None  # it is undecided, and would be with no noise at all
    samples_to_decide: float = 1.0  # times those that it has, if its estimate stays as it is
    has_gates_interval: bool = False  # in place of the ordinary one; see gates_view.py


@dataclass(frozen=True)
class MetricResult:
    """One benchmark on one metric: each variant's sample, and each candidate's finding."""

    name: str
    metric: Metric
    samples: Mapping[str, Sample]  # by variant; those without this metric are absent
    findings: tuple[Finding, ...]

    @property
    def comparisons(self) -> list[Comparison]:
        """One for each candidate that has this metric, if the baseline has it."""
        return [finding.comparison for finding in self.findings]

    @property
    def by_candidate(self) -> dict[str, Comparison]:
        """The comparisons, by their candidate's name."""
        return {comparison.candidate: comparison for comparison in self.comparisons}

    @property
    def is_gated(self) -> bool:
        """Whether a gate judged this metric."""
        return any(comparison.gate for comparison in self.comparisons)

    @property
    def title(self) -> str:
        """The metric's name as a reader sees it."""
        return metrics.title(self.name, self.metric.unit)

    @property
    def prominence(self) -> metrics.Prominence:
        """How much room the metric gets in a report."""
        return metrics.prominence(self.name, self.metric.unit)


class Change(NamedTuple):
    """A ratio less 1, with its interval if that is bounded."""

    estimate: float
    interval: tuple[float, float] | None

    @property
    def is_proven(self) -> bool:
        """Whether the interval leaves out zero."""
        if self.interval is None:
            return False
        low, high = self.interval
        return low > 0 or high < 0


class Control(NamedTuple):
    """A candidate's CPU time against the baseline's, in the rounds that were not sliced."""

    rounds: int
    change: Change


class AsBuilt(NamedTuple):
    """A candidate's change in the programs that the build made, where they were relinked."""

    comparison: Comparison  # of the relinked programs
    change: Change
    only_moved: bool  # the change as built is real, and is put down to where the code lies


@dataclass(frozen=True)
class Explanation:
    """A function's part in a difference. The figures are fractions of the baseline's total."""

    benchmark: str
    candidate: str
    function: str
    change: float
    low: float
    high: float
    only_in: str | None = None  # the one variant that has it


class Breakdown(NamedTuple):
    """One candidate's difference from the baseline, by function."""

    candidate: str
    rounds: int  # that were sampled
    proven: tuple[Explanation, ...]  # the largest first
    shown: int  # how many of those are listed
    rest: Change  # of all but those that are shown
    caller: Explanation | None  # a function with all that it calls, if that explains far more
    imports: tuple[Explanation, ...]  # of Python's modules, the largest first


class Rank(NamedTuple):
    """One variant's place in a ranking."""

    variant: str
    mean: float
    behind: Change | None  # against the best
    ties: tuple[int, ...]  # the places, from 1, of those that it cannot be told from


class Ranking(NamedTuple):
    """The variants on one metric, the best first. Of several benchmarks, by geometric means."""

    metric: MetricResult  # in the first benchmark
    ranks: tuple[Rank, ...]
    benchmarks: int = 1


class LoneMean(NamedTuple):
    """The mean of a variant that has nothing beside it."""

    mean: float
    half_width: float
    drift: tuple[float, float] | None  # the range of its mean during the run, if beyond noise


class Crossing(NamedTuple):
    """Two values of a parameter, between which two curves are proven to change places."""

    earlier: str  # the better curve at the value `until`
    until: float
    later: str  # the better curve at the value `since`
    since: float


@dataclass(frozen=True)
class Sweep:
    """A metric against a numeric parameter."""

    name: str  # what its benchmarks' names have in common
    parameter: str
    metric: MetricResult  # at one of the values
    curves: Mapping[str, Mapping[float, float]]  # each variant's means
    crossings: tuple[Crossing, ...] = ()


@dataclass(frozen=True)
class AmountMeasured:
    """How much of a benchmark was measured."""

    rounds: int
    runs_per_block: int
    groups: int  # the lives, stretches or layouts that are its samples; 0 if rounds are
    clocks: tuple[float, float] | None  # the lowest and the highest, in GHz


@dataclass(frozen=True)
class Details:
    """What is shown beside a benchmark's comparisons. Mappings are by variant."""

    amount: AmountMeasured | None = None  # unless it was read from a file
    breakdowns: tuple[Breakdown, ...] = ()
    lone_mean: LoneMean | None = None
    sensors: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # means, by condition
    cpu_use: Mapping[str, Sample] = field(default_factory=dict)  # in percent
    controls: Mapping[str, Control] = field(default_factory=dict)
    as_built: tuple[AsBuilt, ...] = ()
    gains_within_luck: frozenset[tuple[str, str]] = frozenset()  # each a candidate and a metric
    items_per_cycle: Mapping[str, float] = field(default_factory=dict)
    work_per_cycle: Mapping[str, Change] = field(default_factory=dict)
    timeline: Mapping[str, Mapping[int, float]] = field(default_factory=dict)  # the lead metric
    clock_timeline: Mapping[str, Mapping[int, float]] = field(default_factory=dict)


@dataclass(frozen=True)
class BenchmarkResult:
    """All that is said about one benchmark."""

    benchmark: Benchmark
    metrics: Mapping[str, MetricResult]  # the main metric first
    details: Details = field(default_factory=Details)
    judged: tuple[str, ...] = ()  # the metrics that a gate, a precision or --metric asks about

    @property
    def main(self) -> MetricResult | None:
        """The result for the first metric, unless nothing was measured."""
        return next(iter(self.metrics.values()), None)

    @property
    def lead(self) -> MetricResult | None:
        """The result that is plotted: the first that is judged, or else the main one."""
        return self.metrics[self.judged[0]] if self.judged else self.main


class TableKey(NamedTuple):
    """What the benchmarks that share a table have in common: a metric and their variants."""

    metric: str
    title: str
    variants: tuple[str, ...]
    higher_is_better: bool

    @classmethod
    def of(cls, result: BenchmarkResult, metric: MetricResult) -> "TableKey":
        """The key of the table in which this benchmark's metric belongs."""
        variants = tuple(variant.name for variant in result.benchmark.variants)
        return cls(metric.name, metric.title, variants, metric.metric.higher_is_better)


class Geomean(NamedTuple):
    """A candidate's change over the benchmarks of one table."""

    change: float
    benchmarks: tuple[str, ...]  # those that have a ratio
    interval: tuple[float, float] | None = None


class BlindSpot(NamedTuple):
    """What a pass cannot rule out: a slow run that is rarer than one in `one_in`."""

    runs: int  # the fewest of any judged variant
    one_in: int
    # The same by the life and by the call, where every judged row's calls were counted.
    lives: int | None = None
    one_life_in: int | None = None
    calls: int | None = None
    one_call_in: int | None = None
    longest_life: int | None = None  # in calls. A cost that first comes later was never met.


@dataclass(frozen=True)
class Outlook:
    """What keeps a gate undecided, and what a new run would need to decide it."""

    noise_alone: bool  # no caveat withholds a verdict, and no benchmark is missing
    withheld: tuple[Finding, ...]  # by a caveat
    within_reach: tuple[Comparison, ...]  # of more samples, which the fields below are for
    too_close: tuple[Comparison, ...]  # to their limit, for any likely number of samples
    growth: float | None = None  # times the samples, for the comparison that needs the most
    seconds: float | None = None  # of the whole run
    blocks: int | None = None  # if the plan gave a number
    layouts: int | None = None  # if there were too few


@dataclass(frozen=True)
class Report:
    """A Record, with its comparisons, its caveats and every conclusion that is drawn from them."""

    record: Record
    results: tuple[BenchmarkResult, ...]
    caveats: tuple[Caveat, ...]
    gate: Outcome | None = None
    hints: tuple[str, ...] = ()
    lacking: tuple[str, ...] = ()  # the baseline's benchmarks that are gone, and not accepted
    unmeasured: tuple[str, ...] = ()  # those that abstat could not measure, unless accepted
    crashed: tuple[str, ...] = ()  # those that failed or timed out, unless accepted
    idle_accepts: tuple[str, ...] = ()  # the plan's accepted patterns that name no benchmark
    imprecise: tuple[Comparison, ...] = ()  # those that missed the plan's precision
    geomeans: Mapping[TableKey, Mapping[str, Geomean]] = field(default_factory=dict)  # by candidate
    ranking: Ranking | None = None
    sweeps: tuple[Sweep, ...] = ()
    blind_spot: BlindSpot | None = None  # of a pass
    outlook: Outlook | None = None  # of an undecided gate

    @property
    def speedup(self) -> Outcome | None:
        """Whether some comparison proves the gain that was asked for, or all rule it out."""
        plan = self.record.plan
        if plan.min_speedup is None:
            return None
        outcomes = {comparison.speedup for comparison in self.comparisons}
        if "pass" in outcomes:
            return "pass"
        # A figure of unknown direction that has changed may be the gain.
        outcomes |= {each.gate for each in self.comparisons if each.verdict == "changed"}
        is_whole = self.record.ended == "complete" and not plan.shard
        is_whole = is_whole and not self.unmeasured and not self.crashed
        return "fail" if is_whole and "undecided" not in outcomes else "undecided"

    @property
    def breakdowns(self) -> list[Breakdown]:
        """Where each sampled difference lies."""
        return [breakdown for result in self.results for breakdown in result.details.breakdowns]

    @property
    def explanations(self) -> list[Explanation]:
        """The proven changes by function, of all benchmarks, the largest first."""
        found = [each for breakdown in self.breakdowns for each in breakdown.proven]
        return sorted(found, key=lambda explanation: -abs(explanation.change))

    @functools.cached_property
    def findings(self) -> list[Finding]:
        """One for each benchmark, metric and candidate."""
        found: list[Finding] = []
        for result in self.results:
            for metric in result.metrics.values():
                found += metric.findings
        return found

    @functools.cached_property
    def comparisons(self) -> list[Comparison]:
        """Those of the findings."""
        return [finding.comparison for finding in self.findings]

    @functools.cached_property
    def withholding(self) -> dict[int, Caveat]:
        """The caveats that keep comparisons undecided, by the comparison's id."""
        return {id(each.comparison): each.withheld_by for each in self.findings if each.withheld_by}

    @functools.cached_property
    def gated_metrics(self) -> set[str]:
        """The names of the metrics that the gate judged."""
        return {comparison.metric for comparison in self.comparisons if comparison.gate}

    @functools.cached_property
    def has_several_candidates(self) -> bool:
        """Whether a benchmark's name and metric are too little to tell a comparison by."""
        return any(len(result.benchmark.variants) > 2 for result in self.results)
