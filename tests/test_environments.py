"""Python projects under abstat check, with the real uv and no network."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
from simulated import SimulatedMachine
from support import HURRIED, commit, git, write

from abstat.git.files import Files
from abstat.git.repository import Repository
from abstat.project.building.environments.declared import needed_by_benchmarks
from abstat.project.building.environments.interpreters import PythonRequirement, interpreter_for
from abstat.project.building.environments.need import needs_environment
from abstat.project.suite.definition import suite_of
from abstat.tools.known import TOOLS

BACKEND = """
import pathlib, zipfile
def build_wheel(folder, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(f"{folder}/lib-1-py3-none-any.whl", "w") as wheel:
        files = {
            "lib/__init__.py": pathlib.Path("lib/__init__.py").read_text(),
            "lib/_built.py": pathlib.Path("accelerator").read_text(),
            "lib-1.dist-info/METADATA": "Metadata-Version: 2.1\\nName: lib\\nVersion: 1\\n",
            "lib-1.dist-info/WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n",
        }
        files["lib-1.dist-info/RECORD"] = "".join(f"{name},,\\n" for name in files)
        for name, text in files.items():
            wheel.writestr(name, text)
    return "lib-1-py3-none-any.whl"
"""
PYPROJECT = """
[project]
name = "lib"
version = "1"
requires-python = ">=3.8"
dependencies = ["helper"]
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""
PACKAGE = """
try:
    from lib._built import COST
except ImportError:
    COST = 7
"""
PRINTING = """
[benchmarks.cost]
run = "python -c 'import lib, helper; print(lib.COST * helper.COST)'"
extract = { cost = '(\\d+)' }
slice = false
"""


def wheel(folder, name, version, files):
    about = f"{name}-{version}.dist-info"
    files[f"{about}/METADATA"] = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    files[f"{about}/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n"
    files[f"{about}/RECORD"] = "".join(f"{path},,\n" for path in files)
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)


def lock(version):
    subprocess.run(
        ["uv", "lock", "-q", "--python", sys.executable, "-P", f"helper=={version}"], check=True
    )


@pytest.fixture
def package(repository, scratch, monkeypatch, tmp_path_factory):
    (wheels := scratch / "wheels").mkdir()
    for version in (1, 4):
        wheel(wheels, "helper", version, {"helper.py": f"COST = {version}"})
    for seeded in ("pip", "setuptools", "wheel"):
        wheel(wheels, seeded, 99, {})
    wheel(wheels, "pytest", 99, {"lent.pth": sysconfig.get_path("purelib")})
    write(scratch / "uv.toml", f"no-index = true\nfind-links = ['{wheels}']")
    monkeypatch.setenv("UV_CONFIG_FILE", str(scratch / "uv.toml"))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "uv-cache"))
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    write("backend.py", BACKEND)
    write("pyproject.toml", PYPROJECT)
    write("lib/__init__.py", PACKAGE)
    write("accelerator", "COST = 1")
    write("abstat.toml", PRINTING)
    lock(1)
    commit()


def test_the_installed_package_is_measured_and_its_interpreter_named(as_json, package):
    for cost in (10, 20):
        write("accelerator", f"COST = {cost}")
        outcome = as_json("check", "HEAD", "--blocks", 2, "--builds", "../builds")
        assert outcome.code == 1 and outcome.comparison("cost")["change"] == cost - 1
    assert outcome.json["benchmarks"][0]["variants"][0]["interpreter"].startswith("CPython 3.")


def test_each_revision_has_its_own_lock(as_json, package):
    lock(4)
    outcome = as_json("check", "HEAD", "--blocks", 2)
    assert outcome.code == 1 and outcome.comparison("cost")["change"] == 3


@pytest.mark.parametrize("key", ['build = "uv sync --frozen"', 'install = ["-e", "."]'])
def test_the_lock_is_honoured_however_the_project_is_installed(as_json, package, key):
    write("backend.py", f"{BACKEND}build_editable = build_wheel\n")
    write("abstat.toml", f"{key}\n{PRINTING}")
    commit()
    lock(4)
    outcome = as_json("check", "HEAD", "--blocks", 2)
    assert outcome.code == 1 and outcome.comparison("cost")["change"] == 3


