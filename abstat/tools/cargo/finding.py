"""Finding the benchmarks of Criterion and libtest."""

import json
import re
import shlex
from pathlib import Path

from abstat.git.files import Files, nested, texts, toml_table
from abstat.tools.protocol import Found

_MANIFEST = "Cargo.toml"
_LIBTEST_ON_STABLE = {"RUSTC_BOOTSTRAP": "1"}  # `#[bench]` otherwise needs a nightly compiler
_FOR_A_FEATURE = re.compile(r'^#!\[cfg\(feature *= *"([^"]+)"\)\]', re.M)  # of a whole file


def _is_built_from_here(files: Files, package: Path) -> bool:
    if package == Path():
        return True
    root = files.toml(_MANIFEST)
    if "workspace" not in root or "workspace" in files.toml(package / _MANIFEST):
        return False
    excluded = texts(nested(root, "workspace").get("exclude"))
    return not any(package.is_relative_to(folder) for folder in excluded)


def _required_features(files: Files, package: Path, sources: list[Path]) -> set[str]:
    """Without these, cargo leaves a target out in silence, or builds it empty."""
    manifest = files.toml(package / _MANIFEST)
    features = set()
    targets = manifest.get("bench")
    if isinstance(targets, list):
        for target in targets:
            features.update(texts(nested(target).get("required-features")))
    for source in sources:
        if source.is_relative_to(package / "benches"):
            features.update(_FOR_A_FEATURE.findall(files.text(source)))
    prefix = f"{nested(manifest, 'package').get('name')}/" if package.parts else ""
    return {prefix + name for name in features}


def _arguments(files: Files, packages: set[Path], sources: list[Path]) -> list[str]:
    """The arguments with which `cargo bench` builds the benchmarks of all these packages."""
    words = []
    if packages != {Path()}:
        words.append("--workspace")
    features = set()
    for package in packages:
        features |= _required_features(files, package, sources)
    if features:
        words += ["--features", ",".join(sorted(features))]
    return words


def find_benchmarks(files: Files) -> Found | None:
    """The benchmarks of this folder's package, or of its workspace."""
    if not files.has(_MANIFEST):
        return None
    libtest = files.containing("#[bench]", "*.rs")
    mentioning = sorted({*libtest, *files.containing("Criterion", "*.rs")})
    owners = {path: files.owner(path, _MANIFEST) for path in mentioning}
    every_package = set(owners.values())
    packages = {package for package in every_package if _is_built_from_here(files, package)}
    sources = [path for path in mentioning if owners[path] in packages]
    uses_libtest = not set(libtest).isdisjoint(sources)
    # Other code may have a type called Criterion, but would not name the crate too.
    if not uses_libtest and set(files.containing("criterion", "*.rs")).isdisjoint(sources):
        return None
    arguments = shlex.join(_arguments(files, packages, sources))
    env = _LIBTEST_ON_STABLE if uses_libtest else {}
    elsewhere = sorted(every_package - packages)
    return Found(value=arguments, sources=sources, env=env, elsewhere=elsewhere)


def with_target_of(source: Path, giver: Path, receiver: Path) -> dict[Path, bytes]:
    """The receiver's manifest, with the [[bench]] that a new file for Criterion needs."""
    manifest = source.parent.parent / _MANIFEST
    if (receiver / source).exists() or not (receiver / manifest).is_file():
        return {}
    targets = toml_table((giver / manifest).read_text(errors="replace")).get("bench")
    for target in map(nested, targets if isinstance(targets, list) else []):
        if target.get("name") == source.stem and target.get("harness") is False:
            table = f"\n[[bench]]\nname = {json.dumps(source.stem)}\nharness = false\n"
            return {manifest: (receiver / manifest).read_bytes() + table.encode()}
    return {}
