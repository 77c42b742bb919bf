"""How many layouts a check can afford."""

from typing import NamedTuple

from abstat.model.pacing import Pacing
from abstat.project.layouts.placement import POSITIONS_IN_LINE

_MOST_BYTES = 4 << 30
_MOST_OF_FREE_DISK = 0.25


class LayoutCost(NamedTuple):
    """What one layout of all the products takes."""

    seconds: float
    bytes_on_disk: int


class LayoutCount(NamedTuple):
    """A number of layouts. It is 0 if too few can be made to be of use."""

    number: int
    shortage: str | None  # "time" or "disk", if it is 0 or fewer than were asked for


def count_layouts(
    cost: LayoutCost, free_bytes: int, asked_for: int | None, pacing: Pacing
) -> LayoutCount:
    """As many layouts as were asked for, or else as link quickly, within the limits."""
    room = min(_MOST_BYTES, _MOST_OF_FREE_DISK * free_bytes)
    most_by_disk = int(room / cost.bytes_on_disk)
    most_by_time = int(pacing.longest_linking / cost.seconds)
    most = min(most_by_disk, most_by_time)
    shortage = "disk" if most_by_disk < most_by_time else "time"
    if asked_for and asked_for <= most:
        return LayoutCount(asked_for, None)
    if most < pacing.fewest_samples:
        return LayoutCount(0, shortage)
    if asked_for:
        return LayoutCount(most, shortage)
    count = min(pacing.usual_layouts, most, int(pacing.linking_time / cost.seconds))
    count -= count % POSITIONS_IN_LINE  # so that each position is tried equally often
    return LayoutCount(max(count, pacing.fewest_samples), None)
