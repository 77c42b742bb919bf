"""The project's Rust code that has benchmarks, and that `cargo bench` does not run."""

import re
from pathlib import Path

from abstat.git.files import is_own, nested, toml_table
from abstat.tools.cargo.building import CargoBuild
from abstat.tools.harness import BuiltProject
from abstat.tools.protocol import Listing, Unreached

_BENCHMARK = re.compile(rb"#\[bench\]|criterion_main!")
_FROM_INDEX = "registry+"  # in a package's id
_NOT_CODE = {"benches", "examples", "target", "tests"}


def left_out(build: CargoBuild, revision: BuiltProject) -> Listing:
    """Packages outside the workspace, and those of which only a release was built."""
    built = set()
    released = set()
    for artifact in build.artifacts:
        built.add(Path(artifact["manifest_path"]).parent)
        if _FROM_INDEX in artifact.get("package_id", ""):
            released.add(artifact["target"]["name"])
    skipped = {}
    unreached = {}
    manifests = _manifests(revision.top)
    for manifest in manifests:
        package = manifest.parent
        name = nested(toml_table(manifest.read_text(errors="replace")), "package").get("name")
        if package in built or not isinstance(name, str):
            continue
        inner = [each.parent for each in manifests if package in each.parent.parents]
        files = [file for file in package.rglob("*.rs") if not any(map(file.is_relative_to, inner))]
        code = [file for file in files if file.relative_to(package).parts[0] not in _NOT_CODE]
        is_within = revision.folder in package.parents and not build.flags.names_one_package
        if name.replace("-", "_") in released:
            why = "the benchmarks use its release, and not this copy; depend on it by path"
            unreached[name] = Unreached(why=why, files=code)
        elif is_within and any(_BENCHMARK.search(file.read_bytes()) for file in files):
            folder = str(package.relative_to(revision.folder))
            skipped[folder] = "cargo bench does not build it; add it to the workspace"
            unreached[folder] = Unreached(why=skipped[folder], files=code)
    return Listing(skipped=skipped, unreached=unreached)


def _manifests(top: Path) -> list[Path]:
    relative = [path.relative_to(top) for path in sorted(top.rglob("Cargo.toml"))]
    return [top / path for path in relative if is_own(path) and "target" not in path.parts]
