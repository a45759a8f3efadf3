"""Starting a command under a seccomp filter, and answering the calls that the filter holds up."""

import _signal  # type: ignore[import-not-found]  # `signal` would double the start-up
import _socket
import _thread
import ctypes
import errno
import fcntl
import os
import struct
import sys

from handrail.process.sandbox.launcher.file_calls import CALLS, WRITING, FileRules
from handrail.process.sandbox.launcher.kernel import (
    SET_CHILD_SUBREAPER,
    SET_DUMPABLE,
    SET_NO_NEW_PRIVS,
    drop_capabilities,
    libc,
    restrict,
    syscall,
)
from handrail.process.sandbox.launcher.socket_calls import SocketRules

_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")

# From linux/seccomp.h and linux/filter.h.
_ALLOW, _ASK, _PRETEND, _REFUSE = 0x7FFF0000, 0x7FC00000, 0x50000, 0x50000 | errno.EPERM
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_SET, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_RECEIVE, _ANSWER, _ANSWER_WITH_FILE, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40182103, 0x40082104
_NEW_LISTENER, _WAIT_KILLABLE, _SYNC_WAKE_UP, _AND_RETURN_IT = 8, 32, 1, 2
_X32_CALLS, _MSG_FASTOPEN = 0x40000000, 0x20000000
_BY_PROCESSOR = {  # each call's number on x86-64, and on ARM64 if it has one
    "open": (2, 0), "creat": (85, 0), "truncate": (76, 45), "chmod": (90, 0), "mkdir": (83, 0),
    "mknod": (133, 0), "symlink": (88, 0), "rmdir": (84, 0), "unlink": (87, 0), "link": (86, 0),
    "rename": (82, 0), "openat": (257, 56), "fchmodat": (268, 53), "mkdirat": (258, 34),
    "mknodat": (259, 33), "symlinkat": (266, 36), "unlinkat": (263, 35), "linkat": (265, 37),
    "renameat": (264, 38), "renameat2": (316, 276), "socket": (41, 198), "connect": (42, 203),
    "sendto": (44, 206), "sendmsg": (46, 211), "sendmmsg": (307, 269), "mount": (165, 40),
    "pivot_root": (155, 41), "prctl": (157, 167), "seccomp": (317, 277),
    "io_uring_setup": (425, 425), "open_tree": (428, 428), "fsopen": (430, 430),
    "open_tree_attr": (467, 467), "openat2": (437, 437), "fchmodat2": (452, 452),
}  # fmt: skip
_IS_ARM = os.uname().machine == "aarch64"  # on any third kind, the probe fails
_ARCHITECTURE = 0xC00000B7 if _IS_ARM else 0xC000003E
_NUMBERS = {call: both[_IS_ARM] for call, both in _BY_PROCESSOR.items() if both[_IS_ARM]}
# With these, a file could be reached by another name, or with no call at all.
_REFUSED = ("mount", "pivot_root", "open_tree", "open_tree_attr", "fsopen", "io_uring_setup")


def main(mode: str, words: list[str]) -> None:
    """Run `[ACCESS PATH]... -- [ACCESS PATH]... -- COMMAND...`: rules, exceptions and a command.

    `mode` is "files" inside bubblewrap, which enforces the rules. Otherwise Landlock does, and it
    is "network" or "loopback".
    """
    rules, exceptions = _take_table(words), _take_table(words)
    libc.prctl(SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # only an ancestor may read a caller's memory
    ours, theirs = _socket.socketpair()
    sys.excepthook = lambda _, error, __: _stop(error)
    sys.unraisablehook = lambda failure: _stop(failure.exc_value)  # or every call would hang
    if not (child := os.fork()):
        if mode != "files":
            devices = {f"/dev/{name}": "write" for name in _DEVICES}
            restrict({"/": "read", "/dev": "none", **devices, **rules})
            drop_capabilities()
        questions = struct.pack("i", _install(_filter(mode, set(exceptions.values()))))
        theirs.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, questions)])
        for ignored in (_signal.SIGPIPE, _signal.SIGXFSZ):
            _signal.signal(ignored, _signal.SIG_DFL)
        os.execvp(words[0], words)
    libc.prctl(SET_DUMPABLE, 0, 0, 0, 0)  # so that the command cannot trace us
    _signal.signal(_signal.SIGINT, _signal.SIG_IGN)
    theirs.close()
    judges = FileRules(rules, exceptions), SocketRules(network=mode == "network")
    for _, _, sent in ours.recvmsg(1, _socket.CMSG_SPACE(4))[1]:
        _thread.start_new_thread(_answer, (struct.unpack("i", sent)[0], *judges))
    while (ended := os.wait())[0] != child:
        pass
    status = os.waitstatus_to_exitcode(ended[1])
    os._exit(status if status >= 0 else 128 - status)


