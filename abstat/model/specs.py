"""What to measure, as the command line, a suite and the Python API all describe it.

A field is a flag, a suite key and a keyword at once, and its range is checked only here.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, InstanceOf, StrictBool

from abstat.errors import AbstatError
from abstat.model.pairs import Pair
from abstat.model.plan import DEFAULT_MARGIN, Caller, Shard, Undecided
from abstat.model.record import Mode
from abstat.model.validation import Whole
from abstat.model.values import (
    Confidence,
    Duration,
    ExitCodes,
    Margins,
    Names,
    Parameters,
    Pattern,
    Patterns,
    Percent,
    Variables,
)

PORT = "port"
"""The placeholder that stands for a server's port."""

T = TypeVar("T")
_NOT_A_KEY = "not a suite key"
NotAKey = Annotated[T, _NOT_A_KEY]
"""A field that a suite cannot set, since `check` decides it."""


Items = Annotated[float, Field(gt=0, lt=1e30)]


class Spec(BaseModel):
    """The base of every spec: it is frozen, and refuses fields that it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def suite_keys(cls) -> set[str]:
        fields = cls.model_fields.items()
        return {name for name, field in fields if _NOT_A_KEY not in field.metadata}


class Settings(Spec):
    """What holds for a whole run."""

    blocks: Annotated[int, Field(ge=2, le=10**7)] | None = None
    max_time: Duration | None = None
    precision: Annotated[Percent, Field(gt=0)] | None = None
    confidence: Confidence = 0.95
    seed: Whole | None = None
    cpu: str | None = None
    show_output: bool = False
    max_slowdown: Percent | None = None
    min_speedup: Percent | None = None
    metric: Names = ()
    metric_margin: Margins = {}
    accept: Names = ()
    accepted_by: Mapping[str, str] = {}  # the commit whose trailer gave each of those, if one did
    undecided: Undecided | None = None
    explain: bool | Literal["failures"] = False
    caller: Caller = "flags"
    shard: Shard | None = None

    @property
    def margin(self) -> float | None:
        """The slowdown that is allowed. A speed-up or a metric's margin turns the gate on too."""
        if self.max_slowdown is None and (self.min_speedup is not None or self.metric_margin):
            return DEFAULT_MARGIN
        return self.max_slowdown

    def check_gate_flags(self, *, is_gated: bool) -> None:
        """Refuse the flags that only a gate obeys, if there is no gate."""
        for flag, value in {"--undecided": self.undecided, "--accept": self.accept}.items():
            if value and not is_gated:
                raise AbstatError(f"{flag} needs a gate; give --max-slowdown too")


class VariantSpec(Spec):
    """One of the things to compare: what it runs, where, and with which hooks."""

    text: NotAKey[str]
    name: NotAKey[str | None] = None
    directory: NotAKey[str] = ""
    tree: NotAKey[str] = ""  # the copy of the repository that `directory` lies in, if there is one
    base_env: NotAKey[Mapping[str, str] | None] = None  # abstat's own, if None
    interpreter: NotAKey[str | None] = None  # that of its project's environment, for the record
    parameters: NotAKey[Mapping[str, str]] = {}  # the values that were filled in
    env: Variables = {}
    setup: str | None = None
    cleanup: str | None = None

    @property
    def label(self) -> str:
        return self.name or self.measured_text

    @property
    def hooks_around_runs(self) -> tuple[str | None, str | None]:
        """The commands that come before and after each run."""
        return None, None

    @property
    def measured_text(self) -> str:
        """The text of what is measured."""
        return self.text


class CommandVariant(VariantSpec):
    """One side's command, with its own hooks, input and output."""

    build: NotAKey[str | None] = None
    prepare: str | None = None
    conclude: str | None = None
    input: str | None = None
    output: NotAKey[str | None] = None
    results: str | None = None
    serve: str | None = None  # then this is what is measured, and `text` is the load on it
    ready: str | None = None

    @property
    def hooks_around_runs(self) -> tuple[str | None, str | None]:
        return self.prepare, self.conclude

    @property
    def measured_text(self) -> str:
        """The server's command, if there is one."""
        return self.serve or self.text


@dataclass(frozen=True)
class Call:
    """A kernel that is called in this process."""

    function: Callable[..., object]
    args: Sequence[object] = ()
    kwargs: Mapping[str, object] | None = None
    init_each: Callable[[], object] | None = None

    def fresh_arguments(self) -> Sequence[object]:
        made = self.init_each() if self.init_each else None
        if made is None:
            return self.args
        return (*made, *self.args) if type(made) is tuple else (made, *self.args)


class WorkerVariant(VariantSpec):
    """One side's code that runs in a worker, with the interpreter for any that is in Python."""

    python: NotAKey[str | None] = None


class KernelVariant(WorkerVariant):
    """One function to time, with its set-up and how it is built or run."""

    init: str = ""
    init_each: str = ""
    cflags: str | None = None
    node: str | None = None
    function: NotAKey[InstanceOf[Call] | None] = None


