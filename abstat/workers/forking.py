"""The parent of one life's Python workers, which gives them all the same addresses.

The parent is the base interpreter, started with -S. Each child then becomes what its own side's
interpreter would have been. machine/forked_peers.py is the other end.
"""

from __future__ import annotations

import json
import os
import sys

from .main import main

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .channel import Message

_SIGKILL = 9  # importing signal would slow the start


def fork_workers(first_on_path: list[str], *, wants_site: bool) -> None:
    """Fork the children that abstat has described, and report on them until all have ended."""
    with open(int(sys.argv[-1])) as plan:
        children = json.load(plan)
    folder = os.getcwd()
    reports = {}
    for child in children:
        os.environ.clear()
        os.environ.update(child["env"])  # before the fork, at which the child's clock is opened
        pid = os.fork()
        if not pid:
            os.chdir(os.path.join(folder, child["folder"]))
            _take_files(child, children)
            _take_python(child["python"], wants_site=wants_site)
            sys.path[:0] = first_on_path
            main()
        reports[pid] = child["reports"]
    for child in children:
        for descriptor in child["pipes"]:
            os.close(descriptor)
    for pid, descriptor in reports.items():
        os.write(descriptor, b"%d\n" % pid)
    while reports:
        pid, status = os.wait()
        code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        _end_group(pid)
        os.write(reports.pop(pid), b"%d\n" % code)
    os._exit(0)


def _end_group(pid: int) -> None:
    """What a child has left running may hold its pipe open."""
    try:  # noqa: SIM105 (contextlib would slow the start)
        os.killpg(pid, _SIGKILL)
    except OSError:
        pass


def _take_files(child: Message, children: list[Message]) -> None:
    os.setpgid(0, 0)
    for number, output in enumerate(child["outputs"], start=1):
        os.dup2(output, number)
    for each in children:
        others_pipes = [] if each is child else each["pipes"]
        for descriptor in (each["reports"], *each["outputs"], *others_pipes):
            os.close(descriptor)
    sys.argv[1:] = map(str, child["pipes"])


def _take_python(python: str, *, wants_site: bool) -> None:
    """Take on a side's environment: `site` finds that from the interpreter's path."""
    sys.executable = os.path.abspath(python)
    prefix = os.path.dirname(os.path.dirname(sys.executable))
    if sys.version_info >= (3, 14) and os.path.isfile(os.path.join(prefix, "pyvenv.cfg")):
        sys.prefix = sys.exec_prefix = prefix  # which `site` no longer does
    if wants_site:
        _forget_flag("no_site")  # or multiprocessing would start its Pythons with -S
        import site  # noqa: F401


def _forget_flag(name: str) -> None:
    """Clear one of `sys.flags`, which can be neither changed nor made."""
    flags = sys.flags
    fields = {each: getattr(flags, each) for each in dir(flags) if not each.startswith("_")}
    in_order = [text.partition("=")[0] for text in repr(flags)[len("sys.flags(") :].split(", ")]
    fields[name] = 0
    vars(sys)["flags"] = type("flags", (tuple,), fields)(map(fields.get, in_order))
