"""Works out what one of OpenHands' sessions is, where it is not a conversation of the user's.

To a hook, a sub-agent looks like any new session. So a call that may start one leaves a note, in
which a session that begins can find its parent. The answer is the session's `role` note.
"""

import os
import time
from contextlib import suppress

from handrail.places import state_dir, write_state
from handrail.record import Json, dig, fast_json, locating, text_at
from handrail.record.hook_protocol import NOTES, note_path, read_note

_MAX_AGE = 7 * 24 * 3600  # seconds
_TASKS = "tasks"


def follow(payload: Json, role: Json) -> Json:
    """Update the notes for an event, and return its session's role."""
    session, event = payload["session_id"], payload["event_type"]
    if event == "SessionStart":
        _forget_old_notes()
        found = _host_role(session) or _child_role(session, payload["working_dir"])
        return _save(session, "role", found) if found else role
    if event == "UserPromptSubmit" and "parent_id" in role:
        agents = read_note(role["parent_id"], _TASKS).get("agents", {})
        if agent := agents.get(_digest(text_at(payload, "message"))):
            return _save(session, "role", role | {"agent": agent})
    elif event == "PreToolUse":
        _note_task(payload, role)
    elif event in ("Stop", "SessionEnd"):
        with suppress(OSError):
            os.unlink(note_path(session, _TASKS))
    return role


def runs_handrail(state: object) -> bool:
    """Return whether the agent of a saved conversation is `handrail acp`."""
    words = dig(state, "agent", "acp_command") or ()
    return "acp" in words and "handrail" in map(os.path.basename, words)


def _host_role(session: str) -> Json | None:
    """Recognise a session that only passes messages to Handrail's agent, which logs its own."""
    if folder := locating.find(session):
        with suppress(OSError, ValueError), open(f"{folder}/base_state.json", "rb") as file:
            if runs_handrail(fast_json.loads(file.read())):
                return {"hosts_handrail": True}
    return None


def _child_role(session: str, workspace: str) -> Json | None:
    """Return the parent that saves this session, or else an unsaved one in the same process."""
    names = (name.rpartition(".") for name in reversed(_notes()))
    for parent in (name for name, _, kind in names if kind == _TASKS and name != session):
        task = read_note(parent, _TASKS)
        if task.get("folder"):
            folder = os.path.join(task["folder"], "subagents", session.replace("-", ""))
            if os.path.isdir(folder):
                return {"parent_id": parent, "transcript_path": folder}
        elif task.get("origin") == _origin(workspace) and not locating.find(session):
            return {"parent_id": parent}
    return None


def _note_task(payload: Json, role: Json) -> None:
    session, workspace, call = (
        payload["session_id"],
        payload["working_dir"],
        dig(payload, "tool_input"),
    )
    earlier = read_note(session, _TASKS)
    folder = role.get("transcript_path") or earlier.get("folder")
    agents = {_digest(text_at(call, "prompt")): text_at(call, "subagent_type")}
    task = {"folder": folder or locating.find(session, workspace), "origin": _origin(workspace)}
    _save(session, _TASKS, task | {"agents": earlier.get("agents", {}) | agents})


def _origin(workspace: str) -> list[object]:
    return [locating.openhands_process(), workspace]


def _digest(prompt: str) -> str:
    return fast_json.sha256(prompt.encode(errors="replace"))


def _save(session: str, kind: str, note: Json) -> Json:
    with suppress(OSError):  # the events are still logged, as a conversation of their own
        write_state(fast_json.dumps(note), NOTES, os.path.basename(note_path(session, kind)))
    return note


def _notes() -> dict[str, float]:
    """Return the name and the time of each note, oldest first."""
    found = []
    with suppress(OSError), os.scandir(os.path.join(state_dir(), NOTES)) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                found.append((entry.stat().st_mtime, entry.name))
    return {name: modified for modified, name in sorted(found)}


def _forget_old_notes() -> None:
    for name, modified in _notes().items():
        if modified < time.time() - _MAX_AGE:
            with suppress(OSError):
                os.unlink(os.path.join(state_dir(), NOTES, name))
