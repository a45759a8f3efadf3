"""Runs a command under Landlock and seccomp: `launcher NETWORK [ACCESS PATH]... -- COMMAND...`.

It runs alone, in a bare interpreter, and stays as the command's parent to answer its calls for
sockets. With the network off, each socket is tied to the loopback device, and may connect only to
a port on which the sandbox itself listens.
"""

import _signal  # type: ignore[import-not-found]  # `signal` and `socket` would double the start-up
import _socket
import _thread
import ctypes
import errno
import fcntl
import os
import struct
import sys

_libc = ctypes.CDLL(None, use_errno=True)

# From linux/landlock.h.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_MAKE_DEVICES, _TRUNCATE, _IOCTL, _CONNECT_UNIX = 1 << 6 | 1 << 11, 1 << 14, 1 << 15, 1 << 16
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL | _CONNECT_UNIX
_RIGHTS = {"none": 0, "read": _EXECUTE | _READ_FILE, "write": ~_MAKE_DEVICES}
_RIGHTS_KNOWN = {1: 13, 2: 14, 3: 15, 4: 15, 5: 16, 6: 16, 7: 16, 8: 16}  # by ABI; later, 17
ABI_TRUNCATE, ABI_SIGNALS, ABI_UNIX_SOCKETS = 3, 6, 9
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")

# From linux/seccomp.h and linux/filter.h.
_ALLOW, _ASK, _REFUSE = 0x7FFF0000, 0x7FC00000, 0x50000 | errno.EPERM
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_SET, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_RECEIVE, _ANSWER, _ANSWER_WITH_FILE = 0xC0502100, 0xC0182101, 0x40182103
_IO_URING_SETUP, _X32_CALLS, _MSG_FASTOPEN = 425, 0x40000000, 0x20000000
_ARCHITECTURE, _SECCOMP, _SOCKET, _CONNECT, _SENDTO, _SENDMSG, _SENDMMSG = {
    "aarch64": (0xC00000B7, 277, 198, 203, 206, 211, 269),
}.get(os.uname().machine, (0xC000003E, 317, 41, 42, 44, 46, 307))  # on any other, the probe fails
_SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS = 36, 38


def abi() -> int:
    """Return the kernel's version of Landlock, or 0."""
    return max(0, int(_libc.syscall(_CREATE_RULESET, None, 0, 1))) if sys.platform == "linux" else 0


def restrict(rules: dict[str, str]) -> None:
    """Confine this thread to `rules`, which give the access to each path as in a policy."""
    version = abi()
    handled = (1 << _RIGHTS_KNOWN.get(version, 17)) - 1
    scopes = 3 if version >= ABI_SIGNALS else 0  # signals and abstract sockets
    ruleset = _call(_CREATE_RULESET, struct.pack("QQQ", handled, 0, scopes), 24, 0)

    def grant(path: str, rights: int) -> None:
        try:
            file = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            return
        rights &= handled if os.path.isdir(path) else handled & _FILE_RIGHTS
        _libc.syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, file), 0)
        os.close(file)

    def grant_around(path: str, rights: int) -> None:
        """Grant a tree. Rules only add, so a folder with a stricter part is granted by entry."""
        prefix = path.rstrip("/") + "/"
        holes = [
            access for each, access in rules.items() if each.startswith(prefix) and each != path
        ]
        shared = rights
        for access in holes:
            shared &= _RIGHTS[access]
        if shared:
            grant(path, shared)
        if shared != rights and os.access(path, os.R_OK):
            for name in os.listdir(path):
                if prefix + name not in rules:
                    grant_around(prefix + name, rights)

    grant("/", _READ_DIR)
    for path, access in rules.items():
        grant_around(path, _RIGHTS[access])
    _libc.prctl(_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _call(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _call(number: int, *arguments: object) -> int:
    if (result := int(_libc.syscall(number, *arguments))) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _drop_capabilities() -> None:
    """Leave root only CAP_DAC_OVERRIDE, for another user's checkout. Landlock still binds it."""
    header = struct.pack("II", 0x20080522, 0)
    if _libc.capset(header, struct.pack("6I", 2, 2, 0, 0, 0, 0)):
        _libc.capset(header, bytes(24))


def _filter_calls(network: bool) -> int:
    """Install the seccomp filter, and return the file on which its questions arrive."""
    refuse, allow = (_RETURN, 0, 0, _REFUSE), (_RETURN, 0, 0, _ALLOW)
    program = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, _ARCHITECTURE), refuse, (_LOAD, 0, 0, 0)]
    program += [(_IF_AT_LEAST, 0, 1, _X32_CALLS), refuse]
    verdicts = {_IO_URING_SETUP: _REFUSE, _SOCKET: _ASK, _CONNECT: _ALLOW if network else _ASK}
    for number, verdict in verdicts.items():
        program += [(_IF_EQUAL, 0, 1, number), (_RETURN, 0, 0, verdict)]
    for number, flags in ((_SENDTO, 3), (_SENDMSG, 2), (_SENDMMSG, 3)):  # these can connect too
        program += [(_IF_EQUAL, 0, 4, number), (_LOAD, 0, 0, 16 + 8 * flags)]
        program += [(_IF_SET, 0, 1, _MSG_FASTOPEN), refuse, allow]
    program.append(allow)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    return _call(_SECCOMP, 1, 8, struct.pack("HP", len(program), ctypes.addressof(code)))


