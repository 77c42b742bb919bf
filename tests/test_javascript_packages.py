"""Installing and building JavaScript projects, each side from its own lock file."""

import json
import subprocess
from pathlib import Path

import pytest
from node_projects import edit, use_packages
from support import commit, write

from abstat.git.files import Files
from abstat.git.repository import Repository
from abstat.project.building.environments.own_packages import packages_to_build

BENCHMARK = """import { Bench } from "tinybench";
import { version } from "@x/util";
await new Bench().add(version, () => {}).run();"""
BUILT = {"exports": "./dist/index.js", "scripts": {"build": "mkdir -p dist && cp index.js dist"}}


def manifest(folder, **fields):
    write(f"{folder}/package.json", json.dumps({"version": "1.0.0", "type": "module", **fields}))


@pytest.mark.parametrize("manager", ["npm", "pnpm", "yarn"])
def test_a_workspace_is_built_and_each_side_has_the_versions_of_its_lock(
    as_json, repository, monkeypatch, manager
):
    """The commit changes only the lock at the root, and the check runs in one of the packages."""
    use_packages("scripts", monkeypatch)
    monkeypatch.setenv("npm_config_prefer_offline", "true")
    write(".gitignore", "node_modules\ndist")
    if manager == "pnpm":
        manifest(".", private=True, devEngines={"packageManager": {"name": "pnpm"}})
        write("pnpm-workspace.yaml", "packages:\n  - 'packages/*'  # all of them\n")
    else:
        manifest(".", private=True, workspaces=["packages/*"])
    sibling = "workspace:*" if manager == "pnpm" else "1.0.0"
    manifest(
        "packages/core", name="@x/core", dependencies={"@x/util": sibling, "tinybench": "2.9.0"}
    )
    write("packages/core/bench.js", BENCHMARK)
    write(
        "packages/util/index.js",
        """import { createRequire } from "node:module";
export const { version } = createRequire(import.meta.url)("ms/package.json");""",
    )
    for version in ("2.0.0", "2.1.3"):
        commit()
        manifest("packages/util", name="@x/util", dependencies={"ms": version}, **BUILT)
        flags = ["--no-frozen-lockfile"] if manager == "pnpm" else []
        subprocess.run([manager, "install", *flags], check=True, capture_output=True)
        edit("packages/util/package.json", f'"{version}"', '"^2.0.0"')
        lock, pinned = {
            "npm": ("package-lock.json", '"ms": "{}"'),
            "pnpm": ("pnpm-lock.yaml", "specifier: {}"),
            "yarn": ("yarn.lock", "ms@{}"),
        }[manager]
        edit(lock, pinned.format(version), pinned.format("^2.0.0"))
    monkeypatch.chdir("packages/core")
    outcome = as_json("check", "HEAD", "--blocks", 2)
    has_blocks = {
        each["name"]: ["blocks" in variant for variant in each["variants"]]
        for each in outcome.json["benchmarks"]
    }
    assert has_blocks == {
        "tinybench/bench > 2.0.0": [True, False],
        "tinybench/bench > 2.1.3": [False, True],
    }


@pytest.mark.parametrize(
    ("imported", "folders"),
    [
        ("../src/index.js", []),
        ("../lib/index.js", ["tool", "."]),
        ("../dist/stale.js", ["tool", "."]),
        ("..", ["tool", "."]),
        ("p/part", ["tool", "."]),
        ("plain", ["tool"]),
        ("lodash", []),
    ],
)
def test_only_the_packages_that_a_benchmark_needs_are_built(repository, imported, folders):
    manifest(".", name="p", devDependencies={"tool": "*"}, **BUILT)
    manifest("tool", name="tool", **BUILT)
    manifest("plain", name="plain", main="index.js", dependencies={"tool": "*"})
    manifest("unused", name="unused", **BUILT)
    for name in ("src/index.ts", "dist/stale.js", "plain/index.js"):
        write(name, "")
    write("bench/a.js", f"import '{imported}'")
    files = Files(Repository(Path.cwd()), Path())
    assert list(map(str, packages_to_build(files, [Path("bench/a.js")]))) == folders
