import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from handrail import Conversation
from handrail.guard.pre_tool import check_call
from handrail.hook_main import PAYLOAD_BYTES
from handrail.record import hook_errors
from handrail.record.log import log_path
from handrail.record.recorder import Recorder
from tests.support.agent import hooks_file, say, shell
from tests.support.files import write
from tests.support.recording import actions, command, hook, imported_by_hook, logged, payload
from tests.support.scripted_model import ScriptedModel

DENY = """echo '{"decision":"deny","reason":"Not today","rule_id":"no","severity":"critical"}'"""


def provider(project, script, variable="HANDRAIL_POLICY_PROVIDER"):
    keep_request = f"(cat; echo) >> '{project}/asked'"
    write(project, {"my provider": f"#!/bin/sh\n{keep_request}\n{script}\n"})
    return {variable: str(project / "my provider")}


def asked(project):
    return [json.loads(line) for line in (project / "asked").read_text().splitlines()]


def troubles():
    return [each.kind for each in hook_errors.saved_errors()]


def test_it_records_and_answers_nothing(tmp_path):
    log = tmp_path / "my logs" / "é.jsonl"
    for name in ("session_start", "pre_tool_use.terminal_ok", "post_tool_use.terminal_ok"):
        assert hook(payload(name), "--log", log) == {}
    assert actions(logged(log=log)) == ["session.started", "tool.invoked", "command.executed"]


@pytest.mark.parametrize("name", ["pre_tool_use.terminal_ok", "post_tool_use.gemini_edit"])
@pytest.mark.uninstrumented
def test_a_tool_hook_imports_nothing_slow(name):
    subcommand = name.partition("_")[0] + "-tool"
    imported = imported_by_hook(subcommand, payload(name))
    assert len(logged()) == 1
    assert not imported & {"re", "json", "typing", "collections", "hashlib", "enum", "pathlib"}
    assert ("handrail.guard" in imported) == (subcommand == "pre-tool")


@pytest.mark.parametrize(
    "change",
    [
        "sys.modules.update(dict.fromkeys(['_json', '_sha1', '_sha2', '_sha256']))",
        "import json, _json; json.encoder.c_make_encoder = None; _json.make_encoder = len",
    ],
)
def test_it_records_the_same_where_pythons_private_modules_differ(change):
    sent = payload("post_tool_use.gemini_edit")
    program = f"import sys; {change}; from handrail.hook_main import main; main()"
    subprocess.run([sys.executable, "-c", program, "post-tool"], input=json.dumps(sent).encode())
    hook(sent)
    fallen_back, usual = logged()
    assert fallen_back["file"] == usual["file"]


@pytest.mark.parametrize("garbage", [b"", b"\xff\x00{", b"[1]", b'{"a": "b', b"[" * 99_999])
def test_garbage_never_blocks_and_is_noted(garbage):
    assert hook(garbage, subcommand="pre-tool") == {}
    assert (logged(), troubles()) == ([], ["input"])


def test_fields_of_the_wrong_type_are_tolerated():
    sent = {"tool_name": 5, "tool_input": [], "tool_response": "x", "session_id": {}, "cwd": "/w"}
    assert hook(sent, subcommand="post-tool") == {}
    assert [event["repository"] for event in logged()] == ["/w"]


def test_an_oversize_payload_is_logged_as_a_stub():
    env = {"OPENHANDS_SESSION_ID": "c7", "OPENHANDS_TOOL_NAME": "terminal"}
    assert hook(b" " * (PAYLOAD_BYTES + 99), subcommand="post-tool", env=env) == {}
    [stub] = logged("hook.oversize")
    assert (stub["session"]["id"], stub["tool"]["name"]) == ("c7", "terminal")


def test_a_full_disk_tears_no_line_and_still_denies(project):
    hook(payload("session_start"))
    size = Path(log_path()).stat().st_size

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size + 100, size + 100))

    write(project, {"provider": f"#!/bin/sh\n{DENY}\n"})
    env = {"HANDRAIL_POLICY_PROVIDER": str(project / "provider")}
    env["PYTHONDONTWRITEBYTECODE"] = "1"  # the limit would leave half a cache file behind
    assert hook(command("ls"), env=env, preexec_fn=fill_disk)["decision"] == "deny"
    assert Path(log_path()).stat().st_size == size
    assert troubles() == ["log"]


def test_an_unwritable_state_directory_is_noted_elsewhere(home, tmp_path, monkeypatch):
    (home / ".handrail").write_text("a file where a folder should be")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert hook(command("ls")) == {}
    assert troubles() == ["log"]


@pytest.mark.parametrize("arguments", [[], ["pretool"], ["--platform", "openhands-lm", "stop"]])
def test_wrong_usage_never_exits_with_2(arguments):
    result = subprocess.run(["handrail-hook", *arguments], capture_output=True, text=True)
    assert result.returncode == 1
    assert "Usage" in result.stderr


def test_nothing_is_logged_for_our_own_agent_or_without_a_session():
    assert hook(command("ls"), env={"HANDRAIL_IN_PROCESS": "1"}) == {}
    assert hook(payload("stop", session_id=None)) == {}
    assert logged() == []


