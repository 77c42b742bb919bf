"""What the harnesses for C++ share: the project's own build makes their programs."""

import contextlib
import os
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from abstat.errors import AbstatError
from abstat.git.files import Files
from abstat.machine.elf import is_binary
from abstat.model.specs import ToolRow
from abstat.tools import cmake
from abstat.tools.benchmark_code import blocks_at, without_comment_lines
from abstat.tools.harness import BuiltProject, Harness
from abstat.tools.protocol import Found, Listing
from abstat.tools.toolchains import words_of

_SOURCES = ("*.cc", "*.cpp", "*.cxx", "*.c++", "*.h", "*.hpp")
_NOT_OWN = re.compile(r"(^|/)(\.git|CMakeFiles|_deps|subprojects|(third|3rd)[-_]?party)/")
_OWN_CODE = re.compile(r"\bState\s*&|\bBENCHMARK\w*\s*\(|\bRegisterBenchmark\(")
_LIBRARY = re.compile(r"(.*\.so)(\.\d+)*")


def whatever_its_exit(argv: Sequence[str]) -> list[str]:
    """A command that runs a program, prints both its streams, and succeeds."""
    return ["/bin/sh", "-c", '"$@" 2>&1 || true', "sh", *argv]


class BuiltPrograms(Harness):
    """A harness whose key holds a program or a folder of programs, and then flags."""

    key: str
    cmake_folder: str  # where abstat builds, if nobody has said how
    source_mark: str  # a text in each source that may hold benchmarks
    definition: re.Pattern[str]  # matches where a source defines a benchmark
    program_marks: tuple[bytes, ...]  # each program with benchmarks holds one of these
    refused_flags: Mapping[str, str]  # with the reason

    def sources(self, files: Files) -> list[Path]:
        """The files that hold the benchmarks."""
        return files.containing(self.source_mark, *_SOURCES)

    def own_code(self, texts: Sequence[str], selector: str | None, *, is_mixed: bool) -> object:
        """Among the product's code, only the benchmarks' functions and their registration."""
        code = without_comment_lines("\n".join(texts))
        if selector is not None and re.split(r"\W", selector)[0] not in code:
            return None  # the benchmark is in another file
        return list(blocks_at(_OWN_CODE, code)) if is_mixed else code.split()

    @abstractmethod
    def list_program(self, argv: Sequence[str], prefix: str, revision: BuiltProject) -> Listing:
        """The benchmarks of one program. Each name starts with `prefix`."""

    @abstractmethod
    def run_program(
        self, rows: Sequence[ToolRow], seconds: float, revision: BuiltProject, *, only: bool
    ) -> Mapping[str, float]:
        """`run_as_author` for one program, which runs whole unless `only` these rows are wanted."""

    def run_as_author(
        self,
        text: str,
        rows: Sequence[ToolRow],
        seconds: float,
        revision: BuiltProject,
        *,
        alone: bool = False,
    ) -> Mapping[str, float]:
        times: dict[str, float] = {}
        only = alone or revision.is_filtered
        for program in dict.fromkeys(row.program for row in rows):
            own = [row for row in rows if row.program == program]
            with contextlib.suppress(AbstatError):  # measuring will say which row is broken
                times |= self.run_program(own, seconds, revision, only=only)
        return times

    def find(self, files: Files, *, has_build: bool) -> Found | None:
        """Every program that the user's build makes, or else that a release build by CMake does."""
        sources = self.sources(files)
        if not sources:
            return None
        if has_build:
            return Found(value=".", sources=sources)
        build = cmake.release_build(files, sources, self.cmake_folder)
        return Found(value=self.cmake_folder, sources=sources, build=build) if build else None

    def not_built(self, sources: Sequence[Path], folder: Path) -> list[Path]:
        """The sources whose benchmarks are known to be in no program in a folder."""
        return cmake.not_compiled(sources, folder) if folder.name == self.cmake_folder else []

    def unbuilt(self, found: Found, folder: Path) -> Listing:
        """Where abstat chose CMake's options, abstat answers for each source that they left out."""
        names = []
        for source in self.not_built(found.sources, folder / found.value):
            path = folder / source
            if path.is_file() and self.definition.search(path.read_text(errors="replace")):
                names.append(str(source))
        if found.build is None:
            return Listing(skipped=dict.fromkeys(names, "the build leaves its benchmarks out"))
        why = "CMake did not build it; `abstat init` lets you change its options"
        return Listing(unmeasured=dict.fromkeys(names, why))

    def list_rows(self, text: str, revision: BuiltProject) -> Listing:
        """The benchmarks of the program, or of each program in the folder."""
        path, flags = self._path_and_flags(text, revision.folder)
        if path.is_dir():
            return self._list_folder(path, flags, revision)
        listing = self.list_program([str(path), *flags], "", revision)
        if listing.is_empty:
            raise AbstatError(
                f"{self.key} = {text!r} lists no benchmarks. Check that it is a {self.title} "
                "program which obeys its flags, and that any filter of yours matches."
            )
        return listing

    def _list_folder(self, folder: Path, flags: Sequence[str], revision: BuiltProject) -> Listing:
        listing = Listing()
        for program in self._programs_in(folder):
            try:
                listing += self.list_program([str(program), *flags], f"{program.name}/", revision)
            except AbstatError as error:  # as when the program needs arguments of its own
                listing += Listing(unmeasured={program.name: " ".join(str(error).split())})
        if listing.unmeasured and not listing.rows:
            reasons = [f"{name}: {why}" for name, why in listing.unmeasured.items()]
            raise AbstatError("\n".join(reasons))
        if listing.is_empty:
            return Listing(skipped={"*": f"the build made no program with {self.title} benchmarks"})
        return listing

    def _path_and_flags(self, text: str, folder: Path) -> tuple[Path, list[str]]:
        """The revision's own program or folder, and the user's flags."""
        key = self.key
        words = words_of(key, text)
        if not words or words[0].startswith("-"):
            raise AbstatError(f'`{key}` must start with a program, as in {key} = "build/bench"')
        name, *flags = words
        if os.path.isabs(name):
            raise AbstatError(
                f"{key}: {name} would be the same program in every revision; "
                "give its path from the suite's folder"
            )
        for word in flags:
            flag = word.partition("=")[0]
            if flag in self.refused_flags:
                raise AbstatError(f"{key}: leave out {flag}, since {self.refused_flags[flag]}")
        program = folder.absolute() / name
        if not os.access(program, os.X_OK):
            raise AbstatError(f"{key}: there is no program {name}; a `build` must make it")
        return program, flags

    def holding_benchmarks(self, folder: Path) -> list[Path]:
        """Programs and libraries, known by their contents, since others may do anything if run."""
        return _binaries_with(self.program_marks, folder)

    def _programs_in(self, folder: Path) -> list[Path]:
        """The programs that hold benchmarks, or that link a library which does."""
        binaries = self.holding_benchmarks(folder)
        matches = [_LIBRARY.fullmatch(path.name) for path in binaries]
        if libraries := [os.fsencode(match[1]) for match in matches if match]:
            binaries = _binaries_with([*self.program_marks, *libraries], folder)
        return [path for path in binaries if not _LIBRARY.fullmatch(path.name)]


def _binaries_with(marks: Sequence[bytes], folder: Path) -> list[Path]:
    binaries = []
    for path in sorted(folder.rglob("*")):
        if _NOT_OWN.search(path.relative_to(folder).as_posix()) or path.is_symlink():
            continue
        if os.access(path, os.X_OK) and is_binary(path):
            contents = path.read_bytes()
            if any(mark in contents for mark in marks):
                binaries.append(path)
    return binaries
