"""Starting each life at a drawn point in the garbage collector's cycle.

Every life would otherwise start at the same point. A few objects more on one side could then bring
a full collection into all of its short lives, and into none of the other side's.
"""

import gc

_STEPS = 1000
_GROWTH_BEFORE_FULL = 4  # CPython also waits until the old objects have grown by one part in this


def draw_phase(row: str) -> None:
    """Move the collector on by a share of its cycle, which all the sides of a life draw alike."""
    share = hash(f"phase of {row}") % _STEPS / _STEPS  # the life's PYTHONHASHSEED decides
    _, young_in_middle, middle_in_full = gc.get_threshold()
    if not gc.isenabled() or not middle_in_full:
        return
    middle_collections = share * (middle_in_full + 1)
    gc.disable()
    survivors: list[list[None]] = [[] for _ in range(_survivors(share))]
    for _ in range(max(1, int(middle_collections))):
        gc.collect(1)
    del survivors
    for _ in range(int(middle_collections % 1 * (young_in_middle + 1))):
        gc.collect(0)
    gc.enable()


def _survivors(share: float) -> int:
    return int(share * len(gc.get_objects()) / _GROWTH_BEFORE_FULL)
