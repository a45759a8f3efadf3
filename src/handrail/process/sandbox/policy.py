"""What a sandbox allows, whichever backend enforces it."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

SandboxMode = Literal["workspace", "read-only", "off"]
Access = Literal["write", "read", "none"]
TMP = Path("/tmp")


@dataclass(frozen=True)
class SandboxPolicy:
    """The access to each real path. The nearest rule decides, and with none a path can be read."""

    rules: Mapping[Path, Access]
    # Protected and secret files of a writable folder. They need not exist.
    exceptions: Mapping[Path, Access] = field(default_factory=dict)
    network: bool = False
    overlays: tuple[Path, ...] = ()  # folders that seem writable, and are never changed
    private_tmp: Path | None = None  # stands for /tmp, apart from what has a rule

    def access(self, path: Path) -> Access:
        name = _name(path)
        while name and name not in self._by_name:
            name = name.rpartition("/")[0]
        return self._by_name.get(name or "/", "read")

    def is_replaced(self, path: Path) -> bool:
        """Return whether commands find something in `private_tmp` in place of this path."""
        if not (self.private_tmp and path.is_relative_to(TMP)):
            return False
        top = Path(*path.parts[:3])
        return top not in self._shown_in_tmp

    def in_order(self) -> list[tuple[Path, Access]]:
        """Return the rules and exceptions, with each folder before what it holds."""
        return sorted({**self.rules, **self.exceptions}.items(), key=lambda rule: str(rule[0]))

    @cached_property
    def _shown_in_tmp(self) -> set[Path]:
        shown = (path for path, access in self.rules.items() if access != "none")
        return {Path(*path.parts[:3]) for path in shown if TMP in path.parents}

    @cached_property
    def _by_name(self) -> dict[str, Access]:
        return {_name(path): access for path, access in {**self.rules, **self.exceptions}.items()}


def _name(path: Path) -> str:
    return str(path).casefold() if sys.platform == "darwin" else str(path)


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
