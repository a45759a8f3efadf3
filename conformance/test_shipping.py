"""What `convert`, `pack` and `add` write, run by the real SDK.

The guarded commands only print words and make a file, which shows whether they ran.
"""

import json
import os
import shutil
import subprocess

import pytest

from conformance.drive import drive
from conformance.loading import real_cases
from conformance.reference import SDK, isolated
from tests.ship.test_rollout import roll_out
from tests.support.files import write
from tests.support.setups import claude_project, commit, fire


def call(name, **arguments):
    return {"tool_calls": [{"name": name, "arguments": arguments}]}


def push(who, flag):
    return call("terminal", command=f"echo git push {flag} > {who}{flag}")


def parent_and_reviewer(project, home):
    """Each tries a force push and a plain one. Returns what the reviewer's model was sent."""
    turns = [
        push("parent", "--force"),
        push("parent", "--plain"),
        call("task", prompt="Review.", subagent_type="reviewer"),
        push("child", "--force"),
        push("child", "--plain"),
        call("file_editor", command="create", path=str(project / "child--wrote"), file_text="x"),
        {"text": "Reviewed."},
        {"text": "Done."},
    ]
    result = drive(project, home, turns, ["/fix 12"])
    assert (result["status"], result["answer"]) == ("finished", "Done.")
    assert {path.name for path in project.glob("*--*")} == {"parent--plain", "child--plain"}
    first, child = (result["requests"][index]["body"] for index in (0, 3))
    assert "MARK_MEMORY" in json.dumps(first)
    assert "MARK_AGENT" in json.dumps(child)
    assert {"terminal", "file_editor"} <= {tool["function"]["name"] for tool in child["tools"]}
    return json.dumps(first)


def without_server(project):
    """The case's MCP server is a name only, and the SDK will not start without it."""
    (project / ".mcp.json").unlink()
    return project


@pytest.mark.parametrize("runtime", ["openhands-sdk", "openhands-cli"])
def test_every_skill_and_agent_loads_converted_or_added(handrail, project, tmp_path, runtime):
    home, empty = write(tmp_path / "home", {"x": ""}), write(tmp_path / "empty", {"x": ""})
    form = ["--flat"] if runtime == "openhands-cli" else []
    added = ("add", claude_project(project), "--level", "user", "--yes", *form)
    handrail(*added, env={"HOME": str(home)})
    handrail("convert", "--from", "claude")
    for report in real_cases(runtime, [{"dir": project}, {"dir": empty, "home": home}]):
        assert report["errors"] == []
        names = {each["name"] for each in report["skills"] + report["rules"]}
        assert names >= {"deploy", "release-notes", "fix", "ts"}
        assert [each["name"] for each in report["agents"]] == ["reviewer"]
        assert ("db" in report["mcp_servers"]) == (runtime == "openhands-sdk")


def test_a_converted_guard_blocks_a_force_push_by_parent_and_by_sub_agent(handrail, project, home):
    handrail("convert", "--from", "claude", without_server(claude_project(project)))
    assert "MARK_COMMAND" in parent_and_reviewer(project, home)


@pytest.fixture
def plugin_url(handrail, tmp_path):
    source = without_server(claude_project(tmp_path / "source"))
    handrail("pack", source, "--out", tmp_path / "team", "--name", "team")
    commit(tmp_path / "team")
    return (tmp_path / "team").as_uri()


def test_a_packed_plugin_from_a_git_url_fires_its_hooks(handrail, project, home, plugin_url):
    assert handrail("add", plugin_url, "--yes").returncode == 0
    parent_and_reviewer(project, home)


def test_its_hooks_find_it_where_the_sdk_itself_puts_it(project, home, plugin_url):
    code = (
        "import sys; from openhands.sdk.plugin import Plugin, install_plugin;"
        "install_plugin(sys.argv[1]); Plugin.fetch(sys.argv[1])"
    )
    subprocess.run([SDK.program(), "-P", "-c", code, plugin_url], env=isolated(home), check=True)
    hooks = home / ".openhands/plugins/installed/team/hooks/hooks.json"
    write(project, {".openhands/hooks.json": hooks.read_text()})
    for place in ("plugins/installed", "cache"):  # a plugin named by its URL runs from the cache
        assert fire(project, command="git push --force").denied
        assert not fire(project, command="git push").denied
        shutil.rmtree(home / ".openhands" / place)
    assert "Cannot find" in fire(project, command="git push").reason


def test_converted_guards_are_no_weaker_than_their_originals(handrail, project, home):
    def on(word, command, **settings):
        return {"type": "command", "command": command, "if": f"Bash(touch {word})", **settings}

    defer = """echo '{"hookSpecificOutput": {"permissionDecision": "defer"}}'"""
    guards = [on("ran-crash", "exit 1", onFailure="block"), on("ran-defer", defer)]
    claude = {
        "permissions": {"deny": ["Read(secrets/**)"], "ask": ["Bash(touch ran-ask)"]},
        "hooks": {
            "PreToolUse": [{"matcher": "Bash", "hooks": guards}],
            "Stop": [{"hooks": [{"type": "command", "command": "cat > stop.json"}]}],
        },
    }
    cursor = [
        {"matcher": "ran-invalid", "command": "echo oops"},
        {"matcher": "ran-silent", "command": "true", "failClosed": True},
        {"matcher": "ran-slow", "command": "sleep 60", "failClosed": True, "timeout": 2},
    ]
    files = {".claude/settings.json": claude, "app/secrets/MARK_NAME": "MARK_TEXT"}
    write(project, {**files, ".cursor/hooks.json": {"hooks": {"beforeShellExecution": cursor}}})
    for tool in ("claude", "cursor"):
        assert handrail("convert", "--from", tool).returncode == 0
    words = ("crash", "defer", "ask", "invalid", "silent", "slow", "free")
    turns = [
        *(call("terminal", command=f"touch ran-{word}") for word in words),
        call("terminal", command="cat app/secrets/* > ran-read"),
        call("terminal", command="echo x > app/secrets/ran-write"),
        call("grep", pattern="MARK_TE.T"),
        call("glob", pattern="**/MARK_*"),
        {"text": "Done."},
    ]
    result = drive(project, home, turns, persist=home / ".openhands/conversations")
    assert [path.name for path in project.rglob("ran-*")] == ["ran-free"]
    sent = json.dumps(result["requests"][-1]["body"])
    assert sent.count("Denied by the rule") == 4
    assert "MARK_NAME" not in sent
    assert json.loads((project / "stop.json").read_text())["last_assistant_message"] == "Done."


def test_a_guard_rolled_out_by_the_manual_denies_in_its_second_version(tmp_path, home):
    roll_out(tmp_path, 1)
    turns = [call("terminal", command=f"touch {name}") for name in ("deployed", "built")]
    result = drive(tmp_path / "repos/r0", home, [*turns, {"text": "Done."}])
    assert {"deployed", "built"} & set(os.listdir(tmp_path / "repos/r0")) == {"built"}
    assert "does not allow a deployment" in json.dumps(result["requests"][-1]["body"])
