"""One benchmark in full: ministat's plot and table for its main metrics, and lines for the rest."""

from abstat.model.report import BenchmarkResult, Finding, MetricResult, Sample
from abstat.render.dotplot import MARKS, Dots, dot_plot, mark
from abstat.render.page import Table, Verbatim
from abstat.render.phrases import change_text, estimate_text, why_no_interval
from abstat.render.plain import wrap
from abstat.units import AS_A_FACTOR, percent, plural, quantity, scale_for, significant

_PLOT_WIDTH = 72
_PLOT_HEIGHT = 5
_INDENT = " " * 8
_DIGITS = 3  # of a difference and its half-width
_HIGHEST_ROUNDED_CONFIDENCE = 0.999  # one decimal would show more as 100.0%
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
    """Each variant's mark in the plot, by name."""
    return {variant.name: mark(index) for index, variant in enumerate(result.benchmark.variants)}


def _confidence_text(confidence: float) -> str:
    if confidence > _HIGHEST_ROUNDED_CONFIDENCE:
        return f"{100 * confidence:g}%"
    return f"{100 * confidence:.1f}%"


def _difference(finding: Finding, size: float, *, sequential: bool) -> list[str]:
    """ministat's lines under a candidate's row, in units of `size`."""
    comparison = finding.comparison
    if comparison.identical:
        return ["No difference: both run the same bytes"]
    if comparison.untouched:
        return ["No difference: neither runs any code that differs"]
    if comparison.difference_margin is None:
        return [f"No interval: {why_no_interval(comparison)}"]
    found = "No difference proven" if comparison.verdict == "inconclusive" else "Difference"
    level = _confidence_text(comparison.confidence)
    difference = significant(comparison.difference / size, _DIGITS)
    half_width = significant(comparison.difference_margin / size, _DIGITS)
    lines = [f"{difference} +/- {half_width}"]
    heading = f"{found} at {level} confidence"
    if finding.has_gates_interval:
        heading += ", by the gate's one-sided bounds"
        lines = [change_text(comparison)]
    elif (comparison.high or 0) >= AS_A_FACTOR:
        lines.append(change_text(comparison))
    elif (
        comparison.change is not None and comparison.low is not None and comparison.high is not None
    ):
        half_range = (comparison.high - comparison.low) / 2
        lines.append(f"{100 * comparison.change:.2f}% +/- {100 * half_range:.2f}%")
    method = _TESTS[finding.test]
    if sequential:
        method += "; valid under early stopping"
    lines.append(f"({method})")
    return [heading, *(_INDENT + line for line in lines)]


def _heading(result: MetricResult, scale: str) -> str:
    metric = result.metric
    heading = result.title
    unit = f"{scale} {metric.unit}".strip() if "/" in metric.unit else scale
    if unit and unit != result.name:
        heading += f" ({unit})"
    if metric.higher_is_better:
        heading += ", higher is better"
    if metric.source:
        heading += f", from {metric.source}"
    return heading


def _work_per_cycle(result: BenchmarkResult) -> list[str]:
    marks = marks_of(result)
    details = result.details
    lines = []
    if details.items_per_cycle:
        rates = (f"{marks[name]} {significant(n)}" for name, n in details.items_per_cycle.items())
        lines.append(wrap(f"items per cycle: {', '.join(rates)}"))
    for name, change in details.work_per_cycle.items():
        lines.append(f"work per cycle of {marks[name]}: {estimate_text(change)}")
    return lines


def _table_row(variant_mark: str, sample: Sample, size: float) -> str:
    row = f"{variant_mark} {sample.n or '-':>3} "
    for value in (sample.least, sample.most, sample.median, sample.mean, sample.stddev):
        cell = "-" if value is None else significant(value / size)
        row += f" {cell:>9}"
    return row


def plot_and_table(result: BenchmarkResult, shown: MetricResult, *, sequential: bool) -> Verbatim:
    """One metric as ministat shows it: a plot, a row for each variant, and the differences."""
    marks = marks_of(result)
    clocks = result.details.sensors.get("ghz", {})
    smallest_mean = min(abs(sample.mean) for sample in shown.samples.values())
    scale = scale_for(smallest_mean, shown.metric.unit)
    lines = [wrap(_heading(shown, scale.heading))]
    dots = [
        Dots(sample.values, sample.mean, sample.median or 0.0, sample.stddev or 0.0)
        for sample in shown.samples.values()
        if sample.values is not None
    ]
    if len(dots) == len(marks) <= len(MARKS):
        lines.append(dot_plot(dots, _PLOT_WIDTH, separate_bars=True, tallest=_PLOT_HEIGHT))
    header = "    N " + "".join(f"{name:>10}" for name in ("Min", "Max", "Median", "Avg", "Stddev"))
    lines.append(f"{header}     GHz" if clocks else header)
    findings = {finding.comparison.candidate: finding for finding in shown.findings}
    for name, sample in shown.samples.items():
        row = _table_row(marks[name], sample, scale.size)
        if name in clocks:
            row += f"{clocks[name]:8.3f}"
        lines.append(row)
        if name in findings:
            lines += _difference(findings[name], scale.size, sequential=sequential)
    if shown.name == "cycles":
        lines += _work_per_cycle(result)
    return Verbatim("\n".join(lines))


