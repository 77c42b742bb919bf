"""Reading what Catch2's XML reporter writes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from abstat.errors import AbstatError

_NANOSECOND = 1e-9
_TICKS_IN_A_SAMPLE = 1000  # of the clock's resolution
_LEAST_OF_PLAN = 0.03
_FAILURES = ("failed", "Exception", "FatalErrorCondition", "Failure", "Original")


@dataclass(frozen=True)
class BenchmarkTiming:
    """One benchmark's result, in seconds."""

    mean: float  # of one call
    sample: float  # the length of one of Catch2's samples, which may hold many calls
    planned_sample: float  # the least length that Catch2 aimed for

    @property
    def is_too_short(self) -> bool:
        """Whether a slow first call has misled Catch2 into samples with too few calls."""
        return self.sample < _LEAST_OF_PLAN * self.planned_sample


@dataclass
class CaseResult:
    """What happened in one test case."""

    name: str
    labels: str  # the tags, and the name of the source
    source: str  # as the compiler was given it
    timings: dict[str, BenchmarkTiming] = field(default_factory=dict)  # by "case/section/benchmark"
    failure: str | None = None
    has_benchmarks: bool = False  # even if they failed
    has_crashed: bool = False  # no later test case ran


def read_cases(path: Path) -> list[CaseResult]:
    """The test cases in a report. Benchmarks that share a name are numbered."""
    try:
        root = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, FileNotFoundError):
        raise AbstatError("Catch2 wrote no whole report") from None
    counts: Counter[str] = Counter()
    return [_case_result(element, counts) for element in root.iter("TestCase")]


def _case_result(element: Element, counts: Counter[str]) -> CaseResult:
    case = CaseResult(
        element.attrib["name"], labels=element.get("tags", ""), source=element.get("filename", "")
    )
    for name, benchmark in _benchmarks_in(element, case.name):
        case.has_benchmarks = True
        counts[name] += 1
        numbered = name if counts[name] == 1 else f"{name} ({counts[name]})"
        if timing := _timing(benchmark):
            case.timings[numbered] = timing
    case.has_crashed = element.find(".//FatalErrorCondition") is not None
    # Version 2 reports success even if a benchmark has thrown.
    has_thrown = element.find(".//failed") is not None
    if has_thrown or element.find("OverallResult[@success='true']") is None:
        case.failure = _first_failure(element)
    return case


def _benchmarks_in(element: Element, place: str) -> Iterator[tuple[str, Element]]:
    for child in element:
        name = f"{place}/{child.get('name')}"
        if child.tag == "BenchmarkResults":
            yield name, child
        elif child.tag == "Section":
            yield from _benchmarks_in(child, name)


def _timing(benchmark: Element) -> BenchmarkTiming | None:
    mean = benchmark.find("mean")
    if mean is None:
        return None
    call = float(mean.attrib["value"]) * _NANOSECOND
    resolution = float(benchmark.attrib["clockResolution"]) * _NANOSECOND
    return BenchmarkTiming(
        mean=call,
        sample=call * int(benchmark.attrib["iterations"]),
        planned_sample=_TICKS_IN_A_SAMPLE * resolution,
    )


def _first_failure(case: Element) -> str:
    for element in case.iter():
        if element.tag in _FAILURES:
            message = element.get("message") or "".join(element.itertext())
            return f"the test case failed: {' '.join(message.split())}"
    return "the test case failed"
