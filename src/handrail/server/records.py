"""What the server saves beside a conversation's events, to open it again after a restart."""

import json
import logging
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from handrail.credentials.key_redaction import redact_keys
from handrail.places import state_dir, write_state
from handrail.server.bodies import Start

_FILE = "server.json"


class Record(BaseModel):
    version: Literal[1] = 1
    id: str
    workspace: Path
    request: Start
    plugins: tuple[Path, ...] = ()
    title: str | None = None
    unread: list[str] = []  # messages that wait for a tool boundary
    created_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    # What the client gave, and is not saved:
    secret_names: list[str] = []
    has_key: bool = False
    has_mcp_config: bool = False

    def save(self, secrets: Collection[str]) -> None:
        saved = self.model_dump(mode="json", exclude_none=True)
        for name in ("agent", "agent_definitions", "hook_config", "tags"):  # they hold free text
            saved["request"][name] = redact_keys(saved["request"].get(name), secrets)
        saved |= redact_keys({"title": self.title, "unread": self.unread}, secrets)
        write_state(json.dumps(saved), "conversations", self.id, _FILE)

    def delete(self) -> None:
        """Remove the conversation's folder, with its events. The audit log is kept."""
        with suppress(FileNotFoundError):
            shutil.rmtree(Path(state_dir(), "conversations", self.id))


def read_records(root: Path) -> Iterator[Record]:
    """Yield the records of the conversations whose workspaces are under `root`."""
    for path in Path(state_dir(), "conversations").glob(f"*/{_FILE}"):
        try:
            record = Record.model_validate_json(path.read_bytes())
        except (OSError, ValueError):
            logging.getLogger(__name__).error("%s cannot be read, so it is not served.", path)
        else:
            if record.workspace.is_relative_to(root):
                yield record