def test_a_changed_pin_is_honoured_or_blocks_a_pass(as_json, package):
    os.remove("uv.lock")
    write("requirements.txt", "helper==1  # old\n")
    commit()
    write("requirements.txt", "helper==4\n")
    assert as_json("check", "HEAD", "--blocks", 2).comparison("cost")["change"] == 3

    write("requirements.txt", "helper==1  # old\n")
    write("abstat.toml", f'install = ["."]\n{PRINTING}')
    commit()
    write("requirements.txt", "helper==1  # old\nlinter==2\n")
    write("docs/requirements.txt", "helper==4\n")
    assert as_json("check", "HEAD", "--blocks", 2).code == 0
    write("requirements.txt", "helper==4\n")
    outcome = as_json("check", "HEAD", "--blocks", 2)
    assert outcome.code == 3 and "lock-ignored" in outcome.caveats
    write("abstat.toml", f'install = [".", "-r", "requirements.txt"]\n{PRINTING}')
    assert as_json("check", "HEAD", "--blocks", 2).comparison("cost")["change"] == 3


def test_a_kept_baseline_does_not_keep_older_dependencies(as_json, package, scratch):
    os.remove("uv.lock")
    commit()
    as_json("check", "HEAD", "--blocks", 2, "--builds", "../builds")
    wheel(scratch / "wheels", "helper", 9, {"helper.py": "COST = 9"})
    write("README", "")
    outcome = as_json("check", "HEAD", "--blocks", 2, "--builds", "../builds")
    assert outcome.comparison("cost", baseline_mean=9, candidate_mean=9)


def test_an_interpreter_that_is_fetched_for_the_build_is_not_its_product(
    as_json, package, scratch, monkeypatch
):
    fetched = scratch / "fetched.py"
    uv = f'#!/bin/sh\n[ -e {fetched} ] || touch {fetched}\nexec {shutil.which("uv")} "$@"'
    write(scratch / "bin/uv", uv, executable=True)
    monkeypatch.setenv("PATH", str(scratch / "bin"), prepend=os.pathsep)
    write("abstat.toml", PRINTING.replace("python -c", f"python {fetched}; python -c"))
    assert as_json("check", "HEAD", "--blocks", 2).code == 0


def test_the_interpreter_behind_a_shim_is_used(scratch, monkeypatch):
    for version in ("3.96", "3.97"):
        real = scratch / version / "python"
        answers = f'case "$2" in *executable*) echo {real};; *) echo CPython {version}.1;; esac'
        write(real, f"#!/bin/sh\n{answers}", executable=True)
    shim = f'#!/bin/sh\nexec {scratch}/${{PYENV_VERSION:-3.97}}/python "$@"'
    write("shims/python3", shim, executable=True)
    monkeypatch.setenv("PATH", str(scratch / "shims"))
    for text, version in (("3.96", "3.96"), ("3.97", "3.97"), (">=3.90", "3.97")):
        found = interpreter_for(PythonRequirement(text, ""), scratch)
        assert found == str(scratch / version / "python")


def test_a_change_to_a_lock_that_is_not_honoured_cannot_pass(as_json, package):
    write("poetry.lock", "changed")
    outcome = as_json("check", "HEAD", "--blocks", 2)
    assert outcome.code == 3 and "lock-ignored" in outcome.caveats


@pytest.mark.parametrize("uv", [True, False])
@pytest.mark.parametrize(
    ("file", "text"),
    [
        (".python-version", "3.99"),
        ("pyproject.toml", PYPROJECT.replace("3.8", "3.99")),
        ("abstat.toml", f'python = "3.99"\n{PRINTING}'),
    ],
)
def test_an_interpreter_that_is_wanted_and_missing_is_an_error(
    abstat, package, monkeypatch, uv, file, text
):
    write(file, text)
    commit()
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    # Asking each of a version manager's shims for its version takes seconds.
    monkeypatch.setenv("PATH", os.pathsep.join([os.path.dirname(sys.executable), os.defpath]))
    if not uv:
        monkeypatch.setattr("shutil.which", lambda name: None)
    assert abstat("check", "HEAD").refused("3.99")


def test_the_interpreter_is_found_on_the_path(scratch, monkeypatch):
    write("bin/python3.98", "#!/bin/sh\nexit 1", executable=True)
    write("bin/python3.97", "#!/bin/sh\necho CPython 3.97.2", executable=True)
    monkeypatch.setenv("PATH", str(scratch / "bin"))
    for text in ("3.97", ">=3.90", "python3.97", "bin/python3.97"):
        found = interpreter_for(PythonRequirement(text, ""), scratch)
        assert found == str(scratch / "bin/python3.97")


