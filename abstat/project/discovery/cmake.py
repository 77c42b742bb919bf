"""Finding Google Benchmark's programs in a CMake project."""

import re

from abstat.project.discovery.found import Found
from abstat.project.git.files import Files

_LISTS = "CMakeLists.txt"
_FOLDER = "build-abstat"
_SOURCES = ("*.cc", "*.cpp", "*.cxx", "*.c++", "*.h", "*.hpp")
_PROJECT = re.compile(r"^\s*project\s*\(", re.M | re.I)
_OPTION = re.compile(r"^\s*(?:\w+_)?option\s*\(\s*(\w+)", re.M | re.I)
_CONDITION = re.compile(r"^\s*if\s*\(\s*(\w+)\s*\)", re.M | re.I)
_FOR_BENCHMARKS = re.compile(r"(\w+_)?BENCH(MARK(S|ING)?|ES)?(_ENABLED?)?", re.I)
_SAYS_WHERE_FROM = re.compile("SYSTEM|EXTERNAL|FETCH|DOWNLOAD|INSTALL|NO_|DISABLE|SKIP", re.I)
_FOR_EXTRAS = re.compile(r"(\w+_)?(EXAMPLES?|DOCS?|DOCUMENTATION)", re.I)
_FOR_TESTS = re.compile(r"(\w+_)?TEST(S|ING)?", re.I)


def _switches(files: Files, *, needs_tests: bool) -> list[str]:
    """Benchmarks on. Tests and examples off, since they cost time and may need more packages."""
    scripts = "\n".join(map(files.text, files.named(rf"{_LISTS}|.*\.cmake")))
    options = set(_OPTION.findall(scripts))
    switches = []
    for name in sorted(options | set(_CONDITION.findall(scripts))):
        if _SAYS_WHERE_FROM.search(name):
            continue
        if _FOR_BENCHMARKS.fullmatch(name):
            switches.append(f"-D{name}=ON")
        elif name in options and _FOR_TESTS.fullmatch(name):
            switches.append(f"-D{name}={'ON' if needs_tests else 'OFF'}")
        elif name in options and _FOR_EXTRAS.fullmatch(name):
            switches.append(f"-D{name}=OFF")
    return switches


def find_gbench(files: Files) -> Found | None:
    """A release build, all of whose Google Benchmark programs are measured."""
    if not _PROJECT.search(files.text(_LISTS)):  # a subfolder's list cannot be built alone
        return None
    sources = files.containing("benchmark/benchmark.h", *_SOURCES)
    if not sources:
        return None
    among_tests = any(re.search(r"(^|/)tests?/", path.as_posix()) for path in sources)
    configure = ["cmake", "-B", _FOLDER, "-DCMAKE_BUILD_TYPE=Release"]
    configure += _switches(files, needs_tests=among_tests)
    build = f'{" ".join(configure)} && cmake --build {_FOLDER} -j "$(nproc)"'
    return Found("gbench", _FOLDER, sources, build)
