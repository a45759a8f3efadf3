"""Logs what is new in the conversation that OpenHands saved, and nothing twice.

A bookmark says how far both the transcript and the log have been read. It is only a shortcut:
whatever the log already holds past the bookmark, after a crash or without one, is left out.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from handrail.record import Json, dig, events, merged, text_at, transcript
from handrail.record.log import make_private_folder
from handrail.record.reading import Checkpoint, parse_event, read_lines
from handrail.record.recorder import Recorder
from handrail.record.transcript import Transcript, stamp
from handrail.record.transcript_calls import calls_in, link_events, unlogged_events


@dataclass
class _Bookmark:
    version: int = 1
    folder: str = ""
    log: tuple[str, int] | None = None
    next_entry: dict[str, int] = field(default_factory=dict)  # by conversation or sub-agent
    usage: dict[str, list[float]] = field(default_factory=dict)


def catch_up(recorder: Recorder) -> str | None:
    """Log what is new in the saved conversation, and return its folder if there is one."""
    if not recorder.session_id.replace("-", "").isalnum():  # it becomes part of a path
        return None
    path = Path(f"{recorder.log}.bookmarks", f"{recorder.session_id}.json")
    bookmark = _load_bookmark(path)
    logged = _logged_since(recorder, bookmark)
    own = [event for event in logged if dig(event, "session", "id") == recorder.session_id]
    logged_folders = [text_at(event, "session", "transcript_path") for event in reversed(own)]
    candidates = dict.fromkeys(
        [*logged_folders, bookmark.folder, *transcript.default_folders(recorder.session_id)]
    )
    folder = next((Path(p) for p in candidates if p and Path(p, "events").is_dir()), None)
    if folder is None or folder.parent.name == "subagents":  # its parent's hooks read that
        return None
    bookmark.folder = str(folder)
    known = {_identity(event) for event in logged}
    source = {
        "harness": {"collection_method": "transcript"},
        "session": {"transcript_path": bookmark.folder},
    }
    found = _conversation_events(transcript.load(folder), recorder, bookmark, own)
    fresh = [merged(source, event) for event in found if _identity(event) not in known]
    if recorder.write(*fresh):
        _count_usage(bookmark, fresh)
        make_private_folder(str(path.parent))
        path.with_suffix(".new").write_text(json.dumps(asdict(bookmark)))
        path.with_suffix(".new").replace(path)
    return bookmark.folder


def _conversation_events(
    saved: Transcript, recorder: Recorder, bookmark: _Bookmark, logged: list[Json]
) -> Iterator[Json]:
    entries = _unread(saved, bookmark)
    yield from _message_events(entries)
    yield from link_events(calls_in(saved, entries, recorder.workspace), logged)
    yield from _subagent_events(saved, entries, recorder.session_id, recorder.workspace, bookmark)
    _count_usage(bookmark, logged)
    yield from transcript.new_usage(saved, bookmark.usage)


def _subagent_events(
    parent: Transcript, entries: list[Json], parent_id: str, workspace: str, bookmark: _Bookmark
) -> Iterator[Json]:
    actions = [entry.get("action") for entry in entries]
    agents = {text_at(action, "prompt"): text_at(action, "subagent_type") for action in actions}
    for child in parent.subagents():
        own = _unread(child, bookmark)
        if not own:
            continue
        tasks = [(task, entry) for entry in own if (task := transcript.message_of(entry, "user"))]
        found = [stamp(events.subagent_started(task), entry) for task, entry in tasks[:1]]
        found += _message_events(own)
        if "handrail-hook" not in str(child.state.get("hook_config")):  # else logged as they ran
            found += [
                event for call in calls_in(child, own, workspace) for event in unlogged_events(call)
            ]
        status = text_at(child.state, "execution_status") or "unknown"
        found.append(stamp(events.subagent_stopped(status), own[-1]))
        child_id = text_at(child.state, "id") or child.folder.name
        context = {
            "session": {
                "id": child_id,
                "parent_id": parent_id,
                "transcript_path": str(child.folder),
            },
            "gen_ai": {"agent": {"name": agents.get(tasks[0][0]) if tasks else None}},
        }
        yield from (merged(event, context) for event in found)
        yield from _subagent_events(child, own, child_id, workspace, bookmark)


def _message_events(entries: list[Json]) -> list[Json]:
    return [stamp(event, entry) for entry in entries if (event := transcript.message_event(entry))]


def _unread(saved: Transcript, bookmark: _Bookmark) -> list[Json]:
    """Return the entries past the bookmark, and move it past them."""
    name = saved.folder.name
    numbered = dict(saved.entries(bookmark.next_entry.get(name, 0)))
    if numbered:
        bookmark.next_entry[name] = max(numbered) + 1
    return list(numbered.values())


def _logged_since(recorder: Recorder, bookmark: _Bookmark) -> list[Json]:
    """Return this conversation's events past the bookmark, and move it to the end of the log."""
    folder = recorder.session_id.replace("-", "")  # a sub-agent's transcript path has it
    needles = (recorder.session_id.encode(), folder.encode())
    lines = []
    after = Checkpoint(*bookmark.log) if bookmark.log else None
    for line, checkpoint in read_lines(recorder.log, after):
        bookmark.log = checkpoint
        if needles[0] in line or needles[1] in line:
            lines.append(line)
    return [
        event
        for event in filter(None, map(parse_event, lines))
        if dig(event, "session", "id") == recorder.session_id
        or f"/{folder}/subagents/" in text_at(event, "session", "transcript_path")
    ]


def _count_usage(bookmark: _Bookmark, logged: list[Json]) -> None:
    for event in logged:
        if totals := dig(event, "transcript", "totals"):
            bookmark.usage[event["transcript"]["entry"]] = totals


def _identity(event: Json) -> str:
    return str([event.get("transcript"), dig(event, "event", "action"), dig(event, "file", "path")])


def _load_bookmark(path: Path) -> _Bookmark:
    with suppress(OSError, ValueError, TypeError):
        return _Bookmark(**json.loads(path.read_bytes()))
    return _Bookmark()
