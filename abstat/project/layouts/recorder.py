"""Stands in for the linker during a build: it links as asked, and keeps what a relink needs.

    recorder.py STORE NAME ARGUMENT...     NAME is what the linker was called as

It runs once for each link, with no abstat to import, so it imports little.
"""

import json
import os
import re
import shlex
import shutil
import sys
import tempfile

# What the store holds.
SHIMS = "shims"  # the scripts that call this one
SHIMS_MARK = "abstat-shims"  # a file among them, which tells them from real linkers
INPUTS = "inputs"  # copies of objects and archives, each in a folder of its own
LINK_PREFIX = "link-"  # a folder for each link, with these two files:
ARGUMENTS = "link.json"
OUTPUT = "output"
TROUBLE = "trouble"  # why a link was not recorded

_KEPT_VARIABLES = re.compile(
    r"PATH|COMPILER_PATH|ABSTAT_SHIMS|COLLECT_.*|LD_.*|LIBRARY_PATH|GO[A-Z0-9]+"
)
_SHARED_LIBRARY = re.compile(r"\.so(\.\d+)*$")
_THIN_ARCHIVE = b"!<thin>"  # how one starts
_SPARE_DISK = 1 << 30  # bytes that are left for the build itself


def real_linker(name: str) -> str:
    """The linker that the compiler would have found. GCC calls any linker `real-ld`."""
    if os.path.isabs(name):
        return name
    if name == "real-ld":
        chosen = re.findall(r"'-fuse-ld=(\w+)'", os.environ.get("COLLECT_GCC_OPTIONS", ""))
        name = f"ld.{chosen[-1]}" if chosen else "ld"
    beside_compiler = os.path.dirname(os.path.realpath(f"/proc/{os.getppid()}/exe"))
    folders = []
    for folder in (
        *os.environ.get("COMPILER_PATH", "").split(":"),
        beside_compiler,
        *os.get_exec_path(),
    ):
        if folder and not os.path.exists(os.path.join(folder, SHIMS_MARK)):
            folders.append(folder)
    return shutil.which(name, path=":".join(folders)) or name


def expanded(arguments: list[str]) -> list[str]:
    """The arguments, with each `@file` replaced by the words in that file."""
    words = []
    for argument in arguments:
        if argument.startswith("@") and os.path.isfile(argument[1:]):
            with open(argument[1:], errors="surrogateescape") as file:
                words += expanded(shlex.split(file.read()))
        else:
            words.append(argument)
    return words


def _archive_members(thin_archive: str, copy: str) -> None:
    """Make an ordinary archive of the files that a thin one only names."""
    import subprocess

    members = subprocess.run(["ar", "t", thin_archive], capture_output=True).stdout.splitlines()
    if not members or subprocess.run([b"ar", b"qcs", os.fsencode(copy), *members]).returncode:
        raise OSError(f"ar could not copy {os.path.basename(thin_archive)}")


class LinkStore:
    """The folder that holds one build's links, and copies of their inputs."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._build_began = os.stat(os.path.join(folder, SHIMS)).st_mtime_ns

    def record(self, linker: str, arguments: list[str]) -> None:
        """Keep a link that has just been made, if it gave a program or a shared library."""
        is_partial = "-r" in arguments
        if is_partial or "-o" not in arguments:
            return
        index = arguments.index("-o")
        output = arguments[index + 1]
        if not os.path.isfile(output):
            return
        link_folder = tempfile.mkdtemp(prefix=LINK_PREFIX, dir=self._folder)
        words = []
        previous = ""
        for word in arguments[:index] + arguments[index + 2 :]:
            if previous == "-importcfg":
                words.append(self._keep_go_packages(word, link_folder))
            elif previous in ("-soname", "-h"):  # a name, though a file may have it too
                words.append(word)
            else:
                words.append(self._naming_copy(word))
            previous = word
        shutil.copyfile(output, os.path.join(link_folder, OUTPUT))
        env = {name: os.environ[name] for name in os.environ if _KEPT_VARIABLES.fullmatch(name)}
        with open(os.path.join(link_folder, ARGUMENTS), "w") as file:
            fields = {"linker": linker, "words": words, "cwd": os.getcwd(), "env": env}
            json.dump({**fields, "written_to": os.path.abspath(output)}, file)

    def _keep(self, path: str) -> str:
        """The path of a copy, if this build made the file and so may remove or remake it."""
        if not os.path.isfile(path) or _SHARED_LIBRARY.search(path):
            return path
        status = os.stat(path)
        if status.st_ctime_ns < self._build_began:
            return path
        version = f"{status.st_ino:x}-{status.st_size:x}-{status.st_mtime_ns:x}"
        copy = os.path.join(self._folder, INPUTS, version, os.path.basename(path))
        if os.path.exists(copy):
            return copy
        if shutil.disk_usage(self._folder).free < _SPARE_DISK + status.st_size:
            raise OSError("under 1 GiB is free on the disk that holds the builds")
        with open(path, "rb") as file:
            is_thin = file.read(len(_THIN_ARCHIVE)) == _THIN_ARCHIVE
        os.makedirs(os.path.dirname(copy), exist_ok=True)
        unfinished = f"{copy}.{os.getpid()}"  # another link may be copying it too
        if is_thin:
            _archive_members(path, unfinished)
        else:
            shutil.copyfile(path, unfinished)
        os.replace(unfinished, copy)
        return copy

    def _naming_copy(self, word: str) -> str:
        """A word that names a file, alone or after `=`, changed to name its copy."""
        flag, equals, path = word.rpartition("=")
        if equals and not os.path.isfile(word):
            return f"{flag}={self._keep(path)}"
        return self._keep(word)

    def _keep_go_packages(self, listing: str, link_folder: str) -> str:
        """Go lists its inputs in a file. Return the path of one that lists their copies."""
        new_listing = os.path.join(link_folder, "importcfg")
        with open(listing) as old, open(new_listing, "w") as new:
            for line in old:
                if line.startswith("packagefile "):
                    new.write(self._naming_copy(line.rstrip()) + "\n")
                else:
                    new.write(line)
        return new_listing


def main() -> None:
    """Run the real linker, record what it did, and exit as it did."""
    store, name, *arguments = sys.argv[1:]
    linker = real_linker(name)
    status = os.spawnvp(os.P_WAIT, linker, [linker, *arguments])
    if status == 0:
        try:
            LinkStore(store).record(linker, expanded(arguments))
        except (OSError, ValueError) as error:  # this product is then measured as built
            with open(os.path.join(store, TROUBLE), "w", errors="replace") as file:
                file.write(f"its link could not be recorded: {error}")
    sys.exit(status)


if __name__ == "__main__":
    main()
