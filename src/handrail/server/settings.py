"""What the operator has chosen, and the server's limits."""

import hmac
import os
from dataclasses import dataclass, field
from pathlib import Path

from starlette.exceptions import HTTPException

from handrail.agent.options import ConversationOptions
from handrail.places import state_dir

MAX_BODY = 10 << 20  # bytes in a request or a socket's frame
MAX_TEXT = 1_000_000  # characters in a message; redacting more for the log would hold up others
MAX_FILE = 100 << 20  # bytes in an upload or a download
MAX_OPEN = 128  # conversations; past it, the longest idle are closed, and reopen when they are used
_CONFIGURATION = (".handrail", ".openhands", ".agents")


@dataclass(frozen=True)
class Settings:
    defaults: ConversationOptions  # every conversation's; its `project` is --root
    key: str = field(repr=False)
    max_runs: int

    @property
    def root(self) -> Path:
        return self.defaults.project

    def accepts(self, key: object) -> bool:
        return isinstance(key, str) and key.isascii() and hmac.compare_digest(key, self.key)

    def locate(self, given: str) -> Path:
        """Return the real path of one that a client gave. A relative one starts from the root."""
        if "\0" in given:
            raise HTTPException(400, "A path cannot contain a NUL character.")
        path = Path(os.path.realpath(self.root / given))
        if not path.is_relative_to(self.root):
            raise HTTPException(403, f"{given} is outside the server's root, {self.root}.")
        if path.is_relative_to(os.path.realpath(state_dir())):
            raise HTTPException(403, f"{given} is part of the server's own state.")
        return path

    def workspace(self, given: str) -> Path:
        """Return a conversation's folder. In `.git` or the like, it could change what guards it."""
        path = self.locate(given)
        if any(name.startswith(".") for name in path.relative_to(self.root).parts):
            raise HTTPException(403, f"A workspace cannot be in a dot folder, as {given} is.")
        return path

    def hidden_from(self, workspace: Path) -> tuple[Path, ...]:
        """Return what a sandbox hides: the rest of the root, or its projects' configuration."""
        if workspace != self.root:
            return (self.root,)
        return tuple(path for name in _CONFIGURATION for path in self.root.glob(f"*/{name}"))
