"""Reading a conversation that real OpenHands saved, with the hook payloads of the same run."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

from handrail.record import hook_errors
from handrail.record.log import log_path
from tests.support.files import write
from tests.support.recording import SAVED, SESSION, actions, hook, logged, payload, replay

STOP = payload("stop", session_id=SESSION)


@pytest.fixture
def saved(home):
    return Path(shutil.copytree(SAVED, home / ".openhands/conversations" / SAVED.name))


def change(path, how):
    value = json.loads(path.read_text())
    how(value)
    path.write_text(json.dumps(value))


def entry(saved, number):
    return next(saved.glob(f"events/event-{number:05}-*"))


def from_transcript():
    return [event for event in logged() if event["harness"]["collection_method"] == "transcript"]


def tokens(events):
    usages = [event["gen_ai"]["usage"] for event in events]
    cached = sum(usage["cache_read"]["input_tokens"] for usage in usages)
    return sum(usage["input_tokens"] for usage in usages) + cached, cached


def test_the_transcript_adds_what_hooks_cannot_see(saved):
    replay()
    assert Counter(actions(from_transcript())) == {
        "agent.response": 3,
        "session.compacted": 1,
        "tool.linked": 6,
        "policy.blocked": 1,
        "token.usage": 3,
        "subagent.started": 1,
        "tool.invoked": 1,
        "command.executed": 1,
        "subagent.stopped": 1,
    }
    assert logged("session.ended")[0]["session"]["transcript_path"] == str(saved)
    usage = logged("token.usage")
    assert tokens(usage) == (60138 + 963 + 11123, 8000)
    assert sum(event["gen_ai"]["usage"]["cost_usd"] for event in usage) == pytest.approx(0.17476)
    assert {event["model"] for event in usage} == {"openai/gpt-4o"}
    [started] = logged("subagent.started")
    assert started["session"]["parent_id"] == SESSION
    assert started["gen_ai"]["agent"]["name"] == "reviewer"


def test_call_ids_join_each_call_to_its_result(saved):
    replay()
    by_id = {event["event"]["id"]: event for event in logged()}
    joined = {
        link["gen_ai"]["tool"]["call"]["id"]: [by_id[each] for each in link["links"]]
        for link in logged("tool.linked")
    }
    assert actions(joined["call_1_0"]) == ["tool.invoked"]
    assert actions(joined["call_2_0"]) == ["tool.invoked", "file.modified"]
    assert [event["command"].get("output") for event in joined["call_3_1"]] == [None, "two"]


@pytest.mark.parametrize("loses", ["nothing", "the bookmark", "the log"])
def test_nothing_is_counted_twice(saved, loses):
    replay()
    if loses == "the bookmark":
        shutil.rmtree(log_path() + ".bookmarks")
    if loses == "the log":
        Path(log_path()).unlink()
    before = len(from_transcript())

    def spend(state):
        totals = state["stats"]["usage_to_metrics"]["agent"]["accumulated_token_usage"]
        totals["prompt_tokens"] += 7

    change(saved / "base_state.json", spend)
    hook(STOP)
    hook(STOP)
    [added] = from_transcript()[before:]
    assert tokens([added]) == (7, 0)
    assert "cost_usd" not in added["gen_ai"]["usage"]


def test_a_users_rejection_is_found_even_if_it_comes_later(saved):
    change(entry(saved, 10), lambda result: result.update(rejection_source="user"))
    later = [entry(saved, number) for number in range(10, 31)]
    for path in later:
        path.rename(path.with_suffix(".later"))
    hook(STOP)
    assert logged("approval.denied") == []
    for path in later:
        path.with_suffix(".later").rename(path)
    hook(STOP)
    [rejection] = logged("approval.denied")
    assert rejection["command"]["command"] == "rm app.py"
    assert rejection["approval"]["reason"] == "Deleting files is not allowed."
    assert "policy" not in rejection


@pytest.mark.parametrize(
    ("config", "tool", "server"),
    [
        ({"tickets": {}}, "lookup", "tickets"),
        ({"mcpServers": {"a": {}, "a_b": {}}}, "a_b_lookup", "a_b"),
        ({}, "lookup", None),
        (None, "lookup", "of-the-cli"),
    ],
)
def test_the_mcp_server_is_named_where_it_can_be_known(saved, home, config, tool, server):
    servers = {"of-the-cli": {}, "off": {"enabled": False}}
    write(home, {".openhands/mcp.json": {"mcpServers": servers}})
    call = {"kind": "MCPToolAction", "data": {}}
    change(saved / "base_state.json", lambda state: state["agent"].update(mcp_config=config))
    change(entry(saved, 9), lambda action: action.update(tool_name=tool, action=call))
    hook(payload("pre_tool_use.mcp", session_id=SESSION, tool_name=tool, tool_input=call))
    hook(STOP)
    [link] = logged("tool.linked")
    assert link.get("mcp", {}).get("server") == server


def test_a_terminal_result_reveals_an_unusual_place(tmp_path):
    folder = shutil.copytree(SAVED, tmp_path / "elsewhere")
    sent = payload("post_tool_use.terminal_ok", session_id=SESSION)
    sent["tool_response"]["full_output_save_dir"] = f"{folder}/observations"
    hook(sent)
    hook(STOP)
    assert len(logged("token.usage")) == 3


@pytest.mark.parametrize("place", ["named", ".openhands/agent-canvas/conversations", "app/state"])
def test_a_conversation_is_found_without_a_clue(home, place):
    shutil.copytree(SAVED, home / place / SAVED.name)
    hook(STOP, env={"OH_CONVERSATIONS_PATH": str(home / "named")})
    assert (len(logged("token.usage")), hook_errors.saved_errors()) == (3, [])


def test_without_a_transcript_it_carries_on_and_says_so():
    assert hook(STOP) == {}
    assert actions(logged()) == ["tool.completed"]
    [error] = hook_errors.saved_errors()
    assert (error.kind, f"{SESSION} was not found" in error.message) == ("transcript", True)


def test_damaged_files_cost_only_themselves(saved):
    (saved / "base_state.json").write_text("{")
    entry(saved, 5).write_text("[]")
    hook(STOP)
    assert len(logged("agent.response")) == 2
    assert len(logged("tool.completed")) == 1


def test_a_secret_file_that_a_sub_agent_read_is_withheld(saved):
    for path in saved.glob("subagents/*/events/*.json"):
        value = json.loads(path.read_text())
        if value.get("tool_name") == "terminal":
            call = value.get("action") or value["observation"]
            call |= {"command": "cat .env", "content": [{"type": "text", "text": "plainvalue"}]}
            path.write_text(json.dumps(value))
    hook(STOP)
    assert logged("command.executed")[0]["command"] == {"command": "cat .env", "exit_code": 0}
    assert "plainvalue" not in Path(log_path()).read_text()
