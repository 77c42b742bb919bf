"""From a history's courses to trends: which figure to follow, and where it stepped."""

import math
from collections.abc import Mapping

import numpy as np

from abstat.errors import AbstatError
from abstat.history import steps
from abstat.history.entries import RATIO, Course, Step, Trend

_DAY = 86400
_CPU_BOUND = 0.85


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


def _steps_among(course: Course, indexes: list[int]) -> tuple[list[Step], int, float | None]:
    """Runs on one day share its weather, so a day is one sample."""
    entries = np.array(indexes)
    entries = entries[course.means[entries] > 0]
    logs = np.log(course.means[entries])
    days = np.array([course.occasions[index].time // _DAY for index in entries.tolist()])
    _, firsts, counts = np.unique(days, return_index=True, return_counts=True)
    if len(firsts) < steps.FEWEST_POINTS:
        return [], len(firsts), None
    # A day's middle entry: its mean would make a level of its own on the day of a change.
    daily, sums = logs[np.lexsort((logs, days))][firsts + counts // 2], steps.running_sums(logs)
    found = []
    for day, size, half_width in steps.find_steps(daily):
        # Which of the entries on that day and the one before was the first at the new level.
        start, end = int(firsts[day - 1]), int(firsts[day] + counts[day])
        score, split = steps.best_split(sums, start, end, end, 1)
        split = split if score else int(firsts[day])
        change, low, high = (math.expm1(min(700, size + side * half_width)) for side in (0, -1, 1))
        found.append(Step(int(entries[split]), int(entries[split - 1]), change, low, high))
    return found, len(firsts), steps.daily_noise(daily)


def trend_of(benchmark: str, courses: Mapping[str, Course], metric: str | None = None) -> Trend:
    course = _course_to_follow(benchmark, courses, metric)
    machines = _machines(course)
    arrivals: dict[object, int] = {}
    groups: dict[object, list[int]] = {}
    for index, machine in enumerate(machines):
        arrivals.setdefault(machine, index)
        # A ratio carries over from one machine to the next, but not from one reference to another.
        groups.setdefault(course.reference_at(index) or machine, []).append(index)
    changes = list(arrivals.values())[1:]
    judged = [_steps_among(course, indexes) for indexes in groups.values()]
    found = sorted((step for own, _, _ in judged for step in own), key=lambda step: step.index)
    if course.is_ratio:  # even a ratio may move with the machine, and the code is not to blame
        moved = [course.occasions[index].time for index in changes]
        found = [
            step
            for step in found
            if all(abs(course.occasions[step.index].time - time) > 1.5 * _DAY for time in moved)
        ]
    _, days, variation = max(judged, key=lambda result: result[1])
    return Trend(benchmark, course, found, changes, days, variation)
