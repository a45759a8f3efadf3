"""The log, the guard and the agent read a tool call in the same way. No call here is run."""

import os

import pytest

from handrail.agent.tools import patch_format
from handrail.guard.calls import steps
from handrail.guard.judge import judge
from handrail.record import dig, tool_events
from tests.support.files import write
from tests.support.recording import CASES, payload

CAPTURED = sorted(path.stem for path in CASES.glob("payloads/pre_tool_use.*"))
PATH_KEYS = ["file_path", "path", "dir_path", "search_path"]


def call(tool, **arguments):
    return {"tool_name": tool, "tool_input": arguments}


def judged_steps(sent):
    return list(steps(sent, "/srv/demo", "/srv/demo", {}))


@pytest.fixture
def rule_for(project, home):
    write(home, {".ssh/id_ed25519": ""})
    policy = "preset: standard\nrules: [{id: private, path: private, access: read}]\n"
    write(project, {".handrail/policy.yaml": policy, ".env": "", "private/plan.md": ""})

    def rule(tool, **arguments):
        verdict = judge(call(tool, **arguments) | {"working_dir": str(project)})
        return verdict and verdict.rule

    return rule


@pytest.mark.parametrize(
    "sent",
    [
        *(pytest.param(payload(name), id=name) for name in CAPTURED),
        *(call(tool, command="make") for tool in ("shell", "run_shell_command", "Bash")),
        *(
            call(tool, **{key: "docs"})
            for tool in ("read_file", "Read", "list_directory", "glob", "grep", "edit")
            for key in PATH_KEYS
        ),
        call("mcp__jira__search", query="x"),
    ],
)
def test_whatever_is_logged_as_an_action_is_judged_as_one(sent):
    judged = judged_steps(sent)
    accesses = {
        (step.access.kind == "read", step.access.unresolved) for step in judged if step.access
    }
    for event in tool_events.intended(sent):
        action = event["event"]["action"]
        if action == "command.executed":
            assert any(step.command for step in judged)
        elif action == "mcp.tool_invoked":
            assert [step.mcp for step in judged] == [(sent["tool_name"],)]
        elif action in ("file.read", "file.modified"):
            path = os.path.normpath(os.path.join("/srv/demo", dig(event, "file", "path") or ""))
            assert (action == "file.read", path) in accesses
        else:
            assert judged == []


@pytest.mark.parametrize("tool", ["shell", "run_shell_command", "execute_command", "Terminal"])
def test_a_shell_of_any_name_is_guarded(rule_for, tool):
    assert rule_for(tool, command="git reset --hard") == "git-discard"


@pytest.mark.parametrize("key", PATH_KEYS)
def test_one_path_does_not_hide_another(rule_for, key):
    assert (
        rule_for("read_file", **dict.fromkeys(PATH_KEYS, "a.py") | {key: ".env"}) == "credentials"
    )


@pytest.mark.parametrize(
    ("tool", "arguments", "rule"),
    [
        ("list_directory", {"dir_path": "."}, None),
        ("list_directory", {"dir_path": "~"}, None),
        ("list_directory", {"dir_path": "~/.ssh"}, "credentials"),
        ("list_directory", {"dir_path": "private"}, "private"),
        ("glob", {"pattern": "*"}, None),
        ("glob", {"pattern": "**/*.md"}, None),
        ("glob", {"pattern": "**/.env*"}, None),
        ("glob", {"pattern": ".env"}, None),
        ("glob", {"pattern": "*", "path": "~/.ssh"}, "credentials"),
        ("glob", {"pattern": ".ssh/id_*", "path": "~"}, "credentials"),
        ("glob", {"pattern": "private/*.md"}, "private"),
        ("grep", {"pattern": "KEY"}, None),
    ],
)
def test_listing_reads_a_folder_and_none_of_its_files(rule_for, tool, arguments, rule):
    assert rule_for(tool, **arguments) == rule


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "name", ["a.py", "  a.py\t", "my: file", "a\fb", "a\rb", "a\u2028b", "a\x85b", "\xa0a.py"]
)
def test_every_file_that_the_agent_would_patch_is_logged_and_judged(name, newline):
    lines = [f"*** Add File: {name}1", "+x", f"*** Delete File: {name}", f"*** Update File: {name}"]
    lines += [f"*** Move to: {name}2", "-a", "+*** Add File: content"]
    patch = newline.join(["", " *** Begin Patch", *lines, "*** End Patch"])
    sections = patch_format.parse(patch)
    patched = [path for each in sections for path in (each.path, each.move_to) if path]
    sent = call("apply_patch", patch=patch)
    assert [event["file"]["path"] for event in tool_events.intended(sent)] == patched
    judged = {step.access.unresolved for step in judged_steps(sent)}
    assert judged == {f"/srv/demo/{path}" for path in patched}
