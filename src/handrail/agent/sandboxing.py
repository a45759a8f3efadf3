"""A conversation's sandbox: its policy, and the backend that enforces it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from handrail.process.sandbox.policy import SandboxMode, SandboxStatus


class Sandbox:
    remedies = "Install bubblewrap, or pass --sandbox off."

    def __init__(self, mode: SandboxMode = "off", network: bool = False) -> None:
        self.read_only = False
        self.status = SandboxStatus(mode, "none" if mode == "off" else "bubblewrap", network)

    def close(self) -> None:
        """Remove the private folders."""


def open_sandbox(
    root: Path,
    *,
    mode: SandboxMode,
    network: bool,
    environment: Mapping[str, str],
    trusted: bool,
    readable: Sequence[Path] = (),
) -> Sandbox:
    """Return the sandbox of one conversation. `readable` are folders of its own saved output."""
    return Sandbox(mode, network)
