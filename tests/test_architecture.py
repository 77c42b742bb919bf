import ast
import graphlib
import re
import subprocess
import sys
from collections import Counter

import pytest
import typer
from support import ABSTAT, ROOT

import abstat
from abstat.cli.app import app
from abstat.model.caveats import CATALOGUE
from abstat.model.specs import CommandSpec, KernelSpec
from abstat.project.suite.definition import SuiteSettings
from abstat.tools.known import TOOLS

PACKAGE = ROOT / "abstat"
COMMANDS = typer.main.get_command(app).commands


def modules():
    for path in PACKAGE.rglob("*.py"):
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if not layer.startswith("__"):
            yield path, layer, list(ast.walk(ast.parse(path.read_text())))


def imported(path, nodes):
    """The parts of each name that a module imports from abstat, however it spells the import."""
    package = ["abstat", *path.relative_to(PACKAGE).parts[:-1]]
    for node in nodes:
        if isinstance(node, ast.Import):
            names = [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            base += node.module.split(".") if node.module else []
            names = [[*base, alias.name] for alias in node.names]
        else:
            continue
        yield from (name[1:] for name in names if name[0] == "abstat" and len(name) > 1)


def rooms_imported(path, nodes):
    return (name[0] for name in imported(path, nodes))


@pytest.mark.parametrize(
    "line",
    [
        "import abstat.cli.app",
        "import os, abstat.cli as c",
        "from abstat import cli",
        "from abstat.cli.app import app",
        "from ..cli import app",
        "def f():\n    from .. import cli",
    ],
)
def test_every_spelling_of_an_import_is_seen(line):
    assert list(rooms_imported(PACKAGE / "model/plan.py", ast.walk(ast.parse(line)))) == ["cli"]


def test_imports_point_down_the_table_on_the_architecture_page():
    page = (ROOT / "docs/architecture.md").read_text()
    table = page.partition("| room |")[2].partition("\n\n")[0]
    rows = [re.findall(r"`(\w+)", row.split("|")[1]) for row in table.splitlines()[2:]]
    depth = {room: index for index, row in enumerate(rows) for room in row}
    depth["__version__"] = len(rows)
    for path, room, nodes in modules():
        for used in rooms_imported(path, nodes):
            assert used == room or depth[used] > depth[room], f"{path} imports {used}"


def test_renderers_compute_nothing():
    for path, room, nodes in modules():
        assert room != "render" or not {"stats", "analysis"} & {*rooms_imported(path, nodes)}, path


def test_only_the_table_and_the_readers_of_files_import_a_tools_folder():
    folders = {path.parent.name for path in PACKAGE.glob("tools/*/__init__.py")}
    assert folders == set(TOOLS)
    importers = set()
    for path, _, nodes in modules():
        for room, folder, *_ in (name for name in imported(path, nodes) if len(name) > 1):
            if room == "tools" and folder in folders and path.parent != PACKAGE / room / folder:
                importers.add(path.relative_to(PACKAGE).as_posix())
    assert {name for name in importers if not name.startswith("formats/")} == {"tools/known.py"}


def test_no_two_modules_import_each_other():
    graph = {}
    for path, _, nodes in modules():
        names = {".".join(name[:end]) for name in imported(path, nodes) for end in (-1, None)}
        graph[".".join(path.relative_to(PACKAGE).with_suffix("").parts)] = names
    graphlib.TopologicalSorter(graph).prepare()  # raises CycleError
    assert "model.record" in graph["formats.saved"]


def test_each_class_has_a_name_of_its_own():
    names = [
        node.name for _, _, nodes in modules() for node in nodes if isinstance(node, ast.ClassDef)
    ]
    assert [name for name, count in Counter(names).items() if count > 1] == []


def test_the_architecture_page_names_files_that_exist():
    page = (ROOT / "docs/architecture.md").read_text()
    paths = re.findall(r"`(\w+/[\w/.]*)`", page)
    assert len(paths) > 20
    assert [p for p in paths if not (PACKAGE / p).exists() and not (ROOT / p).exists()] == []


def test_only_the_command_line_prints():
    for path, layer, nodes in modules():
        assert layer == "cli" or not {"print", "typer"} & {
            n.id for n in nodes if isinstance(n, ast.Name)
        }, path


def test_help_loads_nothing_heavy():
    log = subprocess.run(
        [sys.executable, "-X", "importtime", *ABSTAT[1:], "compare", "--help"],
        capture_output=True,
        text=True,
    )
    assert "--blocks" in log.stdout and not re.search(
        r"\| +(numpy|scipy|matplotlib|tabulate)$", log.stderr, re.M
    )


def test_the_public_surface():
    assert [name for name in abstat.__all__ if getattr(abstat, name)] == [
        "AbstatError",
        "Result",
        "__version__",
        "compare",
        "load",
    ]
    assert (
        subprocess.run([*ABSTAT, "--version"], capture_output=True, text=True).stdout
        == f"abstat {abstat.__version__}\n"
    )


def test_completion():
    variables = {
        "_ABSTAT_COMPLETE": "complete_bash",
        "COMP_WORDS": "abstat compare --blo",
        "COMP_CWORD": "2",
    }
    assert (
        subprocess.run(ABSTAT, env=variables, capture_output=True, text=True).stdout == "--blocks\n"
    )


def test_flags_agree_across_commands():
    meanings = {}
    for name, command in COMMANDS.items():
        assert {"--format", "--export"} <= {flag for p in command.params for flag in p.opts}
        for parameter in command.params:
            for flag in parameter.opts:
                if flag.startswith("--") or (flag.startswith("-") and name != "ministat"):
                    meanings.setdefault(flag, set()).add((parameter.opts[0], parameter.metavar))
    assert not {flag: found for flag, found in meanings.items() if len(found) > 1}


def test_every_caveat_is_documented():
    documented = set(re.findall(r"`([a-z-]+)`", (ROOT / "docs/method.md").read_text()))
    assert len(CATALOGUE) > 20 and {concern.code for concern in CATALOGUE} <= documented


def test_every_suite_key_is_documented():
    documented = set(re.findall(r"`([a-z-]+)`", (ROOT / "docs/gate.md").read_text()))
    keys = CommandSpec.suite_keys() | KernelSpec.suite_keys() | SuiteSettings.suite_keys()
    assert {key.replace("_", "-") for key in keys} - documented == {"benchmarks"}
