"""Running the chain from idle, and noting what the core's frequency does."""

import contextlib
import itertools
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

from pydantic import Field

from abstat.doctor.trace import CYCLES_PER_TURN, RAMP_PHASE, Tick, Trace, phase_edges
from abstat.errors import AbstatError
from abstat.machine.cores import Placement, facts_at, pinned, place
from abstat.machine.protocol import Machine
from abstat.measure.progress import Progress
from abstat.model.specs import Spec
from abstat.model.values import Duration
from abstat.session import Session

_IDLE = 0.5
_RAMP_SAMPLE = 0.005
_SAMPLE = 0.1


class ClockSpec(Spec):
    """How long to trace a core, and whether to load the other cores in every other phase."""

    seconds: Annotated[Duration, Field(ge=1, le=86400)]
    load: bool = False


def _ticks(
    machine: Machine, core: int, others: set[int], seconds: float, load: bool
) -> Generator[Tick, None, None]:
    # A sensor is read from another core, since reading it can take this one for milliseconds.
    with ThreadPoolExecutor(1, initializer=machine.pin, initargs=(others,)) as reader:
        reader.submit(machine.sensors, core).result()
        machine.sleep(_IDLE)
        began = machine.now()
        for number, (_, end) in enumerate(itertools.pairwise(phase_edges(seconds))):
            loaded = load and number > 0 and number % 2 == 0
            with machine.loaded(others) if loaded else contextlib.nullcontext():
                while (start := round(machine.now() - began, 9)) < end:
                    length = _RAMP_SAMPLE if start < RAMP_PHASE else _SAMPLE
                    reading = reader.submit(machine.sensors, core)
                    cycles = machine.spin(length) * machine.chain.latency
                    microseconds = 1e6 * (machine.now() - began - start)
                    ghz = machine.probe()
                    sensors = reading.result()
                    yield Tick(
                        start,
                        cycles / CYCLES_PER_TURN / microseconds,
                        ghz and 1e3 * ghz,
                        sensors.cpufreq and 1e3 * sensors.cpufreq,
                        sensors.core_temp,
                        sensors.package_temp,
                        loaded,
                    )


def record_trace(spec: ClockSpec, session: Session) -> tuple[Trace, bool]:
    """The trace, and whether it was cut short by an interrupt."""
    with contextlib.ExitStack() as claims:
        placement = place(session.machine, session.settings.cpu, claims, session.pacing.load_watch)
        return _trace_at(placement, spec, session)


def _trace_at(placement: Placement, spec: ClockSpec, session: Session) -> tuple[Trace, bool]:
    machine = session.machine
    seconds = spec.seconds
    load = spec.load
    if placement.core is None:
        raise AbstatError("--cpu: a trace needs one core to be pinned to")
    others = machine.allowed_cpus() - {placement.core}
    if load and not others:
        raise AbstatError("--load needs a second core, and only one is allowed")
    facts = facts_at(machine, placement)
    ticks = []
    interrupted = False
    with pinned(machine, placement.cpus):
        if machine.chain.problem:
            raise AbstatError(f"the clock is unavailable: {machine.chain.problem}")
        try:
            with contextlib.closing(
                _ticks(machine, placement.core, others, seconds, load)
            ) as source:
                for tick in source:
                    ticks.append(tick)
                    if tick.time > RAMP_PHASE and session.on_progress:
                        session.on_progress(
                            Progress(None, tick.time / seconds, seconds - tick.time)
                        )
        except KeyboardInterrupt:
            if not ticks:
                raise
            interrupted = True
    return Trace(placement.core, seconds, tuple(ticks), facts), interrupted
