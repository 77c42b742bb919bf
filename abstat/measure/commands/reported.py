"""The executor for programs that measure themselves: it records what they print."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from abstat.analysis.samples import sample_of, series_of
from abstat.errors import AbstatError
from abstat.machine.launcher import Job
from abstat.measure.commands.runner import Command, CommandExecutor, CommandOptions
from abstat.measure.executor import Observation, Round
from abstat.measure.workbench import Workbench
from abstat.model.record import Benchmark, Block, Caveat, Record, Variant

STDOUT = "-"
Reader = Callable[[Sequence[bytes], str, bool], Record]
"""Given the outputs of one run and a name for it, its benchmarks, each with one variant."""

_MOST_BYTES = 256 << 20
_SIGNALS = ("span", "lost", "steal", "throttled", "crowded", "orphans", "ghz")


def _contents(path: Path) -> bytes:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise AbstatError(f"{path}: one run's output is over the limit of 256 MiB")
        return path.read_bytes()
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise AbstatError(f"--results: cannot read {path}: {error.strerror}") from None


class ResultsExecutor(CommandExecutor):
    def __init__(
        self,
        name: str,
        commands: Sequence[Command],
        options: CommandOptions,
        bench: Workbench,
        *,
        sources: Sequence[str],
        reader: Reader,
        prefix: str = "",
    ) -> None:
        warmup = 1 if options.warmup is None else options.warmup
        super().__init__(name, commands, replace(options, runs_per_block=1, warmup=warmup), bench)
        self._sources, self._reader, self._prefix = sources, reader, prefix
        self._found: dict[str, Benchmark] = {}

    def job(self, variant: int, round: Round | None = None) -> Job:
        folder = self.folders[variant]
        job = super().job(variant, round)
        return replace(job, stdout=str(folder / "stdout"), stderr=str(folder / "stderr"))

    def _run_and_read(self, variant: int, round: Round) -> tuple[Block, Record]:
        job, source = self.job(variant, round), self._sources[variant]
        name = self.commands[variant].name
        if source == STDOUT:
            (process,) = self.run_blocks({variant: job})
            outputs = [_contents(Path(stream)) for stream in (job.stdout, job.stderr)]
            return process.block, self._reader(outputs, f"the output of {name}", False)
        path = Path(job.directory, source)
        earlier = _contents(path)
        if path.exists():
            os.utime(path, (0, 0))  # so that a run which does not write it cannot go unnoticed
        (process,) = self.run_blocks({variant: job})
        if not path.exists() or path.stat().st_mtime == 0:
            raise AbstatError(f"--results: {name} did not write {source}")
        now = _contents(path)
        appended = len(now) > len(earlier) and earlier.endswith(b"\n") and now.startswith(earlier)
        return process.block, self._reader([now[len(earlier) :] if appended else now], source, True)

    def run_round(self, round: Round) -> list[Observation]:
        self.pin(self.cpus)
        observations = []
        for variant in round.order:
            process, record = self._run_and_read(variant, round)
            signals = {name: process.signals[name] for name in _SIGNALS if name in process.signals}
            for note in record.notes:
                note = replace(note, benchmark=None, variant=None)
                if note not in self.notes:
                    self.notes.append(note)
            for found in record.benchmarks:
                name = self._prefix + found.name if found.name else self.name
                known = self._found.get(name, found)
                self._found[name] = replace(found, metrics={**known.metrics, **found.metrics})
                (own,) = found.variants
                readings = {
                    metric: (sample.mean,)
                    for metric in found.metrics
                    if (sample := sample_of(own, series_of(own.kept, metric), metric))
                }
                block = Block(readings, start=process.start, signals=signals)
                observations.append(Observation(name, variant, block))
        return observations

    def describe(self) -> tuple[list[Benchmark], list[Caveat]]:
        variants = tuple(Variant(command.name, command=command.text) for command in self.commands)
        return [
            Benchmark(name, variants, found.metrics, mode="results", cpus=self.cpus)
            for name, found in self._found.items()
        ], self.notes