@pytest.mark.parametrize(
    ("benchmark", "needed"),
    [
        ({"run": "target/release/tool input"}, False),
        ({"kernel": "sum.c:f"}, False),
        ({"kernel": "bench.js:f"}, False),
        ({"run": "tool input"}, True),
        ({"run": "./script"}, True),
        ({"kernel": "lib:f"}, True),
        ({"asv": "benchmarks"}, True),
    ],
)
def test_only_what_may_use_python_gets_an_environment(benchmark, needed):
    write("pyproject.toml", PYPROJECT)
    write("script", "#!/bin/sh")
    suite = suite_of({"benchmarks": {"a": benchmark}})
    assert needs_environment(suite, [suite.definitions["a"].spec], Path.cwd()) == needed


def test_rows_are_filtered_sharded_and_judged_one_by_one(abstat, as_json, package):
    tracks = (f"def track_{name}(): return lib.COST\ntrack_{name}.unit = 's'\n" for name in "abcd")
    write("bench/all.py", "import lib\n" + "".join(tracks))
    write("abstat.toml", '[benchmarks.s]\nasv = "bench"\nmargins = { "all.track_a" = "500%" }')
    commit()
    write("accelerator", "COST = 2")
    flags = "--blocks", 2, "--builds", "../builds", "--filter", "_[abc]", "--accept", "all.track_b"
    for shard in (1, 2):
        abstat(
            "check",
            "HEAD",
            *flags,
            "--shard",
            f"{shard}/2",
            "--export",
            f"../{shard}.json",
            pacing=HURRIED,
        )
    merged = as_json("report", "--merge", "../1.json", "../2.json").json["comparisons"]
    outcomes = sorted((c["benchmark"][-1], c["gate"], c["accepted"]) for c in merged)
    assert outcomes == [("a", "pass", False), ("b", "pass", True), ("c", "fail", False)]


def test_tests_inside_a_flat_package_import_what_was_built(as_json, package):
    write("lib/speed/__init__.py", "")
    test = "import lib\ndef test_f(benchmark):\n    assert benchmark(lambda: lib.COST) == 1\n"
    write("lib/speed/test_it.py", test)
    write("abstat.toml", '[benchmarks.unit]\npytest = "lib/speed"')
    commit()
    write("lib/speed/test_it.py", test.replace("== 1", "> 0"))
    outcome = as_json("check", "HEAD", "--blocks", 2, pacing=HURRIED)
    assert (
        outcome.comparison(benchmark="unit/test_f")["n"] == 2
        and outcome.json["ended"] == "complete"
    )
    assert "same-benchmarks" in outcome.caveats


def test_a_history_by_commit(on, repository):
    write("abstat.toml", 'build = "cp cost built"\n[benchmarks.run]\nrun = "./a"')
    write("a", "", executable=True)
    commits = []
    for number in range(13):
        write("cost", "0.011" if number >= 7 else "0.010")
        if number == 3:
            os.remove("cost")
        commits.append(commit())
    machine = SimulatedMachine(lambda job: float(Path(job.directory, "built").read_text()))
    machine.noise = lambda time: machine.rng.normal(1, 0.01)
    abstat, flags = on(machine), ("--to", "../perf.jsonl", "--blocks", 8, "--format", "json")
    abstat("track", "--commits", f"{commits[5]}..{commits[9]}", *flags)
    outcome = abstat("track", "--commits", f"{commits[0]}..", *flags, "--export", "../perf.html")
    assert outcome.code == 0 and f"skipped {commits[3][:10]}" in outcome.err
    (trend,) = outcome.json["benchmarks"]
    (step,) = trend["steps"]
    assert trend["n"] == 11 and (step["previous_commit"], step["commit"]) == tuple(commits[6:8])
    assert step["low"] < 0.1 < step["high"]
    assert commits[7][:10] in Path("../perf.html").read_text()
    assert Path("../perf.jsonl").read_text().count(f'"reference":"{commits[5]}"') == 11
    assert abstat("track", "--commits", git("rev-parse", "HEAD"), *flags).refused("range")


