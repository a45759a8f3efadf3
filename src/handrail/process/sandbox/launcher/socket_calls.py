"""Keeping a command's sockets to itself where it has no network namespace.

With the network off, each socket is tied to the loopback device, and may connect only to a port on
which the sandbox itself listens.
"""

import _socket  # `socket` would double the start-up
import errno
import os
import sys

from handrail.process.sandbox.launcher.kernel import ABI_UNIX_SOCKETS, abi, read_memory

_INTERNET = (_socket.AF_INET, _socket.AF_INET6)


class SocketRules:
    def __init__(self, *, network: bool) -> None:
        self._own: set[int] = set()  # the inodes of the sockets that were handed out
        self._families = [_socket.AF_NETLINK, *_INTERNET * network]
        self._families += [_socket.AF_UNIX] * (abi() >= ABI_UNIX_SOCKETS)

    def check(self, pid: int, call: str, arguments: list[int]) -> int | None:
        """Raise if a call is refused. Return a socket to hand out in its place, if any."""
        if call == "socket":
            return self._make(*(each & 0x7FFFFFFF for each in arguments[:3]))
        if error := self._connect_error(pid, arguments[1]):
            raise OSError(error, call)
        return None

    def _make(self, family: int, kind: int, protocol: int) -> int | None:
        if family in self._families:
            return None
        if family not in _INTERNET or kind & 0xF != _socket.SOCK_STREAM:
            raise OSError(errno.EPERM, "not allowed")
        made = _socket.socket(family, kind, protocol)
        made.setsockopt(_socket.SOL_SOCKET, _socket.SO_BINDTODEVICE, b"lo")
        self._own.add(os.fstat(made.fileno()).st_ino)
        return made.detach()

    def _connect_error(self, pid: int, pointer: int) -> int:
        """Return why a connection is refused, or 0 if it is to one of the sandbox's own servers."""
        address = read_memory(pid, pointer, 24).ljust(24, b"\0")
        family = int.from_bytes(address[:2], sys.byteorder)
        if family not in _INTERNET:
            return 0
        host = address[4:8] if family == _socket.AF_INET else address[8:]
        host = host.removeprefix(bytes(10) + b"\xff\xff")
        if any(host[:-1]) and not (len(host) == 4 and host[0] == 127):
            return errno.ENETUNREACH
        port, servers = f":{address[2:4].hex().upper()}", set()
        for table in filter(os.path.exists, ("/proc/net/tcp", "/proc/net/tcp6")):
            with open(table) as rows:
                for row in map(str.split, rows):
                    if row[3] not in ("st", "0A"):  # the heading and the listeners come first
                        break
                    if row[1].endswith(port):
                        servers.add(int(row[9]))
        return 0 if servers and servers <= self._own else errno.ECONNREFUSED
