"""Building a CMake project's benchmarks, when nobody has said how."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from abstat.git.files import Files

_LISTS = "CMakeLists.txt"
_TARGET_FOLDER = re.compile(r"CMakeFiles/[^/]+\.dir/")
_PROJECT = re.compile(r"^\s*project\s*\(", re.M | re.I)
_OPTION = re.compile(r"^\s*(?:\w+_)?option\s*\(\s*(\w+)", re.M | re.I)
_CONDITION = re.compile(r"^\s*if\s*\(\s*(\w+)\s*\)", re.M | re.I)
_FOR_BENCHMARKS = re.compile(r"(\w+_)?BENCH(MARK(S|ING)?|ES)?(_ENABLED?)?", re.I)
_SAYS_WHERE_FROM = re.compile("SYSTEM|EXTERNAL|FETCH|DOWNLOAD|INSTALL|NO_|DISABLE|SKIP", re.I)
_FOR_EXTRAS = re.compile(r"(\w+_)?(EXAMPLES?|DOCS?|DOCUMENTATION)", re.I)
_FOR_TESTS = re.compile(r"(\w+_)?TEST(S|ING)?", re.I)


def _guards_benchmarks(option: str, scripts: str, sources: Sequence[Path]) -> bool:
    """True if what follows `if(OPTION)` names a benchmark's file, or a folder above one."""
    parts = {part for source in sources for part in source.parts} - {"src"}
    for block in re.findall(rf"(?is)\bif\s*\([^)]*\b{option}\b(.*?)\bendif\b", scripts):
        if not parts.isdisjoint(re.findall(r"[\w.+-]+", block)):
            return True
    return False


def _for_benchmarks(names: Sequence[str], scripts: str, sources: Sequence[Path]) -> list[str]:
    """The options to turn on. Some may be for benchmarks of another kind, with other needs."""
    likely = [name for name in names if _FOR_BENCHMARKS.fullmatch(name)]
    guarding = [name for name in likely if _guards_benchmarks(name, scripts, sources)]
    return guarding or likely


def _switches(files: Files, sources: Sequence[Path]) -> list[str]:
    """Benchmarks on. Tests and examples off, since they cost time and may need more packages."""
    scripts = "\n".join(map(files.text, files.named(rf"{_LISTS}|.*\.cmake")))
    options = set(_OPTION.findall(scripts))
    among_tests = any(re.search(r"(^|/)tests?/", path.as_posix()) for path in sources)
    every_name = sorted(options | set(_CONDITION.findall(scripts)))
    names = [name for name in every_name if not _SAYS_WHERE_FROM.search(name)]
    for_benchmarks = _for_benchmarks(names, scripts, sources)
    switches = []
    for name in names:
        if name in for_benchmarks:
            switches.append(f"-D{name}=ON")
        elif _FOR_TESTS.fullmatch(name) or _FOR_EXTRAS.fullmatch(name):
            is_needed = _guards_benchmarks(name, scripts, sources)
            if is_needed or (among_tests and _FOR_TESTS.fullmatch(name)):
                switches.append(f"-D{name}=ON")
            elif name in options:
                switches.append(f"-D{name}=OFF")
    return switches


def release_build(files: Files, sources: Sequence[Path], folder: str) -> str | None:
    """The command that builds these sources in `folder`. None unless the project uses CMake."""
    if not _PROJECT.search(files.text(_LISTS)):  # a subfolder's list cannot be built alone
        return None
    configure = ["cmake", "-B", folder, "-DCMAKE_BUILD_TYPE=Release", *_switches(files, sources)]
    return f'{" ".join(configure)} && cmake --build {folder} -j "$(nproc)"'


def not_compiled(sources: Sequence[Path], build_folder: Path) -> list[Path]:
    """The sources of which a build made no object. Headers have none."""
    objects = [path.relative_to(build_folder) for path in build_folder.rglob("*.o")]
    if not objects or any(path.name.startswith("unity_") for path in objects):  # no source's name
        return []
    compiled = set(map(_source_of, objects))
    # A folder may be built under another name. Its objects are then known only by their own names.
    unplaced = {path.name for path in compiled if not (build_folder.parent / path).exists()}
    missing = [source for source in sources if source not in compiled]
    missing = [source for source in missing if source.name not in unplaced]
    return [source for source in missing if not source.suffix.startswith(".h")]


def _source_of(object_file: Path) -> Path:
    """CMake puts the object of a/b/c.cc in a/CMakeFiles/TARGET.dir/b/c.cc.o. It spells .. as __."""
    path = _TARGET_FOLDER.sub("", object_file.as_posix().removesuffix(".o"))
    return Path(os.path.normpath(path.replace("__/", "../")))