def _stop(error: BaseException | None) -> None:
    """Say why, and exit. The kernel then refuses each call that it would have asked about."""
    is_nested = isinstance(error, OSError) and error.errno == errno.EBUSY
    cause = "this is already inside a sandbox that has one" if is_nested else repr(error)
    os.write(2, f"the sandbox's supervisor cannot run: {cause}\n".encode())
    os._exit(125)


def _take_table(words: list[str]) -> dict[str, str]:
    end = words.index("--")
    table = dict(zip(words[1:end:2], words[:end:2], strict=True))
    del words[: end + 1]
    return table


def _filter(mode: str, exceptions: set[str]) -> list[tuple[int, ...]]:
    """Return the filter's program. It asks only about the calls that could be refused."""
    refuse, allow = (_RETURN, 0, 0, _REFUSE), (_RETURN, 0, 0, _ALLOW)
    program: list[tuple[int, ...]] = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, _ARCHITECTURE), refuse]
    program += [(_LOAD, 0, 0, 0), (_IF_AT_LEAST, 0, 1, _X32_CALLS), refuse]

    def add(call: str, verdict: int, test: int = 0, argument: int = 0, value: int = 0) -> None:
        steps = [(_RETURN, 0, 0, verdict)]
        if test:
            steps = [(_LOAD, 0, 0, 16 + 8 * argument), (test, 0, 1, value), *steps, allow]
        if call in _NUMBERS:
            program.extend([(_IF_EQUAL, 0, len(steps), _NUMBERS[call]), *steps])

    for call in _REFUSED:
        add(call, _REFUSE)
    add("prctl", _PRETEND, _IF_EQUAL, 0, SET_DUMPABLE)  # or we could not read its paths
    if mode == "files" or "none" not in exceptions:  # the first step that matches decides
        add("open", _ASK if exceptions else _ALLOW, _IF_SET, 1, WRITING)
        add("openat", _ASK if exceptions else _ALLOW, _IF_SET, 2, WRITING)
    for call in CALLS if exceptions else ():
        add(call, _ASK)
    if mode != "files":
        add("socket", _ASK)
        add("connect", _ALLOW if mode == "network" else _ASK)
        for call, flags in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3)):  # they can connect too
            add(call, _REFUSE, _IF_SET, flags, _MSG_FASTOPEN)
    return [*program, allow]


def _install(program: list[tuple[int, ...]]) -> int:
    """Install a filter, and return the file on which its questions arrive."""
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    given = struct.pack("HP", len(program), ctypes.addressof(code))
    libc.prctl(SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    try:
        return syscall(_NUMBERS["seccomp"], 1, _NEW_LISTENER | _WAIT_KILLABLE, given)
    except OSError:  # before Linux 5.19
        return syscall(_NUMBERS["seccomp"], 1, _NEW_LISTENER, given)


def _answer(questions: int, files: FileRules, sockets: SocketRules) -> None:
    names = {number: name for name, number in _NUMBERS.items()}
    libc.ioctl(questions, _SET_FLAGS, _SYNC_WAKE_UP)  # quicker, from Linux 6.6
    while True:
        question = bytearray(80)
        try:
            fcntl.ioctl(questions, _RECEIVE, question)
        except OSError:  # the caller was interrupted
            continue
        key, pid, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", question)
        call, error = names[number], 0
        try:
            rules = files if call in CALLS else sockets
            if (file := rules.check(pid, call, arguments)) is not None:
                flags = arguments[2 if call == "openat" else 1] & os.O_CLOEXEC
                answer = struct.pack("QIIII", key, _AND_RETURN_IT, file, 0, flags)
                try:
                    fcntl.ioctl(questions, _ANSWER_WITH_FILE, answer)
                finally:
                    os.close(file)
                continue
        except OSError as failure:
            error = failure.errno or errno.EPERM
        answer = struct.pack("QqiI", key, 0, -error, not error)
        libc.ioctl(questions, ctypes.c_ulong(_ANSWER), answer)
