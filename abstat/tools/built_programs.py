"""What the harnesses for C++ share: the project's own build makes their programs."""

import os
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from abstat.errors import AbstatError
from abstat.git.files import Files
from abstat.machine.elf import is_binary
from abstat.tools import cmake
from abstat.tools.harness import BuiltProject, Harness
from abstat.tools.protocol import Found, Listing
from abstat.tools.toolchains import words_of

_SOURCES = ("*.cc", "*.cpp", "*.cxx", "*.c++", "*.h", "*.hpp")
_NOT_OWN_PROGRAM = re.compile(
    r"(^|/)(\.git|CMakeFiles|_deps|subprojects|(third|3rd)[-_]?party)/|\.so(\.\d+)*$"
)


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

    @abstractmethod
    def list_program(self, argv: Sequence[str], prefix: str, revision: BuiltProject) -> Listing:
        """The benchmarks of one program. Each name starts with `prefix`."""

    def find(self, files: Files, *, has_build: bool) -> Found | None:
        """Every program that the user's build makes, or else that a release build by CMake does."""
        sources = self.sources(files)
        if not sources:
            return None
        if has_build:
            return Found(value=".", sources=sources)
        build = cmake.release_build(files, sources, self.cmake_folder)
        return Found(value=self.cmake_folder, sources=sources, build=build) if build else None

    def unbuilt(self, found: Found, folder: Path) -> Mapping[Path, str]:
        """abstat chose CMake's options, so abstat answers for each source that they left out."""
        if found.build is None:
            return {}
        why = "CMake did not build it; `abstat init` lets you change its options"
        unbuilt = {}
        for source in cmake.not_compiled(found.sources, folder / self.cmake_folder):
            path = folder / source
            if path.is_file() and self.definition.search(path.read_text(errors="replace")):
                unbuilt[source] = why
        return unbuilt

    def list_rows(self, text: str, revision: BuiltProject) -> Listing:
        """The benchmarks of the program, or of each program in the folder."""
        path, flags = self._path_and_flags(text, revision.folder)
        if path.is_dir():
            listing = self._list_folder(path, flags, revision)
        else:
            listing = self.list_program([str(path), *flags], "", revision)
        if listing.is_empty:
            verb = "holds" if path.is_dir() else "is"
            raise AbstatError(
                f"{self.key} = {text!r} lists no benchmarks. Check that it {verb} a {self.title} "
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

    def _programs_in(self, folder: Path) -> list[Path]:
        """Programs are known by their contents, since another kind might do anything if run."""
        programs = []
        for path in sorted(folder.rglob("*")):
            if _NOT_OWN_PROGRAM.search(path.relative_to(folder).as_posix()) or path.is_symlink():
                continue
            if os.access(path, os.X_OK) and is_binary(path):
                contents = path.read_bytes()
                if any(mark in contents for mark in self.program_marks):
                    programs.append(path)
        return programs
