"""Saved conversations: a header line, then one line of JSON for each event, as it happens."""

import fcntl
import io
import json
import os
import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter

from handrail.agent.event_ids import EventIds
from handrail.agent.events import Event, Prompted, to_json
from handrail.errors import HandrailError
from handrail.places import make_private_folder, state_dir

VERSION = 2  # version 1 lacks ids, turns and call keys, which are derived when it is read
_FILE = "events.jsonl"


@dataclass(frozen=True, slots=True)
class ConversationSummary:
    id: str
    root: Path
    title: str  # the first prompt
    updated: datetime
    plugins: tuple[Path, ...] = ()  # the folders that it was started with


class EventStore:
    """Appends a conversation's events to its file, under a lock against other processes."""

    def __init__(
        self,
        root: Path,
        resume: str | None = None,
        scratch: Path | None = None,
        new_id: uuid.UUID | None = None,
        plugins: Sequence[Path] = (),
    ) -> None:
        self.id = find_conversation(root, resume).id if resume else str(new_id or uuid.uuid4())
        self.path = scratch / self.id / _FILE if scratch else events_path(self.id)
        if not resume and self.path.exists():
            raise HandrailError(f"There is already a conversation {self.id}.")
        self.events: list[Event] = []
        self.ids = EventIds()
        self.plugins = plugins
        self._root = root
        self._file: io.FileIO | None = None
        self._unwritten = bytearray()
        self._has_header = bool(resume)
        if resume:
            self._open()
            try:
                self.events = read_events(self.id, self.ids)
            except HandrailError:
                self.close()
                raise
            self._prepare_to_append()

    def add(self, event: Event) -> None:
        """Append an event. After an `OSError`, what was not written is written with the next."""
        self.events.append(event)
        self._unwritten += to_json(event).encode() + b"\n"
        if not self._has_header and isinstance(event, Prompted) and event.source == "user":
            # Only now, so that opening and leaving does not become the `--last` conversation.
            header = {"version": VERSION, "root": str(self._root), "title": event.text[:200]}
            header |= {"plugins": list(map(str, self.plugins))} if self.plugins else {}
            self._unwritten[:0] = json.dumps(header).encode() + b"\n"
            self._has_header = True
        while self._has_header and self._unwritten:
            del self._unwritten[: (self._file or self._open()).write(self._unwritten)]

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _prepare_to_append(self) -> None:
        """Drop a last line that a kill cut short, and raise the header to the current version."""
        with self.path.open("r+b") as file:
            data = file.read()
            file.truncate(data.rfind(b"\n") + 1)
            if data.startswith(b'{"version": 1,'):
                file.seek(0)
                file.write(b'{"version": %d,' % VERSION)

    def _open(self) -> io.FileIO:
        make_private_folder(str(self.path.parent))
        file = io.FileIO(self.path, "a", opener=lambda path, flags: os.open(path, flags, 0o600))
        if not _lock(file, fcntl.LOCK_EX):
            time.sleep(0.05)  # `is_open` holds it for an instant
            if not _lock(file, fcntl.LOCK_EX):
                file.close()
                raise HandrailError(f"Conversation {self.id} is open in another process.")
        self._file = file
        return file


def events_path(conversation: str) -> Path:
    return Path(state_dir(), "conversations", conversation, _FILE)


def is_open(conversation: str) -> bool:
    """Return whether any process holds a saved conversation."""
    with events_path(conversation).open("rb") as file:
        return not _lock(file, fcntl.LOCK_SH)


def _lock(file: io.IOBase, kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def saved_conversations(root: Path | None) -> list[ConversationSummary]:
    """List the saved conversations of one project, or of all, the latest first."""
    found = [saved for saved in _read_summaries() if root in (None, saved.root)]
    return sorted(found, key=lambda saved: saved.updated, reverse=True)


def find_conversation(root: Path, wanted: str) -> ConversationSummary:
    """Find a conversation of this project by `last`, an id, or the start of an id."""
    if wanted == "last":
        if latest_first := saved_conversations(root):
            return latest_first[0]
        raise HandrailError(f"There is no saved conversation in {root}.")
    start = wanted.replace("-", "")
    found = [saved for saved in _read_summaries() if saved.id.replace("-", "").startswith(start)]
    if len(found) != 1:
        amount = "More than one" if found else "No"
        raise HandrailError(f"{amount} saved conversation has an id that starts with {wanted}.")
    if found[0].root != root:
        raise HandrailError(f"Conversation {wanted} belongs to {found[0].root}. Resume it there.")
    return found[0]


def read_events(conversation: str, ids: EventIds | None = None) -> list[Event]:
    """Read every event, those of sub-agents too. `ids` is left ready to stamp the next."""
    ids = ids or EventIds()
    path = events_path(conversation)
    header, *lines = path.read_bytes().split(b"\n")[:-1]
    if (version := json.loads(header).get("version")) not in (1, VERSION):
        raise HandrailError(f"{path} has format version {version}; a newer Handrail wrote it.")
    events = []
    for number, line in enumerate(lines, 2):
        try:
            events.append(ids.restore(_adapter().validate_python(json.loads(line))))
        except ValueError:
            raise HandrailError(
                f"{path}:{number} is damaged. Remove it and what follows."
            ) from None
    return events


@cache
def _adapter() -> TypeAdapter[Event]:
    return TypeAdapter(Annotated[Event, Field(discriminator="type")])


def _read_summaries() -> Iterator[ConversationSummary]:
    for path in Path(state_dir(), "conversations").glob(f"*/{_FILE}"):
        try:
            with path.open("rb") as file:
                header = json.loads(file.readline())
            updated = datetime.fromtimestamp(path.stat().st_mtime, UTC)
            root, title = Path(header["root"]), header["title"]
            plugins = tuple(map(Path, header.get("plugins", ())))
            yield ConversationSummary(path.parent.name, root, title, updated, plugins)
        except (OSError, ValueError, KeyError, TypeError):
            continue  # killed before its first line was whole, so there is nothing to resume
