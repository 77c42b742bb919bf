"""Printing results, writing exports and choosing the exit code."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from abstat.cli.messages import mention
from abstat.cli.options import Printing
from abstat.cli.signals import uninterrupted
from abstat.errors import AbstatError, explained
from abstat.model.record import Record
from abstat.render.page import Rendering

# The renderers are imported where they are used, since ministat's own text needs none of them.
if TYPE_CHECKING:
    from abstat.model.report import Report

SKIP = 125
_LONGEST_SUMMARY = 1 << 20  # GitHub drops a longer one
_BOLD = "\x1b[1m"
_PLAIN = "\x1b[0m"
_KINDS = {
    ".json": "json",
    ".csv": "csv",
    ".md": "markdown",
    ".txt": "text",
    ".xml": "junit",
    ".html": "html",
    ".svg": "svg",
    ".png": "png",
}
_GATE_CODES = {None: 0, "pass": 0, "fail": 1, "undecided": 3, "skip": SKIP}


def _in_colour() -> bool:
    return (
        sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    )


def _write_atomically(path: Path, data: bytes) -> None:
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        path.write_bytes(data)
        return
    temporary = path.with_name(f".{path.name[:100]}.{os.getpid()}.tmp")
    try:
        with temporary.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            temporary.chmod(path.stat().st_mode)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _export(rendering: Rendering, path: Path, kind: str) -> None:
    from abstat.render.documents import as_bytes

    _write_atomically(path, as_bytes(rendering, kind))


def _as_text(rendering: Rendering, format: str) -> str:
    if format == "text":
        return rendering.text()
    from abstat.render.documents import as_text

    return as_text(rendering, format)


class Destination:
    """Where a command's result goes. Making one checks the exports, before any measuring."""

    def __init__(self, printing: Printing, inputs: Sequence[str] = ()) -> None:
        self.format = printing.get("format") or "text"
        exports = printing.get("export")
        self._exports = [(name, *self._checked(name, inputs)) for name in exports or ()]
        self._has_saved_readings = False

    @staticmethod
    def _checked(name: str, inputs: Sequence[str]) -> tuple[Path, str]:
        path = Path(os.path.realpath(name))
        kind = _KINDS.get(Path(name).suffix.lower())
        if kind is None:
            raise AbstatError(f"--export {name}: the name should end in one of {' '.join(_KINDS)}")
        if kind in ("html", "svg", "png"):
            from abstat.render.images import require_matplotlib

            require_matplotlib(f"--export {name}")
        if any(Path(os.path.realpath(source)) == path for source in inputs):
            raise AbstatError(f"--export {name} would overwrite an input")
        try:
            if path.is_dir():
                raise AbstatError(f"--export {name}: it is a directory")
            if path.exists() and not os.access(path, os.W_OK):
                raise AbstatError(f"--export {name}: it is read-only")
            tempfile.TemporaryFile(dir=path.parent).close()
        except OSError as error:
            raise AbstatError(f"--export {name}: cannot write there: {error.strerror}") from None
        return path, kind

    def checkpoints(self) -> Callable[[Record], None] | None:
        """What keeps the JSON exports up to date during a run, if there are any."""
        from abstat.render.checkpoint import Checkpoints

        files = [
            p for _, p, kind in self._exports if kind == "json" and (p.is_file() or not p.exists())
        ]
        encoder = Checkpoints()

        def save(record: Record) -> None:
            if not record.benchmarks:
                return
            # A full disk is reported by the final export, after the measuring.
            with uninterrupted(), contextlib.suppress(OSError):
                for path in files:
                    _write_atomically(path, encoder.document(record).encode())
                    self._has_saved_readings = True

        return save if files else None

    @contextlib.contextmanager
    def recording_errors(self) -> Iterator[None]:
        """An error that is raised within takes the place of the result."""
        try:
            yield
        except (AbstatError, OSError) as error:
            self._emit_error(Record((), ended="failed", error=explained(error)))
            raise

    def _emit_error(self, record: Record) -> None:
        """Replace every export, since one from an earlier run may say that the gate passed."""
        from abstat.render.documents import rendering_of_error

        rendering = rendering_of_error(record)
        for _, path, kind in self._exports:
            with contextlib.suppress(OSError):  # the first error is the one to report
                if kind in ("svg", "png"):
                    path.unlink()
                elif kind != "json" or not self._has_saved_readings:
                    _export(rendering, path, kind)
        if self.format.endswith("json"):
            sys.stdout.write(_as_text(rendering, self.format))
        _add_to_job_summary(rendering)

    def emit(self, rendering: Rendering, *, highlight: bool = True) -> None:
        """Exports go first, and one that fails stops nothing else: readings are costly."""
        failures = []
        for name, path, kind in sorted(self._exports, key=lambda export: export[2] != "json"):
            # Only the record cannot be made again, so Ctrl-C waits for that alone.
            with uninterrupted() if kind == "json" else contextlib.nullcontext():
                try:
                    _export(rendering, path, kind)
                except (OSError, AbstatError) as error:
                    failures.append(f"--export {name}: {getattr(error, 'strerror', error)}")
        text = _as_text(rendering, self.format)
        if highlight and self.format == "text" and _in_colour():
            body, gap, answer = text.rstrip("\n").rpartition("\n\n")
            text = f"{body}{gap}{_BOLD}{answer}{_PLAIN}\n"
        try:
            sys.stdout.write(text)
            sys.stdout.flush()
        except BrokenPipeError:  # `| head` has seen enough, and the exit code still stands
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if failures:
            raise AbstatError("; ".join(failures))

    def finish(self, report: "Report", *, verbose: bool = False, live: bool = True) -> None:
        """Show a report, and exit as its run and its gate say."""
        from abstat.render.documents import rendering_of

        record = report.record
        rendering = rendering_of(report, verbose=verbose)
        if record.benchmarks or record.ended == "complete":
            self.emit(rendering)
            if report.gate:
                _add_to_job_summary(rendering)
        elif live and record.error:
            self._emit_error(record)
        if report.idle_accepts:
            patterns = ", ".join(map(repr, report.idle_accepts))
            why = "no benchmark here has that name"
            mention(f"warning: accepting {patterns} has no effect, since {why}")
        if live and record.ended == "interrupted":
            raise KeyboardInterrupt
        gated = record.plan.margin is not None
        if record.error and (live or gated):
            raise AbstatError(record.error)
        if gated and report.gate is None and record.ended != "complete":
            raise AbstatError("the run was interrupted before anything could be judged")
        raise typer.Exit(_exit_code(report))


def _exit_code(report: "Report") -> int:
    """The gate's, or the one that --undecided puts in its place."""
    chosen = report.record.plan.undecided
    if report.outlook is None or chosen is None:
        return _GATE_CODES[report.gate]
    if chosen == "warn":
        return _GATE_CODES["pass" if report.outlook.noise_alone else "undecided"]
    return _GATE_CODES[chosen]


def _add_to_job_summary(rendering: Rendering) -> None:
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        from abstat.render.markdown import markdown_within

        try:
            with open(path, "ab") as summary:
                text = markdown_within(rendering.page(), _LONGEST_SUMMARY - summary.tell() - 1)
                summary.write(text.encode(errors="backslashreplace") + b"\n")
        except OSError as error:
            mention(f"cannot write the job summary: {error.strerror}")
