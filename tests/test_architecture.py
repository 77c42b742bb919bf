import ast
import re
import subprocess
import sys

import typer
from support import ABSTAT, ROOT

import abstat
from abstat.cli.app import app

PACKAGE = ROOT / "abstat"
COMMANDS = typer.main.get_command(app).commands


def modules():
    for path in PACKAGE.rglob("*.py"):
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if not layer.startswith("__"):
            yield path, layer, list(ast.walk(ast.parse(path.read_text())))


def test_imports_point_down_the_table_on_the_architecture_page():
    table = (
        (ROOT / "docs/architecture.md").read_text().partition("| layer |")[2].partition("\n\n")[0]
    )
    rows = [re.findall(r"`(\w+)`", row.split("|")[1]) for row in table.splitlines()[2:]]
    depth = {layer: index for index, row in enumerate(rows) for layer in row}
    for path, layer, nodes in modules():
        for node in nodes:
            if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "abstat":
                for used in node.module.split(".")[1:2] or [name.name for name in node.names]:
                    assert used == layer or depth[used] > depth[layer], f"{path} imports {used}"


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
    source = "".join(path.read_text() for path, _, _ in modules())
    codes = set(
        re.findall(r'(?:Caveat\(|note\(|_about\(benchmark, variant,)\s*"([a-z-]+)"', source)
    )
    documented = set(re.findall(r"`([a-z-]+)`", (ROOT / "docs/method.md").read_text()))
    assert len(codes) > 20 and codes - documented == {"mention"}
