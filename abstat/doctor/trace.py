"""A clock trace: what one core's frequency did, and what follows from that."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from abstat.stats.estimates import paired
from abstat.stats.student import t_quantile

CYCLES_PER_TURN = 4  # the unit of work
RAMP_PHASE = 0.5
_PHASES = 6
_RAMPED = 0.98


@dataclass(frozen=True)
class Tick:
    """One sample of a core's speed and temperature."""

    time: float  # seconds from the start to this sample's beginning
    work: float  # turns of the chain per microsecond, interruptions included
    chain_mhz: float | None = None
    cpufreq_mhz: float | None = None
    core_temp: float | None = None
    package_temp: float | None = None
    loaded: bool = False


@dataclass(frozen=True)
class Trace:
    """All the samples that abstat clock took of one core."""

    cpu: int | None
    seconds: float
    samples: tuple[Tick, ...]
    machine: Mapping[str, str]


@dataclass(frozen=True)
class Phase:
    """Medians. `mhz` is cpufreq's where there is one, and otherwise the chain's."""

    start: float
    end: float
    loaded: bool
    mhz: float | None
    work: float
    work_per_cycle: float | None
    core_temp: float | None
    package_temp: float | None


@dataclass(frozen=True)
class FalseDifference:
    """What two identical programs would seem to differ by, each given `seconds` of this trace."""

    seconds: float
    sequential_typical: float
    sequential_worst: float
    alternating_typical: float
    alternating_worst: float


@dataclass(frozen=True)
class LoadCost:
    """The relative change in a core's speed under load, with its interval."""

    change: float
    low: float | None
    high: float | None


def phase_edges(seconds: float) -> list[float]:
    """The times at which a trace of this length is cut into phases."""
    later = [seconds * part / _PHASES for part in range(1, _PHASES + 1)]
    return [0.0, RAMP_PHASE, *(edge for edge in later if edge > RAMP_PHASE + 0.1)]


def _median(ticks: Sequence[Tick], name: str) -> float | None:
    values = [value for tick in ticks if (value := getattr(tick, name)) is not None]
    return float(median(values)) if values else None


def phases(trace: Trace) -> list[Phase]:
    """The medians of each phase that has samples."""
    found = []
    for start, end in itertools.pairwise(phase_edges(trace.seconds)):
        if not (ticks := [tick for tick in trace.samples if start <= tick.time < end]):
            continue
        work = median(tick.work for tick in ticks)
        independent = _median(ticks, "cpufreq_mhz")
        found.append(
            Phase(
                start,
                end,
                ticks[0].loaded,
                independent or _median(ticks, "chain_mhz"),
                work,
                work / independent if independent else None,
                _median(ticks, "core_temp"),
                _median(ticks, "package_temp"),
            )
        )
    return found


def ramp_time(trace: Trace) -> float | None:
    """When the clock first came within 2% of where it stood late in the first half second."""
    early = [tick for tick in trace.samples if tick.time < RAMP_PHASE and tick.chain_mhz]
    settled = _median([tick for tick in early if tick.time > RAMP_PHASE / 2], "chain_mhz")
    if settled is None:
        return None
    return next(tick.time for tick in early if (tick.chain_mhz or 0) >= _RAMPED * settled)


def false_difference(trace: Trace) -> FalseDifference | None:
    """Over every stretch of a third of the trace: A then B, against turns in the order ABBA."""
    work = np.array([tick.work for tick in trace.samples if tick.time >= RAMP_PHASE])
    each = max(2, round(len(work) / _PHASES / 2) * 2)
    if len(work) < 2 * each:
        return None
    windows = np.lib.stride_tricks.sliding_window_view(work, 2 * each)[:: max(1, each // 100)]
    position = np.arange(2 * each)
    sizes = [
        np.abs(windows[:, is_a].mean(axis=1) / windows[:, ~is_a].mean(axis=1) - 1)
        for is_a in (position < each, (position + 1) // 2 % 2 == 0)
    ]
    seconds = each * (trace.samples[-1].time - RAMP_PHASE) / (len(work) - 1)
    return FalseDifference(
        seconds, *(float(of(size)) for size in sizes for of in (np.median, np.max))
    )


def load_cost(trace: Trace) -> LoadCost | None:
    """The change in this core's work under load, each loaded phase against the one before."""
    pairs = [
        (a.work, b.work) for a, b in itertools.pairwise(phases(trace)) if b.loaded and not a.loaded
    ]
    if len(pairs) < 2:
        return LoadCost(pairs[0][1] / pairs[0][0] - 1, None, None) if pairs else None
    contrast = paired(*np.array(pairs).T)
    low, high = contrast.change_interval(t_quantile(0.025, contrast.df)) or (None, None)
    return LoadCost(contrast.difference / contrast.baseline, low, high)
