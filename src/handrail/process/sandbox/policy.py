"""What a sandbox allows, whichever backend enforces it."""

from dataclasses import dataclass
from typing import Literal

SandboxMode = Literal["workspace", "read-only", "off"]


@dataclass(frozen=True, slots=True)
class SandboxStatus:
    """What is in force. `backend` is "none" if the mode is off, or if no backend works."""

    mode: SandboxMode
    backend: str
    network: bool
    lacks: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.backend == "none":
            return "no sandbox" if self.mode == "off" else "no sandbox works"
        notes = [self.backend, *["network"] * self.network]
        if self.lacks:
            notes.append(f"lacks {', '.join(self.lacks)}")
        return f"sandbox {self.mode} ({'; '.join(notes)})"
