"""Sending payloads to the real `handrail-hook`, and reading what it logged."""

import json
import os
import subprocess
import sys
from pathlib import Path

from handrail.record.hook_protocol import EVENTS
from handrail.record.log import log_path
from handrail.record.reading import read_events

CASES = Path(__file__).parent.parent / "cases"
RELEASED = CASES / "version-1/record"  # a state directory that the first release wrote
SESSION = "9a6dbc0e-aef2-4667-9c82-0a25f80def79"
SAVED = CASES / "conversation" / SESSION.replace("-", "")
SUBCOMMANDS = {event: name for name, event in EVENTS.items()}


def payload(name, **changes):
    return json.loads((CASES / "payloads" / f"{name}.json").read_text()) | changes


def command(text, output=None, **changes):
    """A terminal call's payload: before it runs or, given its output, after."""
    if output is None:
        return payload("pre_tool_use.terminal_ok", tool_input={"command": text}, **changes)
    response = {"content": [{"type": "text", "text": output}], "exit_code": 0}
    call = {"tool_input": {"command": text}, "tool_response": response}
    return payload("post_tool_use.terminal_ok", **call, **changes)


def edit(path, old, new, **changes):
    edited = payload("post_tool_use.file_editor_str_replace", **changes)
    edited["tool_input"]["path"] = path
    edited["tool_response"] |= {"path": path, "old_content": old, "new_content": new}
    return edited


def hook(sent, *options, subcommand=None, env=None, **keywords):
    """Run the hook, check that it exits with 0, and return its answer."""
    subcommand = subcommand or SUBCOMMANDS[sent["event_type"]]
    result = subprocess.run(
        ["handrail-hook", "--platform", "openhands", *map(str, options), subcommand],
        input=sent if isinstance(sent, bytes) else json.dumps(sent).encode(),
        env={**os.environ, **(env or {})},
        capture_output=True,
        check=True,
        **keywords,
    )
    return json.loads(result.stdout)


def replay():
    """Send the payloads of the run that left `SAVED`."""
    for line in (SAVED.parent / "hook_payloads.jsonl").read_text().splitlines():
        assert hook(json.loads(line)) == {}


def logged(action=None, log=None):
    events = [event for event, _ in read_events(str(log or log_path()))]
    return [event for event in events if action in (None, event["event"]["action"])]


def actions(events):
    return [event["event"]["action"] for event in events]


def imported_by_hook(subcommand, sent):
    """The modules that the hook loads. Without `site`, since a .pth file may import some first."""
    program = f"import sys; sys.path = {sys.path}; from handrail.hook_main import main; main()"
    argv = [sys.executable, "-S", "-X", "importtime", "-c", program, subcommand]
    done = subprocess.run(argv, input=json.dumps(sent), capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
