"""Finding the benchmarks of Criterion and libtest."""

import shlex
from pathlib import Path

from abstat.project.discovery.found import Found
from abstat.project.git.files import Files, nested, texts

_MANIFEST = "Cargo.toml"
_LIBTEST_ON_STABLE = {"RUSTC_BOOTSTRAP": "1"}  # `#[bench]` otherwise needs a nightly compiler


def _is_built_from_here(files: Files, package: Path) -> bool:
    if package == Path():
        return True
    root = files.toml(_MANIFEST)
    if "workspace" not in root or "workspace" in files.toml(package / _MANIFEST):
        return False
    excluded = texts(nested(root, "workspace").get("exclude"))
    return not any(package.is_relative_to(folder) for folder in excluded)


def _required_features(files: Files, package: Path) -> list[str]:
    """Without these, cargo leaves a target out in silence."""
    manifest = files.toml(package / _MANIFEST)
    prefix = f"{nested(manifest, 'package').get('name')}/" if package.parts else ""
    targets = manifest.get("bench")
    features = []
    for target in targets if isinstance(targets, list) else []:
        features += [prefix + name for name in texts(nested(target).get("required-features"))]
    return features


def find_cargo(files: Files) -> Found | None:
    """Those of this folder's package, or of its workspace."""
    if not files.has(_MANIFEST):
        return None

    def sources_with(text: str) -> list[Path]:
        paths = files.containing(text, "*.rs")
        return [path for path in paths if _is_built_from_here(files, files.owner(path, _MANIFEST))]

    libtest = sources_with("#[bench]")
    sources = sorted({*sources_with("Criterion"), *libtest})
    if not libtest and not sources_with("criterion"):
        return None
    packages = sorted({files.owner(path, _MANIFEST) for path in sources})
    words = ["--workspace"] if any(package.parts for package in packages) else []
    features = {name for package in packages for name in _required_features(files, package)}
    if features:
        words += ["--features", ",".join(sorted(features))]
    env = _LIBTEST_ON_STABLE if libtest else {}
    if not sources:
        return None
    mentioning = files.containing_any(["#[bench]", "Criterion"], "*.rs")
    elsewhere = sorted({files.owner(path, _MANIFEST) for path in mentioning} - set(packages))
    return Found("cargo", shlex.join(words), sources, env=env, elsewhere=elsewhere)