def test_a_package_added_to_install_builds_nothing_again(as_json, package, scratch):
    os.remove("uv.lock")
    write("backend.py", f"{BACKEND}    \nopen({str(scratch / 'log')!r}, 'a').write('x')\n")
    wheel(scratch / "wheels", "extra", 1, {"extra.py": ""})
    commit()

    def builds(install, imports="lib"):
        write("abstat.toml", f"install = {install}\n{PRINTING.replace('lib,', f'lib, {imports},')}")
        write(scratch / "log", "")
        outcome = as_json("check", "HEAD", "HEAD", "--blocks", 2, "--builds", "../builds")
        return bool((scratch / "log").read_text()), outcome.comparison("cost")["baseline_mean"]

    assert builds('["."]') == (True, 4)
    assert builds('[".", "extra"]', "extra") == (False, 4)
    assert builds('[".", "extra", "helper==1"]') == (True, 1)
    assert builds('["."]') == (True, 4)


TRACKING = "import extra\ndef track_cost():\n    return extra.COST\ntrack_cost.unit = 'seconds'\n"
ASV = '[benchmarks.asv]\nasv = "benchmarks"'
# the file, and how it asks for version {} of a package
DECLARATIONS = {
    "group": (
        "pyproject.toml",
        '[dependency-groups]\nx = ["extra=={}"]\nbench = [{{include-group = "x"}}]',
    ),
    "extra": ("pyproject.toml", '[project.optional-dependencies]\nbenchmarks = ["extra=={}"]'),
    "hatch": ("pyproject.toml", '[tool.hatch.envs.perf]\ndependencies = ["extra=={}"]'),
    "file": ("benchmarks/requirements.txt", "extra=={}"),
    "asv": ("asv.conf.json", '{{"matrix": {{"req": {{"pip+extra": ["{}"], "absent": [null]}}}},}}'),
}


@pytest.fixture
def declaring(package, scratch):
    """Commits version 1 of a package that the benchmarks need, and then asks for another."""
    for version in (1, 4):
        wheel(scratch / "wheels", "extra", version, {"extra.py": f"COST = {version}"})
    write("benchmarks/cost.py", TRACKING)
    os.remove("abstat.toml")
    os.remove("uv.lock")

    def declare(name, text, *, then=4, suite=ASV, is_locked=False):
        if suite:
            write("abstat.toml", suite)
        for version in (1, then):
            commit()
            write(name, (PYPROJECT if name == "pyproject.toml" else "") + text.format(version))
            if is_locked:
                subprocess.run(
                    ["uv", "lock", "-q", "--python", sys.executable, "-P", f"extra=={version}"],
                    check=True,
                )

    return declare


def check_quickly(as_json):
    return as_json("check", "HEAD", "--blocks", 2, pacing=HURRIED)


@pytest.mark.parametrize("kind", DECLARATIONS)
def test_what_the_project_declares_is_installed_unasked(as_json, declaring, kind):
    declaring(*DECLARATIONS[kind], suite=None if kind == "asv" else ASV)
    outcome = check_quickly(as_json)
    assert outcome.code == 1 and outcome.json["comparisons"][0]["change"] == 3


@pytest.mark.parametrize(
    ("kind", "item"),
    [("group", "--group x"), ("file", "-r benchmarks/requirements.txt"), ("asv", "asv.conf.json")],
)
def test_install_can_name_each(as_json, declaring, kind, item):
    declaring(*DECLARATIONS[kind], suite=f'install = ["{item}"]\n{ASV}')
    assert check_quickly(as_json).json["comparisons"][0]["change"] == 3


@pytest.mark.parametrize("install", ["", 'install = [".", "--group bench"]'])
def test_a_group_has_the_versions_of_uvs_lock(as_json, declaring, install):
    declaring(
        "pyproject.toml",
        '[dependency-groups]\nbench = ["extra"]',
        suite=f"{install}\n{ASV}",
        is_locked=True,
    )
    assert check_quickly(as_json).json["comparisons"][0]["change"] == 3


def test_an_unknown_group_is_named(as_json, declaring):
    declaring(*DECLARATIONS["group"], suite=f'install = ["--group y"]\n{ASV}')
    assert check_quickly(as_json).refused("dependency group 'y'")


def test_a_list_that_only_one_side_could_install_is_an_error(as_json, declaring):
    write("benchmarks/cost.py", TRACKING.replace("extra", "lib"))
    declaring(*DECLARATIONS["file"], then=99)
    assert check_quickly(as_json).refused("could not be installed for working tree")
    commit()
    outcome = check_quickly(as_json)
    assert outcome.code == 0 and "not-installed" in outcome.caveats


