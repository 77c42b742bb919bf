"""One benchmark in full: ministat's plot and table for its main metrics, and lines for the rest."""

from abstat.model.report import BenchmarkResult, Finding, MetricResult, Sample
from abstat.render import sentences
from abstat.render.dotplot import MARKS, Dots, dot_plot, mark
from abstat.render.page import Table, Verbatim
from abstat.render.plain import wrap
from abstat.units import percent, plural, quantity, scale_for, significant

_PLOT_WIDTH, _PLOT_HEIGHT = 72, 5
_TESTS = {
    "paired": "Student's t, paired",
    "pooled": "Student's t, pooled",
    "welch": "Welch's t",
    "exact": "exact",
}
_SENSORS = {
    "cpufreq": ("cpufreq, as a cross-check", "GHz"),
    "core_temp": ("core temperature", "°C"),
    "package_temp": ("package temperature", "°C"),
}


def marks_of(result: BenchmarkResult) -> dict[str, str]:
    return {variant.name: mark(index) for index, variant in enumerate(result.benchmark.variants)}


def _difference(finding: Finding, size: float, *, sequential: bool) -> list[str]:
    c = finding.comparison
    level = f"{100 * c.confidence:.1f}%" if c.confidence <= 0.999 else f"{100 * c.confidence:g}%"
    if c.difference_margin is None:
        return [f"No interval: {sentences.too_few(c)}"]
    found = "No difference proven" if c.verdict == "inconclusive" else "Difference"
    lines = [
        f"{significant(c.difference / size, 3)} +/- {significant(c.difference_margin / size, 3)}"
    ]
    if c.change is not None and c.low is not None and c.high is not None:
        lines.append(f"{100 * c.change:.2f}% +/- {50 * (c.high - c.low):.2f}%")
    method = _TESTS[finding.test]
    if sequential:
        method += "; valid under early stopping"
    lines.append(f"({method})")
    return [f"{found} at {level} confidence", *(" " * 8 + line for line in lines)]


def _heading(result: MetricResult, scale: str) -> str:
    metric, heading = result.metric, result.title
    unit = f"{scale} {metric.unit}".strip() if "/" in metric.unit else scale
    if unit and unit != result.name:
        heading += f" ({unit})"
    if metric.higher_is_better:
        heading += ", higher is better"
    if metric.source:
        heading += f", from {metric.source}"
    return heading


def _work_per_cycle(result: BenchmarkResult) -> list[str]:
    marks, details, lines = marks_of(result), result.details, []
    if details.items_per_cycle:
        rates = (f"{marks[name]} {significant(n)}" for name, n in details.items_per_cycle.items())
        lines.append(wrap(f"items per cycle: {', '.join(rates)}"))
    for name, change in details.work_per_cycle.items():
        lines.append(f"work per cycle of {marks[name]}: {sentences.estimate_text(change)}")
    return lines


def plot_and_table(result: BenchmarkResult, shown: MetricResult, *, sequential: bool) -> Verbatim:
    marks, clocks = marks_of(result), result.details.sensors.get("ghz", {})
    scale = scale_for(min(abs(s.mean) for s in shown.samples.values()), shown.metric.unit)
    lines = [wrap(_heading(shown, scale.heading))]
    dots = [
        Dots(s.values, s.mean, s.median or 0.0, s.stddev or 0.0)
        for s in shown.samples.values()
        if s.values is not None
    ]
    if len(dots) == len(marks) <= len(MARKS):
        lines.append(dot_plot(dots, _PLOT_WIDTH, separate_bars=True, tallest=_PLOT_HEIGHT))
    header = "    N " + "".join(f"{name:>10}" for name in ("Min", "Max", "Median", "Avg", "Stddev"))
    lines.append(f"{header}     GHz" if clocks else header)
    findings = {finding.comparison.candidate: finding for finding in shown.findings}
    for name, s in shown.samples.items():
        cells = (
            "-" if value is None else significant(value / scale.size)
            for value in (s.least, s.most, s.median, s.mean, s.stddev)
        )
        row = f"{marks[name]} {s.n or '-':>3} " + "".join(f" {cell:>9}" for cell in cells)
        if name in clocks:
            row += f"{clocks[name]:8.3f}"
        lines.append(row)
        if name in findings:
            lines += _difference(findings[name], scale.size, sequential=sequential)
    if shown.name == "cycles":
        lines += _work_per_cycle(result)
    return Verbatim("\n".join(lines))


