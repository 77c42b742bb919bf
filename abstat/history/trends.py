"""From a history's courses to trends: which figure to follow, and where it stepped."""

import math
from collections.abc import Mapping

import numpy as np

from abstat.errors import AbstatError
from abstat.history import steps
from abstat.history.entries import RATIO, Course, LevelChange, Trend

_DAY = 86400
_CPU_BOUND = 0.85
_BEYOND_A_MACHINE = 0.05  # a ratio seldom moves this much with the machine alone


def _course_to_follow(benchmark: str, courses: Mapping[str, Course], metric: str | None) -> Course:
    """The figure with the least weather in it that still shows what the code does."""
    if metric:
        if metric not in courses:
            raise AbstatError(f"--metric {metric}: {benchmark} has {', '.join(courses)}")
        return courses[metric]
    first = courses.get("wall") or next(iter(courses.values()))

    def current(name: str) -> bool:
        course = courses.get(name)
        return (
            course is not None
            and 2 * len(course.means) > len(first.means)
            and course.occasions[-1].time == first.occasions[-1].time
        )

    if current(RATIO) and courses[RATIO].is_ratio:
        return courses[RATIO]
    cpu = courses.get("cpu")
    if current("cycles") and cpu and len(cpu.means) == len(first.means):
        # Cycles miss waiting, so they are followed only while there is none, lately too.
        computing = cpu.means > _CPU_BOUND * first.means
        if computing.mean() > 0.8 and computing[-steps.SHORTEST_LEVEL :].any():
            return courses["cycles"]
    return first


def _machines(course: Course) -> list[object]:
    """Host names count, unless they change with every run, as those of CI runners do."""
    hosts = {occasion.machine[1] for occasion in course.occasions}
    fleeting = len(hosts) > max(3, len(course.occasions) / 2)
    return [o.machine[0] if fleeting else o.machine for o in course.occasions]


def _steps_among(course: Course, indexes: list[int]) -> tuple[list[LevelChange], int, float | None]:
    """Runs on one day share its weather, so a day is one sample."""
    entries = np.array(indexes)
    entries = entries[course.means[entries] > 0]
    logs = np.log(course.means[entries])
    days = np.array([course.occasions[index].time // _DAY for index in entries.tolist()])
    if course.is_by_commit:  # they are not in order of date, and each is a sample
        days = np.arange(len(entries))
    _, firsts, counts = np.unique(days, return_index=True, return_counts=True)
    if len(firsts) < steps.FEWEST_POINTS:
        return [], len(firsts), None
    # A day's middle entry: its mean would make a level of its own on the day of a change.
    daily = logs[np.lexsort((logs, days))][firsts + counts // 2]
    sums = steps.running_sums(logs)
    found = []
    for day, size, half_width in steps.find_steps(daily):
        # Which of the entries on that day and the one before was the first at the new level.
        start = int(firsts[day - 1])
        end = int(firsts[day] + counts[day])
        score, split = steps.best_split(sums, start, end, end, 1)
        split = split if score else int(firsts[day])
        found.append(
            LevelChange(int(entries[split]), int(entries[split - 1]), *_change(size, half_width))
        )
    return found, len(firsts), steps.daily_noise(daily)


def _steps_by_commit(
    course: Course, indexes: list[int]
) -> tuple[list[LevelChange], int, float | None]:
    usable = [i for i in indexes if course.means[i] > 0 and np.isfinite(course.half_widths[i])]
    points: list[tuple[int, int | None, float, float]] = [
        (
            course.occasions[index].position or 0,
            index,
            math.log(course.means[index]),
            course.half_widths[index] / course.means[index] / 2,
        )
        for index in usable
    ]
    if points and min(points)[0] > 0:  # the reference is its own equal
        points.append((0, None, 0.0, float(np.median([point[3] for point in points]))))
    if len(points) < 2:
        return [], len(usable), None
    _, order, logs, errors = zip(*sorted(points, key=lambda point: point[0]), strict=True)
    found = [
        LevelChange(order[at], order[at - 1], *_change(size, half_width))
        for at, size, half_width in steps.find_commit_steps(np.array(logs), np.array(errors))
    ]
    return found, len(usable), steps.daily_noise(np.array(logs))


def _change(size: float, half_width: float) -> tuple[float, float, float]:
    change, low, high = (math.expm1(min(700, size + side * half_width)) for side in (0, -1, 1))
    return change, low, high


def trend_of(benchmark: str, courses: Mapping[str, Course], metric: str | None = None) -> Trend:
    """Choose the figure to follow for a benchmark, and find its steps."""
    course = _course_to_follow(benchmark, courses, metric)
    machines = _machines(course)
    arrivals: dict[object, int] = {}
    groups: dict[object, list[int]] = {}
    for index, machine in enumerate(machines):
        arrivals.setdefault(machine, index)
        # A ratio carries over from one machine to the next, but not from one reference to another.
        groups.setdefault(course.reference_at(index) or machine, []).append(index)
    changes = list(arrivals.values())[1:]
    judged = []
    for indexes in groups.values():
        by_commit = all(course.occasions[index].position is not None for index in indexes)
        is_paired = by_commit and course.reference_at(indexes[0])
        judged.append((_steps_by_commit if is_paired else _steps_among)(course, indexes))
    found = sorted((step for own, _, _ in judged for step in own), key=lambda step: step.index)
    if course.is_ratio and course.is_by_commit:
        found = [
            s
            for s in found
            if s.before is None
            or machines[s.before] == machines[s.index]
            or abs(s.change) > _BEYOND_A_MACHINE
        ]
    elif course.is_ratio:  # even a ratio may move with the machine, and the code is not to blame
        moved = [course.occasions[index].time for index in changes]
        found = [
            step
            for step in found
            if all(abs(course.occasions[step.index].time - time) > 1.5 * _DAY for time in moved)
        ]
    _, days, variation = max(judged, key=lambda result: result[1])
    return Trend(benchmark, course, found, changes, days, variation)
