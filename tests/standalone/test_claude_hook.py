import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from handrail.agent.events import Replied, Text, Usage, to_json
from handrail.standalone import claude_hook, cursor_hook
from tests.support.files import write

PAYLOADS = Path(__file__).parents[1] / "cases/payloads"


def captured(name):
    return json.loads((PAYLOADS / f"{name}.json").read_text())


def calls(name, matcher="*", **options):
    sent = claude_hook.payloads(captured(name), matcher, **options)
    return [(each["tool_name"], each["tool_input"]) for each in sent]


def adapter(root, name, *arguments):
    payload = json.dumps({**captured(name), "working_dir": str(root)})
    command = [sys.executable, "-I", "-S", claude_hook.__file__, *arguments]
    env = {**os.environ, "TMPDIR": str(root)}
    done = subprocess.run(command, input=payload, cwd=root, env=env, text=True, capture_output=True)
    return done.returncode, json.loads(done.stdout)


def test_each_editor_command_is_the_tool_that_claude_code_would_use():
    assert calls("pre_tool_use.terminal_ok", "Bash") == [("Bash", {"command": "echo hello"})]
    assert calls("pre_tool_use.file_editor_view") == [("Read", {"file_path": "/srv/demo/app.py"})]
    assert calls("pre_tool_use.file_editor_view", "Edit|Write") == []
    [(tool, created)] = calls("pre_tool_use.file_editor_create", "Edit|Write")
    assert (tool, created["content"]) == ("Write", "def double(x):\n    return x * 2\n")
    [(tool, edited)] = calls("pre_tool_use.file_editor_str_replace", "Ed.*")
    assert (tool, edited["old_string"], edited["new_string"]) == ("Edit", '"Hello "', '"Hi "')


def test_a_patch_runs_the_hook_for_every_file_that_it_touches():
    found = calls("pre_tool_use.apply_patch_multi_file", "Edit|Write")
    assert [(tool, Path(given["file_path"]).name) for tool, given in found] == [
        ("Write", "new.py"),
        ("Edit", "app.py"),
        ("Edit", "notes.txt"),
        ("Write", "notes.md"),
        ("Edit", "old.txt"),
    ]
    assert found[0][1] == {"file_path": "/srv/demo/new.py", "content": "VALUE = 1\n"}


def test_mcp_tools_get_their_server_back():
    call = [("mcp__desk__lookup_ticket", {"ticket_id": "T-1"})]
    assert calls("pre_tool_use.mcp", "mcp__desk__.*") == call
    assert calls("pre_tool_use.mcp", "mcp__.*", servers=["desk"]) == call
    assert calls("pre_tool_use.mcp", "mcp__desk__.*", servers=["desk", "lookup"]) == []


def test_a_matcher_written_for_openhands_gets_its_fields():
    [(tool, given)] = calls("pre_tool_use.file_editor_view", "file_editor")
    assert (tool, given["path"]) == ("file_editor", "/srv/demo/app.py")


def test_failed_calls_and_other_session_sources_run_nothing():
    assert calls("post_tool_use.file_editor_str_replace_failed") == []
    assert calls("session_start", "compact") == []
    assert len(calls("session_start", "startup|clear")) == 1


DENY = {"decision": "deny", "reason": "no"}
CONTEXT = {"additionalContext": "more"}
SPECIFIC = {"permissionDecision": "deny", "permissionDecisionReason": "no"}


@pytest.mark.parametrize(
    ("event", "status", "said", "expected"),
    [
        ("PreToolUse", 0, {"hookSpecificOutput": SPECIFIC}, DENY),
        ("PreToolUse", 0, {"decision": "approve"}, {}),
        ("PreToolUse", 2, "", DENY),
        ("PreToolUse", 1, "", {}),
        ("PreToolUse", 0, {"continue": False, "stopReason": "no"}, DENY),
        ("Stop", 0, {"decision": "block", "reason": "no"}, DENY),
        ("Stop", 0, {"continue": False, "decision": "block"}, {}),
        ("UserPromptSubmit", 0, {"decision": "block", "additionalContext": "x"}, DENY),
        ("UserPromptSubmit", 0, "plain", {"additionalContext": "plain"}),
        ("SessionStart", 1, "half", {}),
        ("PreToolUse", 0, "plain", {}),
        ("PreToolUse", 0, {"hookSpecificOutput": CONTEXT}, CONTEXT),
        ("PreToolUse", 0, {**SPECIFIC, **CONTEXT}, {**DENY, "reason": "no\nmore"}),
        ("Stop", 0, {"hookSpecificOutput": CONTEXT}, {**DENY, "reason": "more"}),
    ],
)
def test_replies_keep_their_meaning(event, status, said, expected):
    stdout = said if isinstance(said, str) else json.dumps(said)
    assert claude_hook.reply({"hook_event_name": event}, status, stdout, "no\n") == expected


