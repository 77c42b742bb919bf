"""A history's trends."""

import datetime
from typing import TYPE_CHECKING

import numpy as np

from abstat.history.entries import Occasion, Step, Trend
from abstat.history.steps import FEWEST_POINTS
from abstat.model.metrics import title
from abstat.model.record import FORMAT_VERSION
from abstat.render.chart import chart
from abstat.render.images import COLOURS, GREY, axis_label
from abstat.render.page import Bullets, Figure, Heading, Page, Paragraph, Part, Rendering
from abstat.render.plain import parts_text
from abstat.units import percent, percent_range, plural, scale_for

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

_MOST_DRAWN = 1500
_STEP_KEYS = ("date", "commit", "previous_commit", "change", "low", "high", "verdict")


def _day(occasion: Occasion) -> str:
    return datetime.datetime.fromisoformat(occasion.date).date().isoformat()


def _verdict(step: Step, trend: Trend) -> str:
    return "better" if (step.change > 0) == trend.course.higher_is_better else "worse"


def _what(trend: Trend) -> str:
    course = trend.course
    if course.is_ratio:
        return f"time as a ratio to {course.reference_at(-1)}"
    return title(course.metric, course.unit)


def _where(now: Occasion, before: Occasion) -> str:
    if not now.commit:
        return ""
    where = f" at commit {now.commit[:10]}"
    if now.commit == before.commit:
        return f"{where} (unchanged from the run before)"
    if before.commit:
        return f"{where} (after {before.commit[:10]})"
    return where


def _events(trend: Trend) -> list[str]:
    occasions, events = trend.course.occasions, []
    for step in trend.steps:
        now, before = occasions[step.index], occasions[step.before]
        where = _where(now, before)
        size = f"{percent(step.change)} ({percent_range(step.low, step.high)})"
        events.append((step.index, f"{_day(now)}: step of {size}, {_verdict(step, trend)}{where}"))
    for index in trend.machine_changes:
        kind, host = occasions[index].machine
        machine = " ".join(filter(None, [host, f"({kind.partition(',')[0]})"]))
        events.append((index, f"{_day(occasions[index])}: change of machine, to {machine}"))
    return [text for _, text in sorted(events)]


def _summary(trend: Trend) -> str:
    if trend.daily_variation is None:
        return (
            f"{trend.benchmark}: steps are judged against the variation between days, which needs "
            f"{FEWEST_POINTS} days on one machine; it has {trend.days}."
        )
    found = plural(len(trend.steps), "step") if trend.steps else "no step"
    variation = percent(trend.daily_variation, signed=False)
    return (
        f"{trend.benchmark}: {found} in {_what(trend)}, which varies by {variation} between days."
    )


def _figure(trend: Trend) -> Figure:
    course = trend.course
    times = np.array([occasion.time for occasion in course.occasions])
    scale = scale_for(float(np.median(course.means)), course.unit)
    stepped = [times[step.index] for step in trend.steps]
    moved = [times[index] for index in trend.machine_changes]

    def draw(canvas: "Canvas") -> None:
        from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

        axes, every = canvas.subplots(), slice(None, None, len(times) // _MOST_DRAWN + 1)
        days, means, half_widths = (
            times[every] / 86400,
            course.means[every],
            course.half_widths[every],
        )
        style = {"color": COLOURS[0], "markersize": 2.5, "elinewidth": 0.5}
        axes.errorbar(days, means / scale.size, half_widths / scale.size, fmt="o", **style)  # type: ignore[arg-type]
        for moments, colour, dashes in ((stepped, COLOURS[1], "solid"), (moved, GREY, "dotted")):
            for moment in moments:
                axes.axvline(moment / 86400, color=colour, linestyle=dashes)
        locator = AutoDateLocator(minticks=2, maxticks=7)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        axes.set_ylabel(axis_label(title(course.metric, course.unit), scale))

    marks = [*((time, "M") for time in moved), *((time, "^") for time in stepped)]
    ends = _day(course.occasions[0]), _day(course.occasions[-1])
    characters = chart(times, course.means, scale.show, ends, course.half_widths, marks)
    caption = f"{_what(trend)}, in {plural(len(times), 'run')}, with each run's interval"
    if marks:
        caption += "; ^ or a solid line is a step, M or a dotted line a change of machine"
    return Figure(caption, draw, characters=characters)


def _details(trend: Trend) -> list[Part]:
    return [Heading(trend.benchmark), _figure(trend), Bullets(_events(trend))]


def _steps(trend: Trend) -> list[tuple[object, ...]]:
    occasions = trend.course.occasions
    return [
        (
            *(
                occasions[step.index].date,
                occasions[step.index].commit,
                occasions[step.before].commit,
            ),
            *(step.change, step.low, step.high, _verdict(step, trend)),
        )
        for step in trend.steps
    ]


def _document(trends: list[Trend]) -> dict[str, object]:
    benchmarks = [
        {
            "benchmark": trend.benchmark,
            "metric": trend.course.metric,
            "unit": trend.course.unit,
            "n": len(trend.course.means),
            "daily_variation": trend.daily_variation,
            "steps": [dict(zip(_STEP_KEYS, step, strict=True)) for step in _steps(trend)],
            "machine_changes": [trend.course.occasions[i].date for i in trend.machine_changes],
        }
        for trend in trends
    ]
    return {"abstat": FORMAT_VERSION, "kind": "trends", "benchmarks": benchmarks}


def _rows(trends: list[Trend]) -> list[tuple[object, ...]]:
    rows: list[tuple[object, ...]] = [
        ("benchmark", "metric", "unit", "date", "commit", "mean", "margin", "step")
    ]
    for trend in trends:
        course, changes = trend.course, {step.index: step.change for step in trend.steps}
        for index, occasion in enumerate(course.occasions):
            mean, half_width = float(course.means[index]), float(course.half_widths[index])
            figures = mean, None if np.isnan(half_width) else half_width, changes.get(index)
            rows.append(
                (
                    trend.benchmark,
                    course.metric,
                    course.unit,
                    occasion.date,
                    occasion.commit,
                    *figures,
                )
            )
    return rows


def history_rendering(trends: list[Trend]) -> Rendering:
    answers = [Paragraph(_summary(trend), strong=True) for trend in trends]

    def details() -> list[Part]:
        return [part for trend in trends for part in _details(trend)]

    return Rendering(
        text=lambda: parts_text([*details(), *answers]) + "\n",
        page=lambda: Page("abstat history", [*answers, *details()]),
        data=lambda: _document(trends),
        rows=lambda: _rows(trends),
    )