def _supervise(questions: int, network: bool) -> None:
    own: set[int] = set()  # the inodes of the sockets that were handed out
    families = (_socket.AF_NETLINK, *[_socket.AF_UNIX] * (abi() >= ABI_UNIX_SOCKETS))
    while True:
        question = bytearray(80)
        try:
            fcntl.ioctl(questions, _RECEIVE, question)
        except OSError:  # the caller was interrupted
            continue
        key, pid, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", question)
        first, kind, protocol = (each & 0xFFFFFFFF for each in arguments[:3])
        is_internet, error = first in (_socket.AF_INET, _socket.AF_INET6), 0
        try:
            if number == _CONNECT:
                error = _connect_error(pid, arguments[1], own)
            elif is_internet and not network and kind & 0xF == _socket.SOCK_STREAM:
                made = _socket.socket(first, kind, protocol)
                made.setsockopt(_socket.SOL_SOCKET, _socket.SO_BINDTODEVICE, b"lo")
                own.add(os.fstat(made.fileno()).st_ino)
                answer = struct.pack("QIIII", key, 2, made.fileno(), 0, kind & os.O_CLOEXEC)
                try:
                    fcntl.ioctl(questions, _ANSWER_WITH_FILE, answer)
                finally:
                    made.close()
                continue
            elif first not in families and not (is_internet and network):
                error = errno.EPERM
        except OSError as failure:
            error = failure.errno or errno.EPERM
        _libc.ioctl(
            questions, ctypes.c_ulong(_ANSWER), struct.pack("QqiI", key, 0, -error, not error)
        )


def _connect_error(pid: int, pointer: int, own: set[int]) -> int:
    """Return why a connection is refused, or 0 if it is to one of the sandbox's own servers."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        address = os.pread(memory.fileno(), 24, pointer & (1 << 63) - 1).ljust(24, b"\0")
    family = int.from_bytes(address[:2], sys.byteorder)
    if family not in (_socket.AF_INET, _socket.AF_INET6):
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
    return 0 if servers and servers <= own else errno.ECONNREFUSED


def main(network: bool, words: list[str]) -> None:
    end = words.index("--")
    rules = {"/": "read", "/dev": "none", **{f"/dev/{name}": "write" for name in _DEVICES}}
    rules |= zip(words[1:end:2], words[:end:2], strict=True)
    _libc.prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # only an ancestor may read a caller's memory
    ours, theirs = _socket.socketpair()
    if not (child := os.fork()):
        restrict(rules)
        _drop_capabilities()
        questions = struct.pack("i", _filter_calls(network))
        theirs.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, questions)])
        for ignored in (_signal.SIGPIPE, _signal.SIGXFSZ):
            _signal.signal(ignored, _signal.SIG_DFL)
        os.execvp(words[end + 1], words[end + 1 :])
    _signal.signal(_signal.SIGINT, _signal.SIG_IGN)
    theirs.close()
    for _, _, sent in ours.recvmsg(1, _socket.CMSG_SPACE(4))[1]:
        _thread.start_new_thread(_supervise, (struct.unpack("i", sent)[0], network))
    while (ended := os.wait())[0] != child:
        pass
    status = os.waitstatus_to_exitcode(ended[1])
    os._exit(status if status >= 0 else 128 - status)


if __name__ == "__main__":
    main(sys.argv[1] == "network", sys.argv[2:])
