"""A history's trends."""

import datetime

import numpy as np

from abstat.history.entries import Course, LevelChange, Occasion, Trend
from abstat.history.steps import FEWEST_POINTS
from abstat.model.metrics import title
from abstat.model.record import FORMAT_VERSION
from abstat.render.chart import chart
from abstat.render.images import COLOURS, GREY, axis_label
from abstat.render.page import Bullets, Canvas, Figure, Heading, Page, Paragraph, Part, Rendering
from abstat.render.plain import parts_text
from abstat.units import percent, percent_within, plural, scale_for

_MOST_DRAWN = 1500
_MOST_NAMED = 12
_STEP_KEYS = ("date", "commit", "previous_commit", "change", "low", "high", "verdict")


def _day(occasion: Occasion) -> str:
    return datetime.datetime.fromisoformat(occasion.date).date().isoformat()


def _verdict(step: LevelChange, trend: Trend) -> str:
    return "better" if (step.change > 0) == trend.course.higher_is_better else "worse"


def _label(occasion: Occasion, course: Course) -> str:
    return (occasion.commit or "")[:10] if course.is_by_commit else _day(occasion)


def _what(trend: Trend) -> str:
    course = trend.course
    if course.is_ratio and course.is_by_commit:
        return f"the ratio to commit {(course.reference_at(-1) or '')[:10]}"
    if course.is_ratio:
        return f"time as a ratio to {course.reference_at(-1)}"
    return title(course.metric, course.unit)


def _previous_commit(step: LevelChange, course: Course) -> str | None:
    if step.before is None:
        return course.reference_at(step.index)
    return course.occasions[step.before].commit


def _where(now: str | None, before: str | None) -> str:
    if not now:
        return ""
    where = f" at commit {now[:10]}"
    if now == before:
        return f"{where} (unchanged from the run before)"
    if before:
        return f"{where} (after {before[:10]})"
    return where


def _events(trend: Trend) -> list[str]:
    occasions = trend.course.occasions
    events = []
    for step in trend.steps:
        now = occasions[step.index]
        where = _where(now.commit, _previous_commit(step, trend.course))
        when = "" if trend.course.is_by_commit else f"{_day(now)}: "
        size = percent_within(step.change, step.low, step.high)
        events.append((step.index, f"{when}step of {size}, {_verdict(step, trend)}{where}"))
    for index in trend.machine_changes:
        kind, host = occasions[index].machine
        machine = " ".join(filter(None, [host, f"({kind.partition(',')[0]})"]))
        events.append(
            (index, f"{_label(occasions[index], trend.course)}: change of machine, to {machine}")
        )
    return [text for _, text in sorted(events)]


def _summary(trend: Trend) -> str:
    found = plural(len(trend.steps), "step") if trend.steps else "no step"
    if trend.course.is_by_commit and trend.daily_variation is not None:
        commits = plural(len(trend.course.means), "commit")
        at = [_label(trend.course.occasions[step.index], trend.course) for step in trend.steps]
        where = f", at {', '.join(at)}" if at else ""
        return f"{trend.benchmark}: {found} in {_what(trend)} over {commits}{where}."
    if trend.daily_variation is None:
        return (
            f"{trend.benchmark}: steps are judged against the variation between days, which needs "
            f"{FEWEST_POINTS} days on one machine; it has {trend.days}."
        )
    variation = percent(trend.daily_variation, signed=False)
    return (
        f"{trend.benchmark}: {found} in {_what(trend)}, which varies by {variation} between days."
    )


def _figure(trend: Trend) -> Figure:
    course = trend.course
    times = np.array([occasion.time for occasion in course.occasions])
    if course.is_by_commit:
        times = np.arange(len(times), dtype=float)
    unit = 1 if course.is_by_commit else 86400
    ends = _label(course.occasions[0], course), _label(course.occasions[-1], course)
    scale = scale_for(float(np.median(course.means)), course.unit)
    stepped = [times[step.index] for step in trend.steps]
    moved = [times[index] for index in trend.machine_changes]

    def draw(canvas: Canvas) -> None:
        from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

        axes = canvas.subplots()
        every = slice(None, None, len(times) // _MOST_DRAWN + 1)
        days = times[every] / unit
        means = course.means[every]
        half_widths = course.half_widths[every]
        style = {"color": COLOURS[0], "markersize": 2.5, "elinewidth": 0.5}
        axes.errorbar(days, means / scale.size, half_widths / scale.size, fmt="o", **style)  # type: ignore[arg-type]
        for moments, colour, dashes in ((stepped, COLOURS[1], "solid"), (moved, GREY, "dotted")):
            for moment in moments:
                axes.axvline(moment / unit, color=colour, linestyle=dashes)
        axes.set_ylabel(axis_label(title(course.metric, course.unit), scale))
        if course.is_by_commit:
            named = [step.index for step in trend.steps][:_MOST_NAMED] or [0, len(times) - 1]
            labels = [_label(course.occasions[index], course) for index in named]
            axes.set_xticks(named, labels, rotation=30, ha="right")
            return
        locator = AutoDateLocator(minticks=2, maxticks=7)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]

    marks = [*((time, "M") for time in moved), *((time, "^") for time in stepped)]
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
                _previous_commit(step, trend.course),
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
        course = trend.course
        changes = {step.index: step.change for step in trend.steps}
        for index, occasion in enumerate(course.occasions):
            mean = float(course.means[index])
            half_width = float(course.half_widths[index])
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
    """What abstat history prints or exports."""
    answers = [Paragraph(_summary(trend), strong=True) for trend in trends]

    def details() -> list[Part]:
        return [part for trend in trends for part in _details(trend)]

    return Rendering(
        text=lambda: parts_text([*details(), *answers]) + "\n",
        page=lambda: Page("abstat history", [*answers, *details()]),
        data=lambda: _document(trends),
        rows=lambda: _rows(trends),
    )
