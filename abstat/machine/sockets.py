"""The addresses in a watched run's log, and whether its connections stay within the run."""

import os
from collections.abc import Collection
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import NamedTuple

_UNIX = "UNIX"


class Address(NamedTuple):
    """What a socket is bound or connected to."""

    protocol: str  # such as TCP, UDP or UNIX, whatever the version of IP
    port: int  # 0 for a Unix socket
    host: str  # an IP address; for a Unix socket, its path or @NAME

    @property
    def is_file(self) -> bool:
        """Whether it is a Unix socket with a path."""
        return self.host.startswith("/")

    @property
    def fixed_name(self) -> str | None:
        """What binding it takes from all other programs. None for port 0, and for a file."""
        if self.port:
            return f"{self.protocol} port {self.port}"
        if self.protocol == _UNIX and not self.is_file:
            return f"the socket {self.host}"
        return None

    def __str__(self) -> str:
        if self.protocol == _UNIX:
            return self.host
        return f"{self.protocol} port {self.port} of {self.host}"

    def is_among(self, own: Collection["Address"]) -> bool:
        """Whether what is sent here goes to a socket that has one of these addresses."""
        if self.protocol == _UNIX:
            return self in own
        if not self.port:  # as in a ping, which the host answers
            return False
        if self in own:
            return True
        host = ip_address(self.host)
        if not host.is_loopback and not host.is_unspecified:
            return False
        return any(self._replace(host=anywhere) in own for anywhere in ("0.0.0.0", "::"))


def address_in(text: str) -> Address:
    """Read an address as native/watch.h describes it. Two spellings of one come out equal."""
    protocol, port, host = text.split(" ", 2)
    if protocol != _UNIX:
        # Multipath TCP, with which Go listens, takes plain connections on TCP's own ports.
        protocol = protocol.removesuffix("v6").replace("MPTCP", "TCP")
        host = str(_unmapped(ip_address(host)))
    elif host.startswith("/"):
        host = os.path.realpath(host)
    return Address(protocol, int(port), host)


def _unmapped(host: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    if isinstance(host, IPv6Address) and host.ipv4_mapped:
        return host.ipv4_mapped
    return host
