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

_KEPT_VARIABLES = re.compile(r"PATH|COMPILER_PATH|COLLECT_.*|LD_.*|LIBRARY_PATH|GO[A-Z0-9]+")
_SHARED_LIBRARY = re.compile(r"\.so(\.\d+)*$")
_SPARE_DISK = 1 << 30


def real_linker(name: str) -> str:
    """Found as the compiler would have found it. GCC calls any linker `real-ld`."""
    if os.path.isabs(name):
        return name
    if name == "real-ld":
        chosen = re.findall(r"'-fuse-ld=(\w+)'", os.environ.get("COLLECT_GCC_OPTIONS", ""))
        name = f"ld.{chosen[-1]}" if chosen else "ld"
    folders = [*os.environ.get("COMPILER_PATH", "").split(":"), *os.get_exec_path()]
    others = [f for f in folders if f and not os.path.exists(os.path.join(f, "abstat-shims"))]
    return shutil.which(name, path=":".join(others)) or name


def expanded(arguments: list[str]) -> list[str]:
    words = []
    for argument in arguments:
        if argument.startswith("@") and os.path.isfile(argument[1:]):
            with open(argument[1:], errors="surrogateescape") as file:
                words += expanded(shlex.split(file.read()))
        else:
            words.append(argument)
    return words


class Store:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._began = os.stat(os.path.join(folder, "shims")).st_mtime_ns

    def keep(self, path: str) -> str:
        """A copy of a file that this build made, since it may remove or remake it."""
        if not os.path.isfile(path) or _SHARED_LIBRARY.search(path):
            return path
        status = os.stat(path)
        if status.st_ctime_ns < self._began:
            return path
        version = f"{status.st_ino:x}-{status.st_size:x}-{status.st_mtime_ns:x}"
        copy = os.path.join(self.folder, "inputs", version, os.path.basename(path))
        if not os.path.exists(copy):
            if shutil.disk_usage(self.folder).free < _SPARE_DISK + status.st_size:
                raise OSError("the disk is nearly full")
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            with open(path, "rb") as file:
                if file.read(7) == b"!<thin>":  # its members are named from where it lies
                    return path
            shutil.copyfile(path, f"{copy}.{os.getpid()}")
            os.replace(f"{copy}.{os.getpid()}", copy)
        return copy

    def kept(self, word: str) -> str:
        """A word that names a file, alone or after `=`, as naming its copy."""
        flag, equals, path = word.rpartition("=")
        if equals and not os.path.isfile(word):
            return f"{flag}={self.keep(path)}"
        return self.keep(word)

    def record(self, linker: str, arguments: list[str]) -> None:
        if "-o" not in arguments or "-r" in arguments:
            return
        at = arguments.index("-o")
        output, words = arguments[at + 1], arguments[:at] + arguments[at + 2 :]
        if not os.path.isfile(output):
            return
        own = tempfile.mkdtemp(prefix="link-", dir=self.folder)
        for index, word in enumerate(words):
            if words[index - 1] == "-importcfg":  # Go lists its inputs in a file
                words[index] = os.path.join(own, "importcfg")
                with open(word) as listing, open(words[index], "w") as copy:
                    copy.writelines(self._import(line) for line in listing)
            elif words[index - 1] not in ("-soname", "-h"):
                words[index] = self.kept(word)
        shutil.copyfile(output, os.path.join(own, "output"))
        env = {name: os.environ[name] for name in os.environ if _KEPT_VARIABLES.fullmatch(name)}
        with open(os.path.join(own, "link.json"), "w") as file:
            json.dump({"linker": linker, "words": words, "cwd": os.getcwd(), "env": env}, file)

    def _import(self, line: str) -> str:
        return f"{self.kept(line.rstrip())}\n" if line.startswith("packagefile ") else line


def main() -> None:
    folder, name, *arguments = sys.argv[1:]
    linker = real_linker(name)
    status = os.spawnvp(os.P_WAIT, linker, [linker, *arguments])
    if status == 0:
        try:  # noqa: SIM105
            Store(folder).record(linker, expanded(arguments))
        except (OSError, ValueError):  # this product is then measured as built
            pass
    sys.exit(status)


if __name__ == "__main__":
    main()
