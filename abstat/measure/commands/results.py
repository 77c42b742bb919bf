"""Reading what one run of a self-timed program printed or wrote."""

import os
from dataclasses import replace
from pathlib import Path

from abstat.errors import AbstatError
from abstat.formats import source
from abstat.formats.printed import as_one_run, read_printed
from abstat.formats.tools import criterion
from abstat.machine.processes import DISCARD, INHERIT, STDERR, Job
from abstat.measure.commands.streams import pass_on
from abstat.model.record import Record
from abstat.model.specs import CommandSpec

_STDOUT = "-"


class PrintedResults:
    """Results on stdout or stderr. Run `job`, and then `read` them."""

    def __init__(self, spec: CommandSpec, name: str, job: Job, folder: Path) -> None:
        self._spec = spec
        self._name = name
        self._plain_job = job
        self._files = (folder / "stdout", folder / "stderr")
        self.job = replace(job, stdout=str(self._files[0]), stderr=str(self._files[1]), trim=False)

    def read(self) -> Record:
        """The run's results. What it printed also goes where it was meant to."""
        stdout, stderr = map(_contents, self._files)
        if self._plain_job.stdout != DISCARD:
            pass_on(stdout, self._plain_job.stdout)
        if self._plain_job.stderr == INHERIT:
            pass_on(stderr, STDERR)
        title = f"the output of {self._name}"
        streams = [source.printed_source(data, title) for data in (stdout, stderr)]
        return read_printed(streams, self._spec.extract, self._spec.higher_is_better)


class WrittenResults:
    """Results in a file, or in Criterion's folder. Run `job`, and then `read` them."""

    def __init__(self, spec: CommandSpec, name: str, job: Job, results: str) -> None:
        self.job = job
        self._spec = spec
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
        higher_is_better = self._spec.higher_is_better
        if self._path.is_dir():
            return as_one_run(criterion.read_latest(self._path, written), higher_is_better)
        data = _contents(self._path)
        if self._earlier.endswith(b"\n") and data != self._earlier:  # it may have been appended to
            data = data.removeprefix(self._earlier)
        text = source.source_of(data, self._results)
        return read_printed([text], self._spec.extract, higher_is_better)


def expect_results(
    spec: CommandSpec, index: int, job: Job, folder: Path
) -> PrintedResults | WrittenResults:
    """Get ready to read the results of a variant's next run. `folder` is its own scratch."""
    variant = spec.variants[index]
    if variant.results is None or variant.results == _STDOUT:
        return PrintedResults(spec, variant.label, job, folder)
    return WrittenResults(spec, variant.label, job, variant.results)


def _contents(path: Path) -> bytes:
    try:
        if path.stat().st_size > source.MOST_BYTES:
            raise source.too_large(str(path))
        return path.read_bytes()
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise AbstatError(f"--results: cannot read {path}: {error.strerror}") from None
