"""What to do about a gate that has not passed, in words."""

import math

from abstat.model.callers import advise
from abstat.model.plan import ACCEPT_TRAILER
from abstat.model.report import Outlook, Report
from abstat.render.phrases import names_of
from abstat.units import percent

_MINUTE = 60
_NEAR = 0.03  # a bound further than this above the margin is due to noise
_IN_MINUTES = 120  # seconds, from which a time is given in minutes


def _rounded_up(seconds: float) -> tuple[str, str]:
    """A time as it is read, and as --max-time takes it."""
    if seconds < _IN_MINUTES:
        return f"{math.ceil(seconds)} s", f"{math.ceil(seconds)}s"
    minutes = math.ceil(seconds / _MINUTE)
    return f"{minutes} min", f"{minutes}m"


def _more_measuring(outlook: Outlook, report: Report) -> str:
    names = names_of(outlook.within_reach, report)
    if outlook.seconds is None:
        return f"About {math.ceil(outlook.growth or 1)} times the samples should decide {names}."
    duration, max_time = _rounded_up(outlook.seconds)
    flags = f"--blocks {outlook.blocks}" if outlook.blocks else f"--max-time {max_time}"
    if report.record.plan.caller == "python":
        flags = advise("[--blocks]" if outlook.blocks else "[--max-time]", "python")
    if outlook.layouts:
        flags += f" --layouts {outlook.layouts}"
    return f"A run of about {duration} should decide {names}: use {flags}."


def _too_close(outlook: Outlook, report: Report) -> str:
    names = names_of(outlook.too_close, report)
    text = f"More time is unlikely to decide {names}, where the change is too close to the limit."
    if any(each.gate == "pass" for each in outlook.too_close):  # the limit is a gain
        return text
    bounds = [each.slowdown_at_most for each in outlook.too_close]
    if None in bounds:
        return text
    enough = math.ceil(1000 * max(filter(None, bounds), default=0)) / 1000
    if enough > max(each.max_slowdown or 0 for each in outlook.too_close) + _NEAR:
        return (
            f"In {names}, the noise is far above the margin. Try more time, a quieter machine, or "
            "a margin of its own."
        )
    return f"{text} A margin of {percent(enough, signed=False)} would pass it."


def _acceptance_lines(report: Report) -> list[str]:
    """How a check can be told that its slowdown is intended."""
    failed = {each.benchmark for each in report.comparisons if each.gate == "fail"}
    if not failed or report.record.revisions is None:
        return []
    name = failed.pop() if len(failed) == 1 else "NAME"
    return ["To accept a slowdown, end a commit message with:", f"{ACCEPT_TRAILER}: {name}"]


def outlook_lines(report: Report) -> list[str]:
    """Advice on a failure, and on what noise has left open. A caveat's own text has its advice."""
    outlook = report.outlook
    lines = _acceptance_lines(report)
    if outlook and outlook.within_reach:
        lines.append(_more_measuring(outlook, report))
    if outlook and outlook.too_close:
        lines.append(_too_close(outlook, report))
    return lines