class ToolRow(Spec):
    """How one revision runs one of a tool's benchmarks."""

    name: str
    selector: str = ""  # what the tool calls the benchmark
    file: str = ""  # the source, where that is known
    reference: float | None = None  # seconds for an iteration, in the tool's own brief run
    # In a worker.
    figure: str | None = None  # the metric that the benchmark gives, unless it is timed
    unit: str = ""
    # In a harness.
    program: str = ""  # an absolute path
    directory: str = ""  # in which the program runs
    arguments: tuple[str, ...] = ()  # for every run, such as the user's flags
    variables: Mapping[str, str] = {}  # that the tool adds to the program's environment
    cores: int = 1  # that the tool gave the benchmark, if the benchmark's name shows them
    # Arguments that replace `arguments`. Each set comes nearer to the tool's own run.
    nearer_ways: tuple[tuple[str, ...], ...] = ()
    runner: str = ""  # the library that runs the benchmark, where the tool has several
    length_control: Literal["iterations", "seconds", "none"] = "seconds"  # what a run can be told
    is_parallel: bool = False  # by its source. A screen has no trial to show that.
    warms_itself: bool = False  # even a short run leaves the cold iterations out
    unfit_for_turns: str | None = None  # the reason, if abstat should not choose turns
    remark: str | None = None  # on how the row is run, for the report
    process: str | None = None  # rows with the same value here run in one process


class SuiteRow(Spec):
    """One of a suite's benchmarks, in every variant."""

    name: str
    sides: tuple[ToolRow | None, ...]  # None for a variant that lacks the benchmark

    @property
    def keys(self) -> dict[int, str]:
        """What the benchmark is called in each variant that has it."""
        return {index: row.selector or row.name for index, row in enumerate(self.sides) if row}

    @property
    def references(self) -> dict[int, float]:
        """The seconds of an iteration in the tool's own brief run, in each variant that has any."""
        sides = enumerate(self.sides)
        return {index: row.reference for index, row in sides if row and row.reference}

    @property
    def latest(self) -> ToolRow:
        """The benchmark in the last variant that has it."""
        *_, latest = filter(None, self.sides)
        return latest


class BenchmarkSpec(Spec):
    """What every kind of benchmark has: a name, variants, parameters and limits."""

    variant_kind: ClassVar[type[VariantSpec]]

    name: NotAKey[str]
    named: NotAKey[bool] = True  # if so, its name leads those of the benchmarks that it gives
    variants: NotAKey[tuple[VariantSpec, ...]]
    tool: NotAKey[str | None] = None  # the key of the tool whose suite this is
    found: NotAKey[tuple[SuiteRow, ...]] = ()  # that suite's rows, once the survey has them
    filter: NotAKey[Pattern | None] = None  # which rows to keep
    compares_answers: NotAKey[bool] = False  # and a row whose answers differ is undecided
    params: Parameters = {}
    shell: str | None = None
    runs_per_block: Annotated[int, Field(ge=1, le=10**9)] | None = None
    timeout: Duration | None = None
    max_slowdown: Percent | None = None  # these three override the run's
    metric: Names = ()
    metric_margin: Margins = {}

    @classmethod
    def suite_keys(cls) -> set[str]:
        return super().suite_keys() | cls.variant_kind.suite_keys()

    @property
    def size(self) -> int:
        """How many shares of the budget the spec has: one for each row that is known."""
        return 1

    @property
    def mode(self) -> Mode:
        """Who times the benchmark."""
        return "kernels"

    def wants(self, *names: str) -> bool:
        """Whether --filter keeps a row that has these names. The one place that applies it."""
        if self.filter is None:
            return True
        in_full = [f"{self.name}/{name}" for name in names]
        return any(map(self.filter.search, [self.name, *names, *in_full]))


class CommandSpec(BenchmarkSpec):
    """A benchmark whose variants are commands or servers."""

    variant_kind = CommandVariant

    variants: NotAKey[tuple[CommandVariant, ...]]
    warmup: Annotated[int, Field(ge=0)] | None = None
    ok_exit: ExitCodes = (0,)
    same_output: StrictBool | None = None
    slice: StrictBool | None = None  # abstat chooses, if None
    extract: Patterns = {}
    pair: NotAKey[Pair | None] = None  # the words by which the rows of its results go together
    higher_is_better: Names = ()
    margins: Mapping[str, Percent] = {}  # for the rows of its results, by pattern
    work: Items | None = None  # the requests in each run of a server's load
    fail_on: Pattern | None = None
    trust_load: StrictBool = False  # the user vouches that the load fails if a request does

    @property
    def mode(self) -> Mode:
        if self.variants[0].serve is not None:
            return "servers"
        if self.extract or self.variants[0].results is not None:
            return "results"
        return "commands"

    @property
    def size(self) -> int:
        """Servers have two shares, since they are timed in two ways and must be warmed often."""
        return 2 if self.mode == "servers" else 1


class KernelSpec(BenchmarkSpec):
    """A benchmark whose variants are functions, which workers call."""

    variant_kind = KernelVariant

    variants: NotAKey[tuple[KernelVariant, ...]]
    work: Items | None = None
    same_output: StrictBool | None = None


class SuiteSpec(BenchmarkSpec):
    """A project's own benchmarks, which only a build of it can list."""

    tool: NotAKey[str]
    higher_is_better: Names = ()
    margins: Mapping[str, Percent] = {}

    @property
    def size(self) -> int:
        return len(self.found)


class WorkerSuiteSpec(SuiteSpec):
    """A suite in Python or JavaScript, whose calls abstat times in workers."""

    variant_kind = WorkerVariant

    variants: NotAKey[tuple[WorkerVariant, ...]]
    same_output: StrictBool | None = None


class HarnessSuiteSpec(SuiteSpec):
    """A suite for a harness that times its own benchmarks."""

    variant_kind = VariantSpec

    slice: StrictBool | None = None  # abstat chooses, if None

    @property
    def mode(self) -> Mode:
        return "results"
