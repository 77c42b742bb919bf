"""The pictures of a Report."""

import numpy as np

from abstat.model.report import BenchmarkResult, Comparison, MetricResult, Report
from abstat.render.changes import worsening
from abstat.render.gate import gate_word
from abstat.render.images import COLOURS, GREY, axis_label, labels, look
from abstat.render.page import Canvas, Figure
from abstat.render.phrases import full_name, title_of
from abstat.render.tables import shown_metrics
from abstat.units import Scale, scale_for

_MOST_DOTS = 400
_MOST_ROWS = 60
_STYLES = {
    "better": {"color": COLOURS[0], "marker": "D"},
    "worse": {"color": COLOURS[1], "marker": "s"},
    "changed": {"color": "black", "marker": "^"},
    "inconclusive": {"color": GREY, "marker": "o"},
    "pass": {"color": GREY, "marker": "o"},
    "undecided": {"color": "black", "marker": "^"},
    "fail": {"color": COLOURS[1], "marker": "s"},
    "accepted": {"color": COLOURS[0], "marker": "D"},
}


def _axis(metric: MetricResult) -> tuple[Scale, str]:
    largest_mean = max(abs(sample.mean) for sample in metric.samples.values())
    scale = scale_for(largest_mean, metric.metric.unit)
    return scale, axis_label(metric.title, scale)


def _forest(rows: list[tuple[str, Comparison]], confidence: float, of: int) -> Figure:
    def draw(canvas: Canvas) -> None:
        axes = canvas.subplots()
        axes.axvline(0, color="black", linewidth=0.8)
        for y, (_, comparison) in enumerate(rows):
            style = _STYLES[gate_word(comparison) if comparison.gate else comparison.verdict]
            colour = style["color"]
            if comparison.low is not None and comparison.high is not None:
                axes.hlines(
                    y, 100 * comparison.low, 100 * comparison.high, color=colour, linewidth=2
                )
            axes.plot(100 * (comparison.change or 0), y, color=colour, marker=style["marker"])
            if comparison.max_slowdown is not None:
                margin = 100 * comparison.max_slowdown
                if comparison.higher_is_better:
                    margin = -margin
                axes.vlines(margin, y - 0.5, y + 0.5, color=COLOURS[1], linestyles="dashed")
        axes.set_yticks(range(len(rows)), labels([name for name, _ in rows]))
        axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel="change against the baseline (%)")

    caption = (
        f"Change, with its {100 * confidence:g}% interval. Blue diamonds are better, "
        "orange squares worse, and grey circles show no difference found."
    )
    if any(comparison.gate for _, comparison in rows):
        caption = (
            "Change, with the gate's bounds. The dashed line is the margin. Orange squares failed, "
            "black triangles are undecided, grey circles passed, and blue diamonds are accepted."
        )
    elif any(comparison.verdict == "changed" for _, comparison in rows):
        caption += " Black triangles changed, with no known direction."
    if of > len(rows):
        caption += f" These are the {len(rows)} worst of {of:,}; the tables have them all."
    return Figure(caption, draw, 0.8 + 0.38 * len(rows))


def _worst_first(comparison: Comparison) -> tuple[bool, bool, float]:
    return comparison.gate != "fail", comparison.gate != "undecided", -worsening(comparison)


def _drawn_comparisons(report: Report) -> list[Comparison]:
    """With a gate, those that it measured and judged. Else of a suite, only the lead metric."""
    comparisons = []
    for result in report.results:
        for metric in shown_metrics(result, verbose=False):
            is_shown = len(report.results) == 1 or metric is result.lead
            if metric.is_gated or (is_shown and report.gate is None):
                comparisons += metric.comparisons
    return [each for each in comparisons if each.change is not None and not each.is_screened]


def _row_name(comparison: Comparison, report: Report) -> str:
    if len(report.results) == 1:
        return f"{comparison.candidate}: {title_of(comparison)}"
    return full_name(comparison, report)


def _intervals(report: Report) -> list[Figure]:
    rows = [
        (_row_name(comparison, report), comparison) for comparison in _drawn_comparisons(report)
    ]
    count = len(rows)
    if count > _MOST_ROWS:
        rows = sorted(rows, key=lambda row: _worst_first(row[1]))[:_MOST_ROWS]
    return [_forest(rows, report.record.plan.confidence, count)] if rows else []


def _distribution(metric: MetricResult) -> Figure:
    def draw(canvas: Canvas) -> None:
        axes = canvas.subplots()
        scale, name = _axis(metric)
        rng = np.random.default_rng(0)
        for y, sample in enumerate(metric.samples.values()):
            values = np.empty(0) if sample.values is None else sample.values
            if len(values) > _MOST_DOTS:
                values = np.quantile(values, np.linspace(0, 1, _MOST_DOTS))
            heights = y + rng.uniform(-0.25, 0.15, len(values))
            axes.plot(values / scale.size, heights, linestyle="", ms=3.5, alpha=0.6, **look(y))
            spread = (sample.stddev or 0) / scale.size
            axes.errorbar(sample.mean / scale.size, y + 0.3, xerr=spread, fmt="|", color="black")
        axes.set_yticks(range(len(metric.samples)), labels(list(metric.samples)))
        axes.set(ylim=(len(metric.samples) - 0.5, -0.5), xlabel=name)

    caption = "Each variant's samples, above a bar for their mean and standard deviation."
    return Figure(caption, draw, 0.8 + 0.6 * len(metric.samples))


def _timeline(result: BenchmarkResult, metric: MetricResult) -> Figure:
    variants = result.benchmark.variants
    details = result.details
    clocks = [details.clock_timeline[variant.name] for variant in variants]
    sample_name = "set of workers" if result.benchmark.runs_in_workers else "round"

    def draw(canvas: Canvas) -> None:
        panels = canvas.subplots(2 if any(clocks) else 1, squeeze=False, sharex=True)[:, 0]
        scale, name = _axis(metric)
        lines = []
        for index, variant in enumerate(variants):
            style = {"ms": 3, "linewidth": 0.8, **look(index)}
            times = details.timeline[variant.name]
            heights = [time / scale.size for time in times.values()]
            lines += panels[0].plot(list(times), heights, **style)
            if clocks[index]:
                panels[1].plot(list(clocks[index]), list(clocks[index].values()), **style)
                panels[1].set_ylabel("clock (GHz)")
        panels[0].set_ylabel(name)
        panels[-1].set_xlabel(sample_name)
        names = labels([variant.name for variant in variants])
        canvas.legend(lines, names, loc="outside upper center", ncols=2)

    caption = "In the order measured."
    if len(variants) > 1:
        caption += " Drift moves all variants together, and pairing cancels it."
    return Figure(caption, draw, 3.8)


def report_figures(report: Report) -> list[Figure]:
    """The report's pictures, the main one first."""
    figures = _intervals(report)
    if len(report.results) != 1:
        return figures
    (result,) = report.results
    if result.lead:
        figures.append(_distribution(result.lead))
        if any(result.details.timeline.values()):
            figures.append(_timeline(result, result.lead))
    return figures