@pytest.mark.parametrize(
    "said",
    [
        {"permissionDecision": "ask"},
        {"permissionDecision": "defer"},
        {"updatedInput": {"command": "b"}},
    ],
)
def test_what_openhands_cannot_do_does_not_go_ahead(said):
    sent = {"hook_event_name": "PreToolUse", "tool_input": {"command": "a"}}
    assert (
        claude_hook.reply(sent, 0, json.dumps({"hookSpecificOutput": said}), "")["decision"]
        == "deny"
    )


@pytest.mark.parametrize("command", ["$CLAUDE_PROJECT_DIR/p/g", "'${CLAUDE_PLUGIN_ROOT}/g'"])
def test_the_adapter_finds_scripts_under_a_path_with_spaces(tmp_path, command):
    root = write(tmp_path / "my café", {"p/g": "#!/bin/sh\ngrep -o Bash >&2; exit 2\n"})
    answer = adapter(root, "pre_tool_use.terminal_ok", "--plugin-root", "p", command)
    assert answer == (2, {"decision": "deny", "reason": "Bash"})


def test_a_stop_hook_learns_that_it_has_already_denied(project):
    once = "grep -q '\"stop_hook_active\":true' || exit 2"
    assert [adapter(project, "stop", once)[0] for _ in range(4)] == [2, 0, 2, 0]


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["kill -9 $$"], 137),
        (["no-such-hook"], 127),
        (["no-such-hook", "x"], 127),
        (["/", "x"], 126),
    ],
)
def test_a_hook_that_gives_no_verdict_keeps_a_status_that_says_so(tmp_path, command, status):
    assert adapter(tmp_path, "pre_tool_use.terminal_ok", *command) == (status, {})


def test_a_later_file_of_a_patch_does_not_hide_a_missing_verdict(tmp_path):
    command = "grep -q old.txt || kill -9 $$"
    assert adapter(tmp_path, "pre_tool_use.apply_patch_multi_file", command) == (137, {})


def test_a_killed_cursor_hook_gives_no_verdict(tmp_path):
    cursor = [sys.executable, cursor_hook.__file__, "beforeShellExecution", "kill -9 $$"]
    assert adapter(tmp_path, "pre_tool_use.terminal_ok", *cursor) == (137, {})


def test_a_call_has_one_id_before_and_after_and_another_call_has_another():
    before = captured("pre_tool_use.terminal_ok")
    after = {**before, "event_type": "PostToolUse", "tool_response": {"content": []}}
    other = {**before, "tool_input": {"command": "ls"}}
    ids = [claude_hook.payloads(each, "")[0]["tool_use_id"] for each in (before, after, other)]
    assert ids[0] == ids[1] != ids[2]


def test_a_stop_hook_gets_the_last_message_of_handrails_agent(tmp_path, monkeypatch):
    monkeypatch.setenv("HANDRAIL_HOME", str(tmp_path))
    stop = captured("stop")
    assert claude_hook.payloads(stop, "")[0]["last_assistant_message"] == ""
    events = [to_json(Replied((Text(text),), "model", Usage())) for text in ("First.", "Last.")]
    write(tmp_path, {f"conversations/{stop['session_id']}/events.jsonl": "\n".join(events)})
    assert claude_hook.payloads(stop, "")[0]["last_assistant_message"] == "Last."


@pytest.mark.parametrize(
    ("command", "seconds", "cause"),
    [
        ("exit 1", 60, "exited with 1"),
        ("no-such-hook", 60, "exited with 127"),
        ("echo '{\"a\":'", 60, "invalid JSON"),
        ("sleep 60", 0.1, "timed out"),
    ],
)
def test_a_hook_that_fails_closed_denies_and_says_why(tmp_path, command, seconds, cause):
    status, answer = adapter(
        tmp_path, "pre_tool_use.terminal_ok", f"--fail-closed={seconds}", command
    )
    assert status == 2
    assert cause in answer["reason"]


def test_a_broken_stop_hook_that_fails_closed_does_not_loop(tmp_path):
    assert [adapter(tmp_path, "stop", "--fail-closed=60", "exit 1")[0] for _ in range(2)] == [2, 1]
