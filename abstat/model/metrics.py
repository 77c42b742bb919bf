"""The table of metrics: all that abstat knows of each figure that it can measure."""

from dataclasses import dataclass
from typing import Literal

from abstat.model.record import Metric, Mode

Prominence = Literal["headline", "line", "verbose"]
"""Where it shows: in a table of its own, in one line, or only under --verbose."""

_COMMANDS: tuple[Mode, ...] = ("commands",)
_SERVERS: tuple[Mode, ...] = ("servers",)
_ALL: tuple[Mode, ...] = ("commands", "kernels")


@dataclass(frozen=True)
class MetricKind:
    """One metric: its names, where it comes from, and how it is shown."""

    title: str
    unit: str
    source: str  # where a command's reading comes from
    modes: tuple[Mode, ...]  # the ways of measuring that give the metric
    prominence: Prominence
    timed: bool = False  # it rises and falls with the machine's speed
    tracked: bool = False  # abstat track keeps it
    leads: int | None = None  # its place among the metrics that are listed first

    def metric(self, source: str | None = None) -> Metric:
        return Metric(self.unit, source=source or self.source)


SERVER_CPU = "server_cpu"
SERVER_RSS = "server_rss"
# A load tester's figures.
THROUGHPUT = "throughput"
LATENCY = "latency"  # the mean time of a request
FAILED_REQUESTS = "failed_requests"  # in percent
REPLY_SIZE = "reply_size"
OF_A_SERVER = {"cpu": SERVER_CPU, "rss": SERVER_RSS, "wall": LATENCY}
"""What a command's metrics mean, when they are asked of servers."""

_COUNTER = "hardware counter"
_USER_COUNTER = "hardware counter, user mode only"

METRICS = {
    "wall": MetricKind("time", "s", "monotonic clock", _ALL, "headline", True, True, leads=0),
    "cpu": MetricKind("CPU time", "s", "wait4", _ALL, "line", True, True, leads=2),
    "cycles": MetricKind("cycles", "cycles", _COUNTER, _ALL, "headline", True, True, leads=1),
    "user": MetricKind("user", "s", "wait4", _COMMANDS, "verbose", timed=True),
    "system": MetricKind("system", "s", "wait4", _COMMANDS, "verbose", timed=True),
    "rss": MetricKind("peak memory", "B", "wait4", _COMMANDS, "line", tracked=True, leads=3),
    "allocation": MetricKind(
        "peak allocation", "B", "tracemalloc, in untimed calls", ("kernels",), "line", tracked=True
    ),
    "page_faults": MetricKind("page faults", "", "wait4", _COMMANDS, "verbose", tracked=True),
    "context_switches": MetricKind(
        "context switches", "", "wait4", _COMMANDS, "verbose", tracked=True
    ),
    "instructions": MetricKind("instructions", "instructions", _COUNTER, _COMMANDS, "line"),
    "cycles_user": MetricKind("cycles_user", "cycles", _USER_COUNTER, _COMMANDS, "line"),
    "instructions_user": MetricKind(
        "instructions_user", "instructions", _USER_COUNTER, _COMMANDS, "line"
    ),
    SERVER_CPU: MetricKind(
        "server CPU", "s", "the CPU clocks of its processes", _SERVERS, "headline"
    ),
    SERVER_RSS: MetricKind(
        "server memory", "B", "the sum of its processes' peaks", _SERVERS, "line"
    ),
}

TIMES = tuple(name for name, kind in METRICS.items() if kind.timed)
SPOILT_BY_TURNS = ("context_switches",)
"""The metrics that the control rounds give, where commands take turns."""
MOVED_BY_CODE = (*TIMES, SERVER_CPU)
"""The metrics that a profile explains, and that the luck of a layout can move."""
LEADING = tuple(
    sorted(
        (name for name, kind in METRICS.items() if kind.leads is not None),
        key=lambda name: METRICS[name].leads or 0,
    )
)


def measurable(mode: Mode) -> list[str]:
    """The metrics that this way of measuring can give."""
    return [name for name, kind in METRICS.items() if mode in kind.modes]


def is_ours(name: str, unit: str) -> bool:
    """False of a user's figure that only shares a name with one of these."""
    return name in METRICS and METRICS[name].unit == unit


def title(name: str, unit: str) -> str:
    """What a report calls a metric."""
    return METRICS[name].title if is_ours(name, unit) else name


def prominence(name: str, unit: str) -> Prominence:
    """How much room a report gives a metric."""
    return METRICS[name].prominence if is_ours(name, unit) else "line"
