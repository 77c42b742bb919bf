"""What abstat asks of a machine. Linux answers in linux.py, and the tests on virtual time."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from abstat.machine.chain import Calibration
from abstat.machine.processes import Accounts, Job, Launcher, Peer, Server


class Core(NamedTuple):
    """A core's place among the others."""

    siblings: frozenset[int] = frozenset()  # its other hyperthreads
    package: int = 0
    speed: int = 0  # higher for the faster cores of a hybrid processor


class CoreTime(NamedTuple):
    """Seconds since boot, in steps of about 10 ms."""

    busy: float
    idle: float
    steal: float


class Sensors(NamedTuple):
    """One reading of a core's sensors; None where the machine has no such sensor."""

    cpufreq: float | None = None  # GHz
    core_temp: float | None = None  # °C
    package_temp: float | None = None


class Machine(Protocol):
    """All that measuring needs from the system, so that tests can simulate it."""

    # Time and the chain.

    @property
    def chain(self) -> Calibration: ...

    def now(self) -> float: ...

    def sleep(self, seconds: float) -> None: ...

    def spin(self, seconds: float) -> float:
        """Run the chain for about this long, and return how many multiplies were done."""

    def probe(self) -> float | None:
        """The frequency in GHz of the core that this thread is on."""

    # Topology.

    def allowed_cpus(self) -> set[int]:
        """Empty where the system cannot pin."""

    def core(self, cpu: int) -> Core: ...

    def pin(self, cpus: Collection[int]) -> None:
        """Move this thread."""

    def can_pin(self, cpu: int) -> bool:
        """True also of a core that is not among the allowed, such as an isolated one."""

    def claim(self, cpu: int) -> Callable[[], None] | None:
        """Mark a core as being measured on. Gives the way to release it; None if it is taken."""

    # Time that goes to others.

    def core_times(self) -> Mapping[int, CoreTime]: ...

    def has_other_work(self) -> bool:
        """Whether any thread but abstat's own may be ready to run at this moment."""

    def throttled(self) -> float:
        """Seconds for which a CPU quota has held abstat and its children back."""

    def interrupts(self) -> float:
        """Spin for a millisecond, and return the share of its CPU time that interrupts took."""

    # Sensors and facts.

    def sensors(self, cpu: int) -> Sensors: ...

    def facts(self, cpu: int) -> dict[str, str]:
        """What bears on timings, as a record gives it. What is not known is left out."""

    def remedies(self, cpu: int) -> dict[str, str]:
        """For each fact that could be changed for the better, the command that does it."""

    def free_memory(self) -> int | None:
        """Bytes that abstat's children could still use."""

    def has_counters(self) -> bool:
        """Whether there are hardware counters, even if they are refused."""

    # Processes.

    def launcher(self, *, for_hooks: bool = False) -> Launcher:
        """Hooks share the terminal, and may leave servers running until it is closed."""

    def start_peer(self, job: Job) -> Peer:
        """Start a program on this thread's cores, with its two pipes' numbers as last arguments."""

    def fork_peers(self, parent: Job, jobs: Sequence[Job]) -> list[Peer]:
        """Start Python's workers as the children of one new interpreter, in this order."""

    def why_no_shared_addresses(self) -> str | None:
        """What keeps abstat from giving two programs the same addresses, if anything does."""

    def free_ports(self, count: int) -> list[int]:
        """So many different ports that nothing uses."""

    def start_server(self, job: Job) -> Server:
        """Start a program on this thread's cores. Both its outputs go to the job's stderr."""

    def accounts(self, pid: int, thread: int) -> Accounts:
        """Open the accounts of a thread of abstat's own, or of a descendant's."""

    def loaded(self, cpus: Collection[int]) -> AbstractContextManager[None]:
        """Keep these other cores busy."""
