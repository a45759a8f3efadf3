"""The launcher: a command's parent on Linux, which confines it and answers its system calls.

It runs in a bare interpreter, so its modules import only each other and what is quick to load.
"""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

_MODULES = ("kernel", "file_calls", "socket_calls", "supervisor")
_START = f"""import os, sys
for name in {_MODULES}:
    module = sys.modules["{__name__}." + name] = type(sys)(name)
    exec(os.environ.pop("LAUNCHER_" + name), vars(module))
module.main(sys.argv[1], sys.argv[2:])"""
# The sources are read now, and passed in variables: the files may lie in the project.
VARIABLES = [
    "/usr/bin/env",
    *(f"LAUNCHER_{n}={Path(__file__).with_name(f'{n}.py').read_text()}" for n in _MODULES),
]


def program(mode: str, rules: Mapping[Path, str], exceptions: Mapping[Path, str]) -> list[str]:
    """Return the words that start it, somewhere after `VARIABLES`. See `supervisor.main`."""
    words = [os.path.realpath(sys.executable), "-I", "-S", "-c", _START, mode]
    for table in (rules, exceptions):
        words += [*(word for path, access in table.items() for word in (access, str(path))), "--"]
    return words
