"""Which benchmarks the user allows to be slower, gone or unmeasured."""

import re

from abstat.model.record import Record, is_named_by

_GO = "go test"  # the source of its metrics
_GO_CORES = re.compile(r"-\d+$")


class Acceptance:
    """Matches the patterns that a record's plan accepts with its benchmarks."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._patterns = record.plan.accepted
        in_go = set()
        for benchmark in record.benchmarks:
            if any(metric.source.startswith(_GO) for metric in benchmark.metrics.values()):
                in_go.add(benchmark.name)
        # Go adds its number of cores to every name, or to none.
        self._with_cores = in_go if all(map(_GO_CORES.search, in_go)) else set()

    def pattern_for(self, name: str) -> str | None:
        """The first pattern that accepts this benchmark."""
        return next((pattern for pattern in self._patterns if self._names(pattern, name)), None)

    def idle_patterns(self) -> tuple[str, ...]:
        """Those that name no benchmark. A shard cannot tell, since it has only some."""
        record = self._record
        if record.plan.shard or record.ended != "complete":
            return ()
        names = [benchmark.name for benchmark in record.benchmarks]
        names += [note.benchmark for note in record.notes if note.benchmark]
        idle = []
        for pattern in dict.fromkeys(self._patterns):
            if not any(self._names(pattern, name) for name in names):
                idle.append(pattern)
        return tuple(idle)

    def _names(self, pattern: str, name: str) -> bool:
        """A row may be named without its suite, and one of Go's without its number of cores."""
        spellings = [name]
        if name in self._with_cores:
            spellings.append(_GO_CORES.sub("", name))
        spellings += [spelling.partition("/")[2] for spelling in spellings]
        return any(spelling and is_named_by(pattern, spelling) for spelling in spellings)