@pytest.mark.parametrize("variable", ["HANDRAIL_POLICY_PROVIDER", "BEACON_POLICY_PROVIDER"])
def test_a_provider_sees_the_unredacted_call_and_can_deny_it(project, variable):
    answer = hook(command("echo token=abc"), env=provider(project, DENY, variable))
    assert answer == {"decision": "deny", "reason": "Not today"}
    [request] = asked(project)
    assert (request["version"], request["phase"]) == ("1", "pre-tool")
    assert request["platform"] == "openhands"
    assert request["event"]["event"]["action"] == "command.executed"
    assert request["event"]["command"] == {"command": "echo token=abc"}
    [event] = logged()
    assert (event["event"]["action"], event["severity"]) == ("approval.denied", "critical")
    assert event["approval"] == {"required": True, "decision": "deny", "reason": "Not today"}
    assert (event["policy"]["id"], event["tool"]["command"]) == ("no", "echo token=[REDACTED]")


def test_a_provider_is_asked_about_each_file_of_a_patch(project):
    env = provider(project, """echo '{"decision": "allow"}'""")
    assert hook(payload("pre_tool_use.apply_patch_multi_file"), env=env) == {}
    paths = [request["event"]["file"]["path"] for request in asked(project)]
    assert paths == ["new.py", "app.py", "notes.txt", "notes.md", "old.txt"]
    assert actions(logged()) == ["tool.invoked"]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (f"{DENY}; exit 3", "status 3"),
        ("echo nonsense", "JSON"),
        ("""echo '{"decision": "DENY"}'""", '"decision"'),
        (f"sleep 9; {DENY}", "within 2 seconds"),
        (None, "could not be started"),
    ],
)
def test_a_failing_provider_allows_and_is_logged(project, script, cause):
    env = provider(project, script)
    if script is None:
        (project / "my provider").unlink()
    assert hook(command("ls"), env=env) == {}
    assert actions(logged()) == ["tool.invoked", "policy.failed"]
    assert cause in logged()[1]["message"]
    assert troubles() == ["provider"]


def test_a_provider_gets_no_model_key(project):
    env = provider(project, f"env > '{project}/seen'; {DENY}")
    env |= {"ANTHROPIC_API_KEY": "a-key-for-the-model", "COPY": "a-key-for-the-model"}
    hook(command("ls"), env=env | {"SESSION_API_KEY": "a-key-for-the-server", "TEAM": "web"})
    seen = (project / "seen").read_text()
    assert "TEAM=web" in seen
    assert "a-key-for" not in seen


def test_our_agent_gives_a_provider_the_environment_of_its_hooks(project, monkeypatch):
    script = f"env > '{project}/provider.env'; " + """echo '{"decision": "allow"}'"""
    monkeypatch.setenv(*provider(project, script).popitem())
    environment = {**os.environ, "COPY": "a-key-for-the-model", "TEAM": "web"}
    monkeypatch.setenv("ONLY_IN_THE_PROCESS", "1")
    write(project, hooks_file(PreToolUse="env > hook.env"))
    options = {"api_key": "a-key-for-the-model", "environment": environment, "trust": True}
    with (
        ScriptedModel([shell("true"), say()]) as model,
        Conversation(project, model="openai/m", base_url=model.base_url, **options) as conversation,
    ):
        conversation.run("Go.")
    for name in ("provider.env", "hook.env"):
        seen = (project / name).read_text()
        assert "TEAM=web" in seen
        assert "a-key-for-the-model" not in seen
        assert "ONLY_IN_THE_PROCESS" not in seen


def guarded(project, action, mode="enforce"):
    rule = f"  - id: no-echo\n    action: {action}\n    command: echo\n    reason: Be quiet.\n"
    write(project, {".handrail/policy.yaml": f"version: 1\nmode: {mode}\nrules:\n{rule}"})
    return command("echo hello", working_dir=str(project))


@pytest.mark.parametrize("action", ["deny", "ask"])
def test_the_guard_denies_before_the_provider_is_asked(project, action):
    answer = hook(guarded(project, action), env=provider(project, DENY))
    assert "Be quiet." in answer["reason"]
    [event] = logged("approval.denied")
    assert (event["policy"]["id"], event["policy"]["decision"]) == ("no-echo", action)
    assert not (project / "asked").exists()


@pytest.mark.parametrize(("action", "mode"), [("log", "enforce"), ("deny", "observe")])
def test_the_guard_can_only_take_note(project, action, mode):
    assert hook(guarded(project, action, mode)) == {}
    assert actions(logged()) == ["tool.invoked", "policy.flagged"]
    assert logged()[1]["policy"]["decision"] == action


def test_our_agent_can_ask_unless_the_provider_denies(project, monkeypatch):
    sent, recorder = guarded(project, "ask"), Recorder("c7", str(project))
    assert check_call(recorder, sent, can_ask=True).ask
    monkeypatch.setenv(*provider(project, DENY).popitem())
    assert vars(check_call(recorder, sent, can_ask=True)) == {"reason": "Not today", "ask": False}


def test_a_guard_that_is_on_denies_what_it_cannot_read(project):
    guarded(project, "deny")
    assert hook(b"{", subcommand="pre-tool", cwd=project)["decision"] == "deny"
    assert hook(b"{", subcommand="post-tool", cwd=project) == {}
