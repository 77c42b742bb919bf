"""A program that `cargo bench` built."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from abstat.model.specs import ToolRow
from abstat.tools import toolchains
from abstat.tools.harness import BuiltProject, Command


@dataclass(frozen=True)
class Target:
    """One of a package's targets, built as a benchmark."""

    label: str  # what the names of its rows start with
    program: str
    directory: str  # its package's
    source: str
    added_variables: Mapping[str, str]  # by cargo

    def run(self, arguments: Sequence[str], revision: BuiltProject) -> str:
        """Run it untimed, and return what it printed."""
        argv = [self.program, "--bench", *arguments]
        command = Command(argv, {**self.added_variables, **variables(revision.scratch)})
        return revision.run(command, self.directory)

    def row(self, name: str, selector: str, arguments: Sequence[str]) -> ToolRow:
        """One of its benchmarks."""
        return ToolRow(
            name=toolchains.qualified(self.label, name),
            program=self.program,
            directory=self.directory,
            arguments=("--bench", *arguments),
            variables=self.added_variables,
            selector=selector,
            file=self.source,
        )


def variables(scratch: Path) -> dict[str, str]:
    """The variables that make a program write only in `scratch`."""
    return {
        "CRITERION_HOME": str(criterion_home(scratch)),  # or it would run cargo to find one
        "TMPDIR": str(scratch),
    }


def criterion_home(scratch: Path) -> Path:
    """The folder in which Criterion writes its results."""
    return scratch / "criterion"
