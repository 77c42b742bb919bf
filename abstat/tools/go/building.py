"""Building Go's test programs, and what the build learns from `go list` as it goes."""

import shlex
from pathlib import Path
from typing import NamedTuple

from abstat.tools import toolchains
from abstat.tools.go.flags import GoFlags, parse_flags

KEY = "go"
WORKSPACE = "work"  # as a package: every module of go.work, in any version of Go

# Files in the build's folder.
_PACKAGES = "packages.txt"  # a line for each program built: its import path, a space, its folder
_PACKAGE_LINE = "{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}} {{.Dir}}{{end}}"
_IGNORED = "ignored.txt"  # the paths of the files that build constraints leave out
_IGNORED_LINES = '{{range .IgnoredGoFiles}}{{$.Dir}}/{{.}}{{"\\n"}}{{end}}'
# A line for each package in use: "own" or "cgo" and its folder, or "release" and its module.
_USED = "used.txt"
_USED_LINE = (
    "{{with .Module}}{{if or .Main .Replace}}{{if $.CgoFiles}}cgo{{else}}own{{end}} {{$.Dir}}"
    "{{else}}release {{.Path}}{{end}}{{end}}"
)
_CGO_FLAGS = "cgo.txt"  # CGO_CPPFLAGS, if the project's own packages use cgo

# Go's cache does not notice a change to a header outside the package that includes the header.
_DIGEST_OF_C = (
    'cd "$(git rev-parse --show-toplevel 2>/dev/null || pwd)" && '
    "find . -type f '(' -name '*.[ch]' -o -name '*.[ch][chpx]' -o -name '*.[ch][px][px]' "
    "-o -name '*.in[cl]' -o -name '*.def' ')' -exec cksum {} + | sort | cksum | tr ' ' _"
)


class TestProgram(NamedTuple):
    """One package's tests, as built."""

    label: str  # what the names of its rows start with
    import_path: str
    program: str
    directory: str


def build_command(text: str) -> str:
    """Link a test program for each package whose tests mention a benchmark.

    They are linked one at a time, since `go test -c` refuses two with the same last name.
    """
    flags = parse_flags(text)
    folder = toolchains.build_folder(KEY, text)
    go_list = shlex.join(["go", "list", *flags.chdir, *flags.build])
    link = shlex.join(["go", "test", *flags.chdir, "-c", f"-vet={flags.vet}", *flags.build])
    patterns = f"printf '%s\\n' {shlex.join(flags.packages or ['.'])}"
    if flags.packages == [WORKSPACE]:
        patterns = shlex.join(["go", "list", *flags.chdir, "-m", "-f", "{{.Dir}}/..."])
    for_each = "tr '\\n' '\\0' | xargs -0"
    find = f"<{folder}/patterns.txt {for_each} {go_list} -f"
    find_used = f"{for_each} {go_list} -deps -test -f {shlex.quote(_USED_LINE)}"
    lines = [
        toolchains.requiring("go", "Install Go from https://go.dev/dl"),
        f"mkdir -p {folder} && {patterns} >{folder}/patterns.txt || exit",
        f": >{folder}/{_PACKAGES} >{folder}/{_USED} >{folder}/{_CGO_FLAGS}",
        f"{find} {shlex.quote(_PACKAGE_LINE)} >{folder}/tested.txt || exit",
        f"{find} {shlex.quote(_IGNORED_LINES)} >{folder}/{_IGNORED} || exit",
        "while read -r package directory; do",
        '  grep -qs Benchmark "$directory"/*_test.go || continue',
        f'  printf "%s %s\\n" "$package" "$directory" >>{folder}/{_PACKAGES}',
        f"done <{folder}/tested.txt",
        f"test -s {folder}/{_PACKAGES} || exit 0",
        f"cut -d ' ' -f 1 {folder}/{_PACKAGES} | {find_used} >{folder}/{_USED} || exit",
        f"if grep -q ^cgo {folder}/{_USED}; then",
        f'  export CGO_CPPFLAGS="$(go env CGO_CPPFLAGS) -DABSTAT_SOURCES_$({_DIGEST_OF_C})"',
        f'  printf %s "$CGO_CPPFLAGS" >{folder}/{_CGO_FLAGS}',
        "fi",
        "while read -r package directory; do",
        f'  {link} -o "$PWD/{folder}/$package.test" "$package" || exit',
        f"done <{folder}/{_PACKAGES}",
    ]
    return "\n".join(lines)


class GoBuild:
    """What `build_command` has left in a suite's folder."""

    def __init__(self, text: str, suite_folder: Path) -> None:
        self.flags: GoFlags = parse_flags(text)
        self._suite_folder = suite_folder
        self._folder = suite_folder / toolchains.build_folder(KEY, text)

    def _lines(self, name: str) -> list[str]:
        return toolchains.read_built(self._folder / name, KEY).splitlines()

    @property
    def programs(self) -> list[TestProgram]:
        """A program for each package that may have benchmarks."""
        programs = []
        for line in self._lines(_PACKAGES):
            import_path, _, directory = line.partition(" ")
            label = ""
            if not self.flags.names_one_package:
                label = toolchains.package_label(directory, self._suite_folder, import_path)
            program = f"{self._folder}/{import_path}.test"
            programs.append(TestProgram(label, import_path, program, directory))
        return programs

    @property
    def ignored_files(self) -> list[Path]:
        """The files that build constraints leave out."""
        return [Path(line) for line in self._lines(_IGNORED) if line]

    @property
    def variables(self) -> dict[str, str]:
        """What `go` needs, to build the same programs again."""
        flags = " ".join(self._lines(_CGO_FLAGS))
        return {"CGO_CPPFLAGS": flags} if flags else {}

    def used(self, *kinds: str) -> set[str]:
        """The folders of the project's packages in any program, or the modules of releases."""
        entries = [line.partition(" ") for line in self._lines(_USED)]
        return {value for kind, _, value in entries if kind in kinds}
