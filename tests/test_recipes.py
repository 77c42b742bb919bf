"""The edits in docs/recipes.md are made to a copy of the package, and its commands are run there."""

import contextlib
import doctest
import re
import shutil
import subprocess
import sys

import pytest
from support import FIXTURES, ROOT, commit, git, write

PAGE = (ROOT / "docs/recipes.md").read_text()
# One process runs every command, since the imports take longer than the commands do.
RUN_COMMANDS = r"""
import shlex, sys
from abstat.cli.main import run
for command in sys.argv[1:]:
    run(shlex.split(command)[1:])
    print(end="\0", flush=True)
"""


def sections(text, marker):
    """The rest of each line that starts with the marker, and the text up to the next such line."""
    parts = re.split(rf"^{re.escape(marker)} (.*)\n", text, flags=re.M)
    return list(zip(parts[1::2], parts[2::2], strict=True))


def fenced(text, language):
    """All the blocks in this language, joined."""
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S))


def examples_in(text):
    """Each command, and the output that is shown for it."""
    return sections(fenced(text, "shellsession"), "$")


def side_of(hunk, *, without):
    """A hunk's text before or after the edit, without the lines that have the other side's sign."""
    lines = [line for line in hunk.splitlines() if not line.startswith(without)]
    return "".join(f"{line[1:]}\n" for line in lines)


def apply_hunk(path, hunk):
    """Edit the one place that the hunk fits. A hunk that only adds lines creates the file."""
    before = side_of(hunk, without="+")
    after = side_of(hunk, without="-")
    if not before:
        assert not path.exists(), f"a recipe creates {path}, which exists"
        write(path, after)
        return
    text = path.read_text()
    assert text.count(f"\n{before}") == 1, f"a recipe needs this, once, in {path}:\n{before}"
    path.write_text(text.replace(f"\n{before}", f"\n{after}"))


RECIPES = {title: text for title, text in sections(PAGE, "##") if fenced(text, "diff")}


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    """What each of the page's commands prints, once all of its edits are made."""
    clone = tmp_path_factory.mktemp("clone")
    shutil.copytree(ROOT / "abstat", clone / "abstat", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(FIXTURES, clone / "fixtures")
    for name, hunks in sections(fenced(PAGE, "diff"), "+++"):
        for hunk in hunks.split("@@\n"):
            apply_hunk(clone / name, hunk)
    with contextlib.chdir(clone):
        git("init")
        commit()
    commands = [command for command, _ in examples_in(PAGE)]
    # Under -c, Python imports from the working directory first, and so finds the copy.
    done = subprocess.run(
        [sys.executable, "-E", "-c", RUN_COMMANDS, *commands],
        cwd=clone,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    return dict(zip(commands, done.stdout.split("\0")[:-1], strict=True))


def test_each_recipe_prints_what_the_page_shows(printed):
    assert len(RECIPES) >= 6
    for title, text in RECIPES.items():
        examples = examples_in(text)
        assert examples, f"{title} has no command"
        for command, shown in examples:
            output = printed[command]
            matches = doctest.OutputChecker().check_output(shown, output, doctest.ELLIPSIS)
            assert matches, f"{title}: {command} printed:\n{output}"