def metric_line(result: MetricResult, labels: dict[str, str]) -> str:
    comparisons, cells = {c.candidate: c for c in result.comparisons}, []
    for name, sample in result.samples.items():
        cell = f"{labels[name]} {quantity(sample.mean, result.metric.unit)}"
        if name in comparisons:
            cell += f", {sentences.change_text(comparisons[name])}"
        cells.append(cell)
    heading = result.title
    if result.name == "instructions":  # it has two sources, which count differently
        heading += f", from {result.metric.source}"
    if result.metric.higher_is_better:
        heading += " (higher is better)"
    return f"{heading}: {'; '.join(cells)}"


def side_by_side(result: BenchmarkResult, labels: dict[str, str]) -> Table:
    """A row for each variant, with its extracted figures and its time."""
    rows = [[label] for label in labels.values()]
    for metric in result.metrics.values():
        changes = {c.candidate: sentences.change_text(c) for c in metric.comparisons}
        for row, name in zip(rows, labels, strict=True):
            sample = metric.samples.get(name)
            mean = quantity(sample.mean, metric.metric.unit) if sample else "-"
            row.append(f"{mean}, {changes[name]}" if name in changes else mean)
    return Table(["", *(metric.title for metric in result.metrics.values())], rows, numeric=False)


def method_lines(result: BenchmarkResult, labels: dict[str, str]) -> list[str]:
    benchmark, lines = result.benchmark, []
    if benchmark.mode == "kernels" and benchmark.floor:
        lines.append(f"the loop's own cost, included: {quantity(benchmark.floor, 's')} a call")
    if benchmark.lives:
        line = f"a worker lived for {plural(benchmark.lives[0], 'call')}"
        if max(benchmark.lives) > benchmark.lives[0]:
            line += f", and the oldest for {max(benchmark.lives):,}"
        lines.append(line)
    if (candidates := len(benchmark.variants) - 1) > 1:
        lines.append(f"the intervals of the {candidates} candidates hold together (Bonferroni)")
    for name, control in result.details.controls.items():
        lines.append(
            f"CPU time of {labels[name]} in {control.rounds} unsliced control rounds: "
            + sentences.estimate_text(control.change)
        )
    return lines


def _detail_cells(sample: Sample, unit: str, baseline: Sample | None) -> list[str]:
    least, mean, stddev, most = (
        "-" if value is None else quantity(value, unit)
        for value in (sample.least, sample.mean, sample.stddev, sample.most)
    )
    variation, ratio = "-", ""
    if sample.stddev is not None and sample.mean:
        variation = percent(sample.stddev / sample.mean, signed=False)
    if baseline and baseline is not sample and baseline.mean > 0:
        ratio = f"{sample.mean / baseline.mean:.3f}"
    return [least, mean, stddev, variation, most, ratio]


def detail_table(result: BenchmarkResult, labels: dict[str, str]) -> Table:
    groups = [(m.title, m.metric.unit, m.samples) for m in result.metrics.values()]
    groups.append(("CPU use (%)", "", result.details.cpu_use))
    baseline = result.benchmark.variants[0].name
    rows = [
        [f"{labels[name]} {heading}", *_detail_cells(sample, unit, samples.get(baseline))]
        for heading, unit, samples in groups
        for name, sample in samples.items()
    ]
    return Table(["", "min", "mean", "stddev", "CV", "max", f"vs {labels[baseline]}"], rows)


def sensor_lines(result: BenchmarkResult, labels: dict[str, str]) -> list[str]:
    lines = []
    for condition, (heading, unit) in _SENSORS.items():
        if means := result.details.sensors.get(condition):
            cells = (f"{labels[name]} {mean:.3g} {unit}" for name, mean in means.items())
            lines.append(f"{heading}: {'; '.join(cells)}")
    return lines
