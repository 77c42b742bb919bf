"""Reading what one run of a self-timed program printed or wrote."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Protocol

from abstat.errors import AbstatError
from abstat.formats import source
from abstat.formats.extract import Extractor
from abstat.formats.printed import as_one_run, by_name, read_printed
from abstat.formats.tools import criterion, golang
from abstat.machine.processes import DISCARD, INHERIT, STDERR, Job
from abstat.measure.commands.runner import STDOUT
from abstat.measure.commands.streams import pass_on
from abstat.measure.context import RunContext
from abstat.model.record import Benchmark, Record
from abstat.model.specs import CommandSpec


class ExpectedResults(NamedTuple):
    """The results of one run that is still to be made. Run `job`, and then call `read`."""

    job: Job
    read: Callable[[], Record]  # each of the run's benchmarks has one variant


class ResultSource(Protocol):
    """Where the results of a self-timed program come from."""

    def expect(self, variant: int, job: Job) -> ExpectedResults:
        """Get ready to read the results of a variant's next run."""

    def by_name(self, records: Sequence[Record]) -> list[dict[str, Benchmark]]:
        """Each run's benchmarks, under names that mean the same in all of them."""


class CapturedOutput:
    """What a run prints. Run `job`, and then `read` it."""

    def __init__(self, name: str, job: Job, folder: Path) -> None:
        self._name = name
        self._plain_job = job
        self._files = (folder / "stdout", folder / "stderr")
        self.job = replace(job, stdout=str(self._files[0]), stderr=str(self._files[1]), trim=False)

    def read(self) -> list[source.Source]:
        """The run's stdout and stderr, which also go where they were meant to."""
        stdout, stderr = map(_contents, self._files)
        if self._plain_job.stdout != DISCARD:
            pass_on(stdout, self._plain_job.stdout)
        if self._plain_job.stderr == INHERIT:
            pass_on(stderr, STDERR)
        title = f"the output of {self._name}"
        return [source.printed_source(data, title) for data in (stdout, stderr)]


class WrittenResults:
    """Results in a file, or in a folder that a tool fills."""

    def __init__(self, owner: "UsersResults", name: str, job: Job, results: str) -> None:
        self._owner = owner
        self._name = name
        self._results = results
        self._path = Path(job.directory, results)
        self._earlier = b"" if self._path.is_dir() else _contents(self._path)
        for file in self._files():
            os.utime(file, (0, 0))  # so that a run which does not write it cannot go unnoticed

    def _files(self) -> list[Path]:
        if self._path.is_dir():
            return criterion.latest_samples(self._path)
        return [self._path] if self._path.exists() else []

    def read(self) -> Record:
        """The run's results, without those of earlier runs."""
        written = [file for file in self._files() if file.stat().st_mtime]
        if not written:
            raise AbstatError(f"--results: {self._name} did not write {self._results}")
        if self._path.is_dir():
            latest = criterion.read_latest(self._path, written)
            return as_one_run(latest, self._owner.spec.higher_is_better)
        data = _contents(self._path)
        if self._earlier.endswith(b"\n") and data != self._earlier:  # it may have been appended to
            data = data.removeprefix(self._earlier)
        return self._owner.parse([source.source_of(data, self._results)])


class UsersResults(ResultSource):
    """The ResultSource for --results and --extract."""

    def __init__(self, spec: CommandSpec, context: RunContext) -> None:
        self.spec = spec
        self._extractor = Extractor(spec.extract) if spec.extract else None
        self._folders = [context.new_folder() for _ in spec.variants]
        self._most_cores = len(context.machine.allowed_cpus())

    def parse(self, texts: Sequence[source.Source]) -> Record:
        """One run's results, from the first of these texts that has any."""
        return read_printed(texts, self._extractor, self.spec.higher_is_better)

    def expect(self, variant: int, job: Job) -> ExpectedResults:
        own = self.spec.variants[variant]
        if own.results is None or own.results == STDOUT:
            output = CapturedOutput(own.label, job, self._folders[variant])
            return ExpectedResults(output.job, lambda: self.parse(output.read()))
        return ExpectedResults(job, WrittenResults(self, own.label, job, own.results).read)

    def by_name(self, records: Sequence[Record]) -> list[dict[str, Benchmark]]:
        named = by_name(golang.without_core_count(records, self._most_cores))
        # Commands that each print one benchmark are compared, whatever they call it.
        has_two_names = len({name for run in named for name in run}) > 1
        may_rename = not self.spec.named and not self.spec.pair
        if has_two_names and may_rename and all(len(run) == 1 for run in named):
            return [{"": benchmark} for run in named for benchmark in run.values()]
        return named


def _contents(path: Path) -> bytes:
    try:
        if path.stat().st_size > source.MOST_BYTES:
            raise source.too_large(str(path))
        return path.read_bytes()
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise AbstatError(f"--results: cannot read {path}: {error.strerror}") from None
