"""A Report as text. The answer is the last thing on the screen."""

from statistics import fmean

import numpy as np

from abstat.analysis.samples import paired_contrast, series_of
from abstat.model.record import Benchmark, Variant
from abstat.model.report import BenchmarkResult, Comparison, MetricResult, Report
from abstat.render import sentences
from abstat.render.dotplot import MARKS, Dots, dot_plot, mark
from abstat.render.page import Table
from abstat.render.plain import table_text, wrap
from abstat.render.sentences import change_text, title
from abstat.render.tables import legend, suite_tables
from abstat.stats.estimates import Sample
from abstat.stats.student import t_quantile
from abstat.units import percent, percent_range, printable, quantity, scale_for, significant

_PLOT_WIDTH, _PLOT_HEIGHT = 72, 5
_METHODS = {
    "paired t": "Student's t, paired",
    "pooled t": "Student's t, pooled",
    "Welch t": "Welch's t",
}
_ONLY_IF_VERBOSE = ("user", "system")


def _marks(benchmark: Benchmark) -> dict[str, str]:
    return {variant.name: mark(index) for index, variant in enumerate(benchmark.variants)}


def _mean_signal(variant: Variant, name: str) -> float | None:
    values = [block.signals[name] for block in variant.kept if name in block.signals]
    return fmean(values) if values else None


def _difference(c: Comparison, size: float) -> list[str]:
    level = f"{100 * c.confidence:.1f}%" if c.confidence <= 0.999 else f"{100 * c.confidence:g}%"
    if c.difference_margin is None:
        return [f"No interval: {sentences.too_few(c)}"]
    found = "No difference proven" if c.verdict == "inconclusive" else "Difference"
    lines = [
        f"{significant(c.difference / size, 3)} +/- {significant(c.difference_margin / size, 3)}"
    ]
    if c.change is not None and c.low is not None and c.high is not None:
        lines.append(f"{100 * c.change:.2f}% +/- {50 * (c.high - c.low):.2f}%")
    method = c.method.removeprefix("sequential ")
    early = "; valid under early stopping" if method != c.method else ""
    lines.append(f"({_METHODS.get(method, method)}{early})")
    return [f"{found} at {level} confidence", *(" " * 8 + line for line in lines)]


def _section(benchmark: Benchmark, result: MetricResult) -> list[str]:
    metric, marks = result.metric, _marks(benchmark)
    scale = scale_for(min(abs(s.mean) for s in result.samples.values()), metric.unit)
    unit = " ".join(filter(None, [scale.heading, metric.unit if "/" in metric.unit else ""]))
    heading = title(result.name) + (f" ({unit})" if unit and unit != result.name else "")
    heading += ", higher is better" if metric.higher_is_better else ""
    lines = [wrap(heading + (f", from {metric.source}" if metric.source else ""))]
    dots = [
        Dots(s.values, s.mean, float(np.median(s.values)), s.stddev or 0.0)
        for s in result.samples.values()
        if s.values is not None
    ]
    if len(dots) == len(marks) <= len(MARKS):
        lines.append(dot_plot(dots, _PLOT_WIDTH, separate_bars=True, tallest=_PLOT_HEIGHT))
    clocks = {variant.name: _mean_signal(variant, "ghz") for variant in benchmark.variants}
    header = "".join(f"{name:>10}" for name in ("Min", "Max", "Median", "Avg", "Stddev"))
    lines.append(f"    N {header}{'     GHz' if any(clocks.values()) else ''}")
    comparisons = {c.candidate: c for c in result.comparisons}
    for name, sample in result.samples.items():
        order = [None] * 3 if sample.values is None else np.quantile(sample.values, [0, 1, 0.5])
        cells = (
            "-" if value is None else significant(value / scale.size)
            for value in (*order, sample.mean, sample.stddev)
        )
        row = f"{marks[name]} {sample.n or '-':>3} " + "".join(f" {cell:>9}" for cell in cells)
        lines.append(row + (f"{clocks[name]:8.3f}" if clocks[name] else ""))
        if name in comparisons:
            lines += _difference(comparisons[name], scale.size)
    return lines


def _work_per_cycle(benchmark: Benchmark, cycles: MetricResult) -> list[str]:
    marks, lines = _marks(benchmark), []
    if benchmark.work:
        rates = (
            f"{marks[name]} {significant(benchmark.work / sample.mean)}"
            for name, sample in cycles.samples.items()
            if sample.mean > 0
        )
        lines.append(wrap(f"items per cycle: {', '.join(rates)}"))
    for c in cycles.comparisons:
        if c.change is not None and c.low is not None and c.high is not None and c.low > -1:
            change, low, high = (1 / (1 + cost) - 1 for cost in (c.change, c.high, c.low))
            lines.append(
                f"work per cycle of {marks[c.candidate]}: {percent(change)} "
                f"({percent_range(low, high)})"
            )
    return lines


def _short_line(benchmark: Benchmark, result: MetricResult) -> str:
    marks, comparisons = _marks(benchmark), {c.candidate: c for c in result.comparisons}
    cells = [
        f"{marks[name]} {quantity(sample.mean, result.metric.unit)}"
        + (f", {change_text(comparisons[name])}" if name in comparisons else "")
        for name, sample in result.samples.items()
    ]
    higher = " (higher is better)" if result.metric.higher_is_better else ""
    return wrap(f"{title(result.name)}{higher}: {'; '.join(cells)}", rest="    ")


