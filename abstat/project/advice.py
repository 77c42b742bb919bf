"""What a check adds to an error, to lead to a set-up that works."""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from abstat.errors import AbstatError
from abstat.measure.failures import noexec_hint
from abstat.model.report import Report
from abstat.project.building.environments.attempts import not_installed_caveats
from abstat.project.building.sides import Sides
from abstat.project.project import Project

_WORD = re.compile(r"[\w./+@-]+")
_LACKS_CODE = re.compile(r"--build|build of|No module named|undefined|No such file|not find")
_SOURCE = re.compile(r"\.(c|cc|cpp|h|hpp|go|rs|py|pyx|js|ts)$")
_MADE_BY_BUILDS = re.compile(r"(^|/)(build|target|dist|bin|\.?venv|node_modules|__pycache__)/$")
_MOST_CARRIED = 5  # names in the advice
_INSTALL_HINT = (
    'Name what the suite needs in its install key, as in install = [".[test]", "scipy"].'
)
_DISCOVERED = (
    "abstat found this suite by itself. `abstat init` writes it to abstat.toml, where you can "
    "change what is built, installed and run."
)


@dataclass
class Advice:
    """Sentences that are gathered as a check goes, and shown only if it ends in an error."""

    lines: list[str] = field(default_factory=list)

    def add_for(self, sides: Sides, project: Project) -> None:
        """Name what was not installed, and the files that only the working tree has."""
        self.lines += [note.text for note in not_installed_caveats(sides.builds)]
        baseline = sides.builds[0]
        texts = [spec.variants[0].text for spec in sides.specs if len(spec.variants) > 1]
        words = _WORD.findall(" ".join(texts))
        missing = []
        for name in dict.fromkeys(map(os.path.normpath, words)):
            if os.path.exists(project.folder / name) and not (baseline.folder / name).exists():
                missing.append(name)
        if missing:
            self.lines.append(
                f"{baseline.name} lacks {', '.join(missing)}. To give it the working tree's, put "
                f"carry = {json.dumps(missing, ensure_ascii=False)} at the top of abstat.toml."
            )

    def after(self, error: str) -> str:
        """An error's message, and then the advice."""
        hints = [_INSTALL_HINT] if "No module named" in error else []  # as Python printed it
        return "\n".join([error, *hints, *self.lines])

    def added_to(self, report: Report) -> Report:
        """The report, with this advice after its error if it has one."""
        if not report.record.error:
            return report
        # Builds lie in the temporary folder, so a run fails where that forbids running programs.
        error = self.after(report.record.error + noexec_hint())
        return replace(report, record=replace(report.record, error=error))


def _ignored_code(project: Project, error: str) -> list[str]:
    """Advice on sources that git ignores, and on ignored folders that the error names."""
    listed = project.repository.try_run(
        "-C", str(project.folder), "ls-files", "-oiz", "--exclude-standard", "--directory"
    )
    words = set(re.findall(r"\w+", error))
    ignored = []
    for name in filter(None, (listed or "").split("\0")):
        is_named = name.endswith("/") and os.path.basename(name[:-1]) in words
        if _SOURCE.search(name) or (is_named and not _MADE_BY_BUILDS.search(name)):
            ignored.append(name.rstrip("/"))
    if not ignored:
        return []
    carry = json.dumps(ignored[:_MOST_CARRIED], ensure_ascii=False)
    return [
        "git ignores some code, which the revisions therefore lack. Generate it in the suite's "
        f"build, or put carry = {carry} at the top of abstat.toml."
    ]


@contextlib.contextmanager
def advising(project: Project) -> Iterator[Advice]:
    """Adds the advice to an error that is raised within."""
    advice = Advice([_DISCOVERED] if project.discovery else [])
    try:
        yield advice
    except AbstatError as error:
        if not project.suite.settings.carry and _LACKS_CODE.search(str(error)):
            advice.lines += _ignored_code(project, str(error))
        error.args = (advice.after(str(error)),)
        raise
