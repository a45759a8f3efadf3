"""Run a program with its writes to some paths sent elsewhere, in a mount namespace of its own.

Usage: python overlay.py [PATH LAYER]... -- PROGRAM [ARGUMENT]...

A folder is overlaid with its layer, and a file is covered by its. Linux only. This runs before
each hook under test, so it imports nothing of Handrail.
"""

import ctypes
import os
import signal
import sys

_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_BIND, _RECURSIVE, _PRIVATE = 0x1000, 0x4000, 0x40000


def main(arguments: list[str]) -> None:
    end = arguments.index("--")
    folder, user, group = os.getcwd(), os.geteuid(), os.getegid()
    _call("unshare", _NEW_MOUNTS | (_NEW_USERS if user else 0))
    if user:
        settings = {"setgroups": "deny", "uid_map": f"{user} {user} 1"}
        for name, text in (settings | {"gid_map": f"{group} {group} 1"}).items():
            with open(f"/proc/self/{name}", "w", encoding="ascii") as file:
                file.write(text)
    _mount("/", _RECURSIVE | _PRIVATE)
    for path, layer in zip(arguments[:end:2], arguments[1:end:2], strict=True):
        if os.path.isdir(path):
            _overlay(path, layer)
        else:
            _mount(path, _BIND, source=layer)
    os.chdir(folder)  # the old one lies under the mounts
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # which Python ignores, as its children would
        signal.signal(number, signal.SIG_DFL)
    os.execv(arguments[end + 1], arguments[end + 1 :])


def _overlay(folder: str, layer: str) -> None:
    work = f"{layer}-work-{os.getpid()}"
    os.mkdir(work)
    # By descriptor, since a comma or a colon in a name would end the option.
    folders = {"lowerdir": folder, "upperdir": layer, "workdir": work}
    options = [f"{key}=/proc/self/fd/{os.open(path, os.O_RDONLY)}" for key, path in folders.items()]
    options += ["volatile", "index=off", "userxattr"]
    _mount(folder, 0, source="overlay", options=",".join(options))


def _mount(path: str, flags: int, source: str = "none", options: str = "") -> None:
    names = map(os.fsencode, (source, path, "overlay"))
    _call("mount", *names, ctypes.c_ulong(flags), options.encode())


def _call(function: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(f"{function}: {os.strerror(ctypes.get_errno())}")


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except OSError as error:
        sys.stderr.write(f"could not shield the project from the hook: {error}\n")
        sys.exit(126)
