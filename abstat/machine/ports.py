"""Ports on this machine: free ones, and which processes hold the others."""

import contextlib
import os
import socket
from collections.abc import Iterable, Iterator

_LOOPBACK = ("127.0.0.1", "::1")
_CONNECT_PATIENCE = 1.0  # seconds
# The columns of /proc/net/tcp and its like.
_LOCAL_ADDRESS = 1
_STATE = 3
_INODE = 9
_LISTENING = "0A"
_UNCONNECTED = "07"


def free_ports(count: int) -> list[int]:
    """So many different ports that nothing uses."""
    with contextlib.ExitStack() as stack:
        ports = []
        for _ in range(count):
            holder = stack.enter_context(socket.socket())
            holder.bind((_LOOPBACK[0], 0))
            ports.append(holder.getsockname()[1])
        return ports


def accepts(port: int) -> bool:
    """Whether a connection to this port of the loopback interface succeeds."""
    for host in _LOOPBACK:
        with contextlib.suppress(OSError):
            socket.create_connection((host, port), _CONNECT_PATIENCE).close()
            return True
    return False


def _sockets_in(table: str) -> Iterator[tuple[str, int, str]]:
    """The state, the port and the name of each socket, as a link in /proc/PID/fd gives it."""
    with contextlib.suppress(OSError), open(f"/proc/net/{table}") as lines:
        next(lines)
        for line in lines:
            columns = line.split()
            port = int(columns[_LOCAL_ADDRESS].rpartition(":")[2], 16)
            yield columns[_STATE], port, f"socket:[{columns[_INODE]}]"


def listening_sockets(*, with_udp: bool = False) -> dict[str, int]:
    """The port of each socket that waits for clients, by its name."""
    ports = {}
    for table in ("tcp", "tcp6"):
        for state, port, name in _sockets_in(table):
            if state != _LISTENING:  # those come first, and a load leaves thousands of others
                break
            ports[name] = port
    if not with_udp:
        return ports
    for table in ("udp", "udp6"):
        for state, port, name in _sockets_in(table):
            if state == _UNCONNECTED:
                ports[name] = port
    return ports


def open_files(pids: Iterable[int]) -> set[str]:
    """The paths of the files that these processes have open, and the names of their sockets."""
    names = set()
    for pid in pids:
        with contextlib.suppress(OSError), os.scandir(f"/proc/{pid}/fd") as links:
            for link in links:
                with contextlib.suppress(OSError):
                    names.add(os.readlink(link))
    return names


def ports_of(pids: Iterable[int], *, with_udp: bool = False) -> set[int]:
    """The ports on which these processes wait for clients."""
    own = open_files(pids)
    if not own:
        return set()
    return {port for name, port in listening_sockets(with_udp=with_udp).items() if name in own}
