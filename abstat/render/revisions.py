"""What a check adds to a report: its commits, changes to its suite, and its code layouts."""

from abstat.model.caveats import SUITE_CHANGED
from abstat.model.record import Benchmark
from abstat.model.report import AsBuilt, BenchmarkResult, Report
from abstat.render.phrases import change_text, estimate_text, some_of, title_of

_FEW = 10  # benchmarks, beyond which only the remarkable get a line
_MOST_IN_A_SUMMARY = 3  # lines on failures
_ALIGNED = (
    "Functions were aligned to 64 bytes on both sides, so that an edit elsewhere does not "
    "change their speed."
)


def suite_changes(report: Report) -> list[str]:
    """What the candidate changed in the suite itself."""
    return [caveat.text for caveat in report.caveats if caveat.code == SUITE_CHANGED.code]


def commits(report: Report) -> list[str]:
    """The commits that were compared, and the interpreters that ran them."""
    revisions = report.record.revisions
    if revisions is None:
        return []
    more = ", with uncommitted changes" if revisions.uncommitted else ""
    lines = [f"baseline {revisions.baseline}", f"candidate {revisions.candidate}{more}"]
    variants = (variant for result in report.results for variant in result.benchmark.variants)
    interpreters = dict.fromkeys(variant.interpreter for variant in variants if variant.interpreter)
    if interpreters:
        lines.append(f"under {', then '.join(interpreters)}")
    return lines


def _as_built_line(benchmark: Benchmark, as_built: AsBuilt) -> str:
    comparison = as_built.comparison
    relinked = "aligned"
    if benchmark.layouts == "paired":
        relinked = f"over {comparison.n} layouts"
    elif benchmark.layouts:
        relinked = f"over {comparison.n} unpaired layouts"
    name = benchmark.name
    if len(benchmark.variants) > 2:
        name += f", {comparison.candidate}"
    line = (
        f"{name} ({title_of(comparison)}): as built {estimate_text(as_built.change)}; "
        f"{relinked} {change_text(comparison)}"
    )
    if as_built.only_moved:
        line += ": the code only moved"
    return line


def _judged_as_built(result: BenchmarkResult) -> list[AsBuilt]:
    return [
        as_built
        for as_built in result.details.as_built
        if not result.judged or as_built.comparison.metric in result.judged
    ]


def layout_summary(report: Report) -> list[str]:
    """The same as `layouts`, in a few lines however many benchmarks there are."""
    lines: list[str] = []
    only_moved = []
    for result in report.results:
        for as_built in _judged_as_built(result):
            if as_built.only_moved:
                only_moved.append(result.benchmark.name)
            if as_built.comparison.gate == "fail" and len(lines) < _MOST_IN_A_SUMMARY:
                lines.append(_as_built_line(result.benchmark, as_built))
    if only_moved:
        lines.append(f"The code only moved in {some_of(list(dict.fromkeys(only_moved)))}.")
    if any(result.benchmark.aligned for result in report.results):
        lines.append("Functions were aligned to 64 bytes on both sides.")
    return lines + _fixed_layouts(report)[:1]


def _fixed_layouts(report: Report) -> list[str]:
    reasons = dict.fromkeys(result.benchmark.fixed_layout for result in report.results)
    return [f"Measured in one layout, as built: {why}." for why in reasons if why]


def layouts(report: Report) -> list[str]:
    """Each change as built beside that when relinked, and why any layout was not varied."""
    lines = []
    if any(result.benchmark.aligned for result in report.results):
        lines.append(_ALIGNED)
    for result in report.results:
        for as_built in _judged_as_built(result):
            is_remarkable = as_built.only_moved or as_built.comparison.gate == "fail"
            if is_remarkable or len(report.results) <= _FEW:
                lines.append(_as_built_line(result.benchmark, as_built))
    return lines + _fixed_layouts(report)
