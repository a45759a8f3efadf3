"""The launcher: a command's parent on Linux, which confines it and answers its system calls.

It runs in a bare interpreter, so its modules import only each other and what is quick to load.
"""

import marshal
import os
import sys
from collections.abc import Mapping
from importlib.machinery import SourceFileLoader
from pathlib import Path

_MODULES = ("kernel", "file_calls", "socket_calls", "supervisor")
_START = f"""import marshal, os, sys
for name in {_MODULES}:
    module = sys.modules["{__name__}." + name] = type(sys)(name)
    exec(marshal.loads(bytes.fromhex(os.environ.pop("LAUNCHER_" + name))), vars(module))
module.main(sys.argv[1], sys.argv[2:])"""


def _compiled(name: str) -> str:
    loader = SourceFileLoader(name, str(Path(__file__).with_name(f"{name}.py")))
    return marshal.dumps(loader.get_code(name)).hex()


# The code is read now, and passed in variables: its files may lie in the project.
VARIABLES = ["/usr/bin/env", *(f"LAUNCHER_{name}={_compiled(name)}" for name in _MODULES)]


def program(mode: str, rules: Mapping[Path, str], exceptions: Mapping[Path, str]) -> list[str]:
    """Return the words that start it, somewhere after `VARIABLES`. See `supervisor.main`."""
    words = [os.path.realpath(sys.executable), "-I", "-S", "-c", _START, mode]
    for table in (rules, exceptions):
        words += [*(word for path, access in table.items() for word in (access, str(path))), "--"]
    return words
