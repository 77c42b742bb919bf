"""Each life of workers starts at a drawn point in the garbage collector's cycle."""

import os
import subprocess
import sys

UNTIL_A_FULL_COLLECTION = """
import gc
from abstat.workers.collector import draw_phase
gc.collect()
draw_phase("row")
before = gc.get_stats()[2]["collections"]
kept = []
while gc.get_stats()[2]["collections"] == before and len(kept) < 10**4:
    kept.append([[] for _ in range(1000)])
print(len(kept))
"""


def thousands_until_a_full_collection(seed):
    env = {**os.environ, "PYTHONHASHSEED": str(seed)}
    return int(subprocess.check_output([sys.executable, "-c", UNTIL_A_FULL_COLLECTION], env=env))


def test_the_sides_of_a_life_share_a_phase_and_lives_differ():
    phases = [thousands_until_a_full_collection(seed) for seed in range(1, 9)]
    assert thousands_until_a_full_collection(1) == phases[0]
    assert max(phases) > 2 * min(phases)
