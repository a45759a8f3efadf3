"""The real SDK, with hooks installed by `handrail hooks install`."""

import json

import pytest

from conformance.drive import drive
from conformance.reference import CLI_SDK, SDK
from handrail.record import dig, hook_errors
from tests.support.files import write

PROVIDER = """#!/bin/sh
if grep -q forbidden; then echo '{"decision": "deny", "reason": "Not that file."}'
else echo '{"decision": "allow"}'; fi
"""
SERVER = """
from fastmcp import FastMCP

server = FastMCP("tickets")

@server.tool
def lookup(ticket: str) -> str:
    return f"{ticket}: open"

server.run(show_banner=False)
"""
REVIEWER = "---\nname: reviewer\ndescription: Reviews.\ntools: [terminal]\n---\nReview.\n"


def call(name, text=None, **arguments):
    return {"text": text, "tool_calls": [{"name": name, "arguments": arguments}]}


@pytest.mark.parametrize("reference", [SDK, CLI_SDK], ids=lambda each: each.name)
def test_a_real_conversation_is_recorded(reference, project, home, handrail, tmp_path):
    files = {"app.py": "a = 1\n", ".agents/agents/reviewer.md": REVIEWER, "provider": PROVIDER}
    write(project, {**files, "server.py": SERVER})
    servers = {"tickets": {"command": str(reference.program()), "args": ["server.py"]}}
    if reference is CLI_SDK:
        write(home, {".openhands/mcp.json": {"mcpServers": servers}})
    assert handrail("hooks", "install").returncode == 0
    app = str(project / "app.py")
    cached = {"prompt_tokens": 900, "prompt_tokens_details": {"cached_tokens": 800}}
    turns = [
        call("terminal", "Looking first.", command="echo password=hunter2x"),
        call("terminal", command="touch forbidden"),
        call("terminal", command="touch unwanted"),
        call("file_editor", command="str_replace", path=app, old_str="1", new_str="2"),
        call("file_editor", command="str_replace", path=app, old_str="9", new_str="3"),
        {"text": "Changed.", "usage": cached},
        call("lookup", ticket="T-1"),
        call("task", prompt="Review app.py.", subagent_type="reviewer"),
        call("terminal", command="cat app.py"),
        {"text": "Looks fine."},
        {"text": "Reviewed."},
    ]
    run = drive(
        project,
        home,
        turns,
        ["Change it.", "Have it reviewed."],
        reference=reference,
        env={"HANDRAIL_POLICY_PROVIDER": str(project / "provider")},
        persist=tmp_path / "saved",
        mcp=servers,
        reject="unwanted",
    )

    assert (run["status"], run["answer"], hook_errors.saved_errors()) == (
        "finished",
        "Reviewed.",
        [],
    )
    assert not (project / "forbidden").exists()
    assert "Not that file." in json.dumps(run["requests"][2]["body"])
    output = handrail("log", "-c", run["session_id"], "--format", "json").stdout
    assert "hunter2x" not in output
    events = [event for event in json.loads(output) if event["event"]["category"] != "token"]
    assert [
        (event["event"]["action"], dig(event, "gen_ai", "tool", "call", "id")) for event in events
    ] == [
        ("session.started", None),
        ("prompt.submitted", None),
        ("agent.response", None),
        ("tool.invoked", "call_0_0"),
        ("command.executed", "call_0_0"),
        ("approval.denied", "call_1_0"),
        ("tool.invoked", "call_2_0"),
        ("approval.denied", "call_2_0"),
        ("tool.invoked", "call_3_0"),
        ("file.modified", "call_3_0"),
        ("tool.invoked", "call_4_0"),
        ("tool.failed", "call_4_0"),
        ("agent.response", None),
        ("tool.completed", None),
        ("prompt.submitted", None),
        ("tool.invoked", "call_6_0"),
        ("mcp.tool_invoked", "call_6_0"),
        ("tool.invoked", "call_7_0"),
        ("subagent.started", None),
        ("tool.invoked", "call_8_0"),
        ("command.executed", "call_8_0"),
        ("agent.response", None),
        ("subagent.stopped", None),
        ("tool.invoked", "call_7_0"),
        ("agent.response", None),
        ("tool.completed", None),
        ("session.ended", None),
    ]
    assert (events[5]["policy"]["name"], events[7]["message"]) == (
        "provider",
        "Rejected by the user",
    )
    assert events[9]["file"]["diff"].endswith("-a = 1\n+a = 2\n")
    assert events[16]["mcp"]["server"] == "tickets"

    ours, theirs = json.loads(handrail("usage", "--format", "json").stdout)["total"], run["usage"]
    assert ours["cache_read_tokens"] == theirs["cache_read_tokens"] == 800
    assert ours["input_tokens"] + ours["cache_read_tokens"] == theirs["prompt_tokens"]
    assert ours["output_tokens"] == theirs["completion_tokens"]
    assert ours["cost_usd"] == pytest.approx(theirs["cost"])
