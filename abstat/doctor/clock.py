"""Running the chain from idle, and noting what the core's frequency does."""

import contextlib
import itertools
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor

from abstat.doctor.trace import CYCLES_PER_TURN, RAMP_PHASE, Tick, Trace, phase_edges
from abstat.errors import AbstatError
from abstat.machine.cores import place
from abstat.machine.facts import machine_facts
from abstat.machine.linux import Machine, pinned
from abstat.measure.scheduler import Progress

_IDLE = 0.5
_RAMP_SAMPLE, _SAMPLE = 0.005, 0.1


def _ticks(
    machine: Machine, core: int, others: set[int], seconds: float, load: bool
) -> Generator[Tick, None, None]:
    # A sensor is read from another core, since reading it can take this one for milliseconds.
    with ThreadPoolExecutor(1, initializer=machine.pin, initargs=(others,)) as reader:
        reader.submit(machine.sysfs.sensors, core).result()
        machine.sleep(_IDLE)
        began = machine.now()
        for number, (_, end) in enumerate(itertools.pairwise(phase_edges(seconds))):
            loaded = load and number > 0 and number % 2 == 0
            with machine.loaded(others) if loaded else contextlib.nullcontext():
                while (start := round(machine.now() - began, 9)) < end:
                    length = _RAMP_SAMPLE if start < RAMP_PHASE else _SAMPLE
                    reading = reader.submit(machine.sysfs.sensors, core)
                    cycles = machine.spin(length) * machine.chain.latency
                    microseconds = 1e6 * (machine.now() - began - start)
                    ghz, sensors = machine.probe(), reading.result()
                    yield Tick(
                        start,
                        cycles / CYCLES_PER_TURN / microseconds,
                        ghz and 1e3 * ghz,
                        1e3 * sensors["cpufreq"] if "cpufreq" in sensors else None,
                        sensors.get("core_temp"),
                        sensors.get("package_temp"),
                        loaded,
                    )


def record_trace(
    machine: Machine,
    seconds: float,
    cpu: str | None = None,
    *,
    load: bool = False,
    on_progress: Callable[[Progress], None] | None = None,
) -> tuple[Trace, bool]:
    """The trace, and whether it was cut short by an interrupt."""
    placement = place(machine, cpu)
    if placement.core is None:
        raise AbstatError("--cpu: a trace needs one core to be pinned to")
    others = machine.allowed_cpus() - {placement.core}
    if load and not others:
        raise AbstatError("--load needs a second core, and only one is allowed")
    facts, ticks, interrupted = machine_facts(machine, placement), [], False
    with pinned(machine, placement.cpus):
        if machine.chain.problem:
            raise AbstatError(f"the clock is unavailable: {machine.chain.problem}")
        try:
            with contextlib.closing(
                _ticks(machine, placement.core, others, seconds, load)
            ) as source:
                for tick in source:
                    ticks.append(tick)
                    if on_progress and tick.time > RAMP_PHASE:
                        on_progress(Progress(None, tick.time / seconds, seconds - tick.time))
        except KeyboardInterrupt:
            if not ticks:
                raise
            interrupted = True
    return Trace(placement.core, seconds, tuple(ticks), facts), interrupted
