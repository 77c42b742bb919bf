"""What a check adds to a report: its commits, changes to its suite, and its code layouts."""

from collections.abc import Iterator

from abstat.model.caveats import SUITE_CHANGED
from abstat.model.report import BenchmarkResult, Report
from abstat.render.phrases import change_text
from abstat.units import percent

_FEW = 10  # benchmarks, beyond which only the remarkable get a line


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


def _across_layouts(result: BenchmarkResult, *, only_remarkable: bool) -> Iterator[str]:
    for c in result.main.comparisons if result.main else ():
        if not (built := result.details.as_built.get(c.candidate)):
            continue
        low, high = built.interval or (0.0, 0.0)
        is_real = low > 0 or high < 0
        is_outside = (
            c.low is not None and c.high is not None and not c.low < built.estimate < c.high
        )
        only_moved = is_real and is_outside and c.verdict == "inconclusive"
        if only_moved or c.gate == "fail" or not only_remarkable:
            kind = "" if result.benchmark.layouts == "paired" else "unpaired "
            text = f"as built {percent(built.estimate)}; over {c.n} {kind}layouts {change_text(c)}"
            yield f"{result.benchmark.name}: {text}{': the code only moved' if only_moved else ''}"


def layouts(report: Report) -> list[str]:
    many = len(report.results) > _FEW
    lines = [line for r in report.results for line in _across_layouts(r, only_remarkable=many)]
    reasons = dict.fromkeys(result.benchmark.fixed_layout for result in report.results)
    return lines + [f"Measured in one layout, as built: {why}." for why in reasons if why]
