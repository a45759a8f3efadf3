"""Running programs that reach out on their own in a network namespace that has only loopback."""

import fcntl
import socket
import struct

UNSHARE = ("unshare", "--map-root-user", "--net")


def bring_up_loopback():
    """Call this first in the process that `UNSHARE` started."""
    set_flags, up = 0x8914, 0x1  # SIOCSIFFLAGS, IFF_UP
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))