def metric_line(result: MetricResult, labels: dict[str, str]) -> str:
    """A lesser metric in one line: each variant's mean, and its change."""
    comparisons = result.by_candidate
    cells = []
    for name, sample in result.samples.items():
        cell = f"{labels[name]} {quantity(sample.mean, result.metric.unit)}"
        if name in comparisons:
            cell += f", {change_text(comparisons[name])}"
        cells.append(cell)
    heading = result.title
    if result.name == "instructions":  # it has two sources, which count differently
        heading += f", from {result.metric.source}"
    if result.metric.unit == "%":
        heading += " (%)"
    if result.metric.higher_is_better:
        heading += " (higher is better)"
    return f"{heading}: {'; '.join(cells)}"


def side_by_side(result: BenchmarkResult, labels: dict[str, str]) -> Table:
    """A row for each variant, with its extracted figures and its time."""
    rows = [[label] for label in labels.values()]
    for metric in result.metrics.values():
        comparisons = metric.by_candidate
        for row, name in zip(rows, labels, strict=True):
            sample = metric.samples.get(name)
            cell = quantity(sample.mean, metric.metric.unit) if sample else "-"
            if name in comparisons:
                cell += f", {change_text(comparisons[name])}"
            row.append(cell)
    return Table(["", *(metric.title for metric in result.metrics.values())], rows, numeric=False)


def method_lines(result: BenchmarkResult, labels: dict[str, str]) -> list[str]:
    """Lines on what the method adds to the figures: the loop, the lives and the controls."""
    benchmark = result.benchmark
    lines = []
    if benchmark.runs_in_workers and benchmark.floor:
        lines.append(f"the loop's own cost, included: {quantity(benchmark.floor, 's')} a call")
    if benchmark.lives:
        line = f"a worker lived for {plural(benchmark.lives[0], 'call')}"
        if max(benchmark.lives) > benchmark.lives[0]:
            line += f", and the oldest for {max(benchmark.lives):,}"
        lines.append(line)
    candidates = len(benchmark.variants) - 1
    if candidates > 1:
        lines.append(f"the intervals of the {candidates} candidates hold together (Bonferroni)")
    for name, control in result.details.controls.items():
        lines.append(
            f"CPU time of {labels[name]} in {control.rounds} unsliced control rounds: "
            + estimate_text(control.change)
        )
    return lines


def _quantity_cell(value: float | None, unit: str) -> str:
    return "-" if value is None else quantity(value, unit)


def _detail_cells(sample: Sample, unit: str, baseline: Sample | None) -> list[str]:
    variation = "-"
    if sample.stddev is not None and sample.mean:
        variation = percent(sample.stddev / sample.mean, signed=False)
    ratio = ""
    if baseline and baseline is not sample and baseline.mean > 0:
        ratio = f"{sample.mean / baseline.mean:.3f}"
    return [
        _quantity_cell(sample.least, unit),
        _quantity_cell(sample.mean, unit),
        _quantity_cell(sample.stddev, unit),
        variation,
        _quantity_cell(sample.most, unit),
        ratio,
    ]


def detail_table(result: BenchmarkResult, labels: dict[str, str]) -> Table:
    """The spread of every metric, with a row for each variant."""
    figures = [
        (metric.title, metric.metric.unit, metric.samples) for metric in result.metrics.values()
    ]
    figures.append(("CPU use (%)", "", result.details.cpu_use))
    baseline = result.benchmark.variants[0].name
    rows = []
    for heading, unit, samples in figures:
        for name, sample in samples.items():
            cells = _detail_cells(sample, unit, samples.get(baseline))
            rows.append([f"{labels[name]} {heading}", *cells])
    return Table(["", "min", "mean", "stddev", "CV", "max", f"vs {labels[baseline]}"], rows)


def sensor_lines(result: BenchmarkResult, labels: dict[str, str]) -> list[str]:
    """A line for each sensor that was read, with each variant's mean."""
    lines = []
    for condition, (heading, unit) in _SENSORS.items():
        if means := result.details.sensors.get(condition):
            cells = (f"{labels[name]} {mean:.3g} {unit}" for name, mean in means.items())
            lines.append(f"{heading}: {'; '.join(cells)}")
    return lines
