"""The real OpenHands, each release in a Python 3.12 environment of its own under .tools/.

An environment is built on first use. To use a ready one instead, name its folder in
REFERENCE_SDK or REFERENCE_CLI.
"""

import fcntl
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support.environments import TOOLS, install

PYTHON = "3.12"
AS_OF = "2026-12-25"  # their dependencies are unpinned, and a later one has broken them before


@dataclass(frozen=True)
class Reference:
    name: str
    requirements: tuple[str, ...]

    def program(self, name="python"):
        """The path of a program in this environment, which is built if need be."""
        ready = os.environ.get("REFERENCE_" + self.name.upper())
        return (Path(ready) if ready else _build(self)) / "bin" / name


SDK = Reference("sdk", tuple(f"openhands-{p}==1.58.2" for p in ("sdk", "tools", "agent-server")))
CLI = Reference("cli", ("openhands==1.16.0",))
AGNIX = Reference("agnix", ("agnix",))
CLI_SDK = CLI  # SDK 1.21.0 no longer imports without the pins that the CLI adds


def isolated(home):
    """Variables for running OpenHands with none of the user's settings and none of its downloads.

    The CLI also fetches public skills at each launch, so git may use no transport but files.
    """
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "TMUX_TMPDIR": str(home),
        "LANG": "C.UTF-8",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_MODE": "PRODUCTION",  # otherwise litellm looks for a .env file
        "FASTMCP_CHECK_FOR_UPDATES": "off",
        "OPENHANDS_SUPPRESS_BANNER": "1",
        "GIT_ALLOW_PROTOCOL": "file",
        "GIT_CONFIG_NOSYSTEM": "1",
    }


def _build(reference):
    folder = TOOLS / f"openhands-{reference.name}"
    stamp, wanted = folder / "stamp.txt", "\n".join((*reference.requirements, AS_OF)) + "\n"
    TOOLS.mkdir(exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != wanted:
            print(f"Installing {' '.join(reference.requirements)}", file=sys.stderr)
            install(folder, PYTHON, "--exclude-newer", AS_OF, *reference.requirements)
            stamp.write_text(wanted)
    return folder