def _cpu_use(variant: Variant) -> Sample | None:
    cpu, wall = (series_of(variant.kept, name).values for name in ("cpu", "wall"))
    return Sample.of(100 * cpu / wall) if len(cpu) == len(wall) > 0 and wall.all() else None


def _detail(result: BenchmarkResult) -> str:
    benchmark = result.benchmark
    groups = [(title(m.name), m.metric.unit, dict(m.samples)) for m in result.metrics.values()]
    use = {variant.name: sample for variant in benchmark.variants if (sample := _cpu_use(variant))}
    rows = []
    for heading, unit, samples in [*groups, ("CPU use (%)", "", use)]:
        baseline = samples.get(benchmark.variants[0].name)
        for name, s in samples.items():
            low, high = (None, None) if s.values is None else (s.values.min(), s.values.max())
            cells = ["-" if v is None else quantity(v, unit) for v in (low, s.mean, s.stddev, high)]
            cv = (
                percent(s.stddev / s.mean, signed=False) if s.stddev is not None and s.mean else "-"
            )
            comparable = baseline is not None and baseline is not s and baseline.mean > 0
            ratio = f"{s.mean / baseline.mean:.3f}" if baseline and comparable else ""
            rows.append([f"{_marks(benchmark)[name]} {heading}", *cells[:3], cv, cells[3], ratio])
    return table_text(Table(["", "min", "mean", "stddev", "CV", "max", "vs x"], rows))


def _controls(benchmark: Benchmark) -> list[str]:
    controls = [[b for b in v.blocks if b.aside == "control"] for v in benchmark.variants]
    lines = []
    for index, blocks in enumerate(controls[1:], 1):
        contrast = paired_contrast(controls[0], blocks, "cpu")
        if contrast and contrast.baseline > 0:
            interval = contrast.change_interval(t_quantile(0.025, contrast.df))
            lines.append(
                f"CPU time of {mark(index)} in {len(blocks)} unsliced control rounds: "
                + percent(contrast.difference / contrast.baseline)
                + (f" ({percent_range(*interval)})" if interval else "")
            )
    return lines


def _sensors(benchmark: Benchmark) -> list[str]:
    lines = []
    for signal, name, unit in (
        ("cpufreq", "cpufreq, as a cross-check", "GHz"),
        ("core_temp", "core temperature", "°C"),
        ("package_temp", "package temperature", "°C"),
    ):
        means = [_mean_signal(variant, signal) for variant in benchmark.variants]
        if cells := [f"{mark(i)} {mean:.3g} {unit}" for i, mean in enumerate(means) if mean]:
            lines.append(f"{name}: {'; '.join(cells)}")
    return lines


def _one_benchmark(result: BenchmarkResult, *, verbose: bool) -> list[list[str]]:
    benchmark = result.benchmark
    names = [wrap(v.name, f"{mark(index)} ", "  ") for index, v in enumerate(benchmark.variants)]
    conditions = sentences.conditions([benchmark])
    if benchmark.mode in ("file", "results") and benchmark.named:
        names.insert(0, printable(benchmark.name))
    paragraphs = [names + ([wrap(conditions)] if conditions else [])]
    rest = dict(result.metrics)
    if result.main:
        paragraphs.append(_section(benchmark, rest.pop(result.main.name)))
    if cycles := rest.pop("cycles", None):
        paragraphs.append(_section(benchmark, cycles) + _work_per_cycle(benchmark, cycles))
    elif benchmark.no_cycles:
        paragraphs.append([wrap(f"cycles: unavailable, because {benchmark.no_cycles}")])
    lines = [_short_line(benchmark, m) for m in rest.values() if m.name not in _ONLY_IF_VERBOSE]
    if benchmark.mode == "kernels" and benchmark.floor:
        lines.append(f"the loop's own cost, included: {quantity(benchmark.floor, 's')} a call")
    if benchmark.mode == "sliced":
        lines += _controls(benchmark)
    paragraphs.append(lines)
    if verbose:
        paragraphs += [[_detail(result)], _sensors(benchmark)]
    return paragraphs


def _suite(report: Report, *, verbose: bool) -> list[list[str]]:
    conditions = sentences.conditions([result.benchmark for result in report.results])
    paragraphs = [[wrap(conditions)] if conditions else []]
    paragraphs += [[table_text(table)] for table in suite_tables(report, verbose=verbose)]
    return [*paragraphs, [wrap(line) for line in legend(report)]]


def report_text(report: Report, *, verbose: bool = False) -> str:
    hints = []
    if len(report.results) == 1:
        paragraphs = _one_benchmark(report.results[0], verbose=verbose)
        hints = sentences.hints(report.results[0]) if report.gate in (None, "undecided") else []
        if any(caveat.code == "unsliced" for caveat in report.caveats):
            hints = hints[:1]
    else:
        paragraphs = _suite(report, verbose=verbose)
    if verbose and report.record.machine:
        facts = (f"{name.replace('_', ' ')} {v}" for name, v in report.record.machine.items())
        paragraphs.append([wrap(f"machine: {'; '.join(facts)}", rest="    ")])
    paragraphs.append([wrap(line, "Caveat: ", "  ") for line in sentences.caveat_lines(report)])
    paragraphs.append([wrap(hint) for hint in hints])
    paragraphs.append([wrap(answer) for answer in sentences.answers(report)])
    if outcome := sentences.outcome(report):
        lines = (sentences.gate_line(c, report) for c in sentences.gated(report))
        paragraphs += [[wrap(line, rest="    ") for line in lines], [wrap(outcome)]]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"