def test_each_side_runs_the_files_that_are_found_in_it(as_json, package):
    os.remove("abstat.toml")
    test = "def test_{}(benchmark):\n    benchmark(sum, range(99))\n"
    write("test_a.py", test.format("a"))
    write("test_b.py", test.format("b"))
    commit()
    os.rename("test_b.py", "test_c.py")
    write("test_c.py", test.format("c"))
    outcome = as_json("check", "HEAD", "--blocks", 2, "--max-slowdown", "900%", pacing=HURRIED)
    assert outcome.code == 3 and outcome.comparison()["benchmark"] == "pytest/test_a"
    assert any(caveat["benchmark"] == "pytest/test_b" for caveat in outcome.json["caveats"])


@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
def test_each_revision_has_its_own_npm_lock(as_json, repository):
    write(".gitignore", "node_modules")
    write("package.json", "{}")
    write("bench.js", "console.log(String(require('helper')))")
    suite = "[benchmarks.cost]\nrun = 'node bench.js'\nextract = { cost = '(\\d+)' }"
    write("abstat.toml", suite)
    for cost in (1, 4):
        commit()
        write(f"v{cost}/package.json", f'{{"name": "helper", "version": "{cost}.0.0"}}')
        write(f"v{cost}/index.js", f"module.exports = {cost}")
        subprocess.run(["npm", "install", "--offline", "--silent", f"./v{cost}"], check=True)
    assert as_json("check", "HEAD", "--blocks", 2).comparison("cost")["change"] == 3


@pytest.mark.parametrize(
    ("manifest", "text"),
    [
        ("pyproject.toml", '[project]\nauthors = [{ email = "y", name = "x" }]\nname = "Helper"'),
        ("setup.py", 'setup(author_name="x", name="Helper")'),
    ],
)
def test_a_changed_package_of_the_repository_that_came_from_an_index_cannot_pass(
    as_json, package, manifest, text
):
    write(f"helper/{manifest}", text)
    write("helper/helper.py", "COST = 1")
    commit()
    assert "from-index" not in as_json("check", "HEAD", "--blocks", 2).caveats
    write("helper/helper.py", "COST = 9")
    outcome = as_json("check", "HEAD", "--blocks", 2)
    assert outcome.code == 3 and "from-index" in outcome.caveats and '\\"helper/\\"' in outcome.out


def test_a_first_suite_and_a_new_file_cannot_leave_benchmarks_out_in_silence(
    abstat, as_json, package
):
    os.remove("abstat.toml")
    test = "def test_{}(benchmark):\n    benchmark(sum, range(99))\n"
    write("test_a.py", test.format("a") + test.format("b"))
    commit()
    write("abstat.toml", '[benchmarks.pytest]\npytest = "test_a.py -k test_b"')
    write("test_later.py", test.format("c"))
    outcome = as_json("check", "HEAD", "--blocks", 2, "--export", "../r.xml", pacing=HURRIED)
    assert "test_later.py was skipped" in outcome.out
    assert 'from "test_a.py" to "test_a.py -k test_b"' in Path("../r.xml").read_text()


def test_a_module_that_only_a_row_imports_is_met_with_the_install_key(abstat, package):
    write("abstat.toml", '[benchmarks.pytest]\npytest = "test_a.py"')
    write("test_a.py", "def test_a(benchmark):\n    import absent")
    commit()
    outcome = abstat("check", "--list", pacing=HURRIED)
    assert outcome.code == 2 and "in its install key" in outcome.text + outcome.err


def test_the_smallest_extra_with_what_a_benchmark_imports_is_installed(repository):
    extras = "all = ['fast', 'big']\nspeedy = ['Fast>=1']\ndocs = ['big']\nagain = ['helper']\n"
    write("pyproject.toml", f"{PYPROJECT}[project.optional-dependencies]\n{extras}")
    write("test_a.py", "import helper\nfrom lib.fast import f\ndef test_a(benchmark): ...")
    files = Files(Repository.around(Path.cwd()), Path())
    needed = needed_by_benchmarks(files, [TOOLS["pytest"]])
    assert [each.name for each in needed] == ["speedy"]


def test_a_poetry_project_that_is_no_package_gets_its_dependencies(as_json, package):
    os.remove("uv.lock")
    poetry = '[tool.poetry]\npackage-mode = false\ndependencies = { python = "^3.9", helper = "*" }'
    write("pyproject.toml", f'{poetry}\n[build-system]\nrequires = ["poetry-core"]\n')
    commit()
    assert as_json("check", "HEAD", "--blocks", 2).comparison("cost")["baseline_mean"] == 7 * 4
