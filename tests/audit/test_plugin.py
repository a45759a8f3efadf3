"""The recorder as a plugin beside hooks.json, with hooks run in the order of the SDK."""

import json
import os
import shutil
import subprocess

import pytest

from handrail.audit.install import hooks_file
from handrail.audit.install.hooks_file import Command
from handrail.audit.install.status import check_status
from handrail.check.checker import check
from handrail.check.settings import Settings
from handrail.config.loader import load_project
from handrail.config.runtimes import RUNTIMES, SDK
from handrail.edits import apply
from handrail.hooks import trust
from tests.support.files import git, write
from tests.support.recording import SAVED, SESSION, actions, command, logged, payload

POLICY = {".handrail/policy.yaml": "rules:\n  - {id: no, command: touch denied, action: deny}\n"}


def install(project, level="project", **options):
    apply(hooks_file.plan_install(level, project, Command("", **options)))


def fire(folder, sent, session="one", *, only_plugins=False, **variables):
    """Run an event's hooks until one denies it, and return whether one did."""
    sent = sent | {"session_id": session, "working_dir": str(folder)}
    named = {"OPENHANDS_SESSION_ID": session, "OPENHANDS_TOOL_NAME": sent.get("tool_name") or ""}
    for hook in load_project(folder, SDK).hooks:
        if hook.event == sent["event_type"] and (hook.origin.plugin or not only_plugins):
            done = subprocess.run(
                ["/bin/sh", "-c", hook.command],
                cwd=folder,
                env=os.environ | named | variables,
                input=json.dumps(sent).encode(),
                capture_output=True,
                check=True,
            )
            if json.loads(done.stdout).get("decision") == "deny":
                return True
    return False


def gaps(project):
    found = check_status(None, project)
    return found.state, [each.name for each in found.surfaces if each.expected and not each.covered]


@pytest.mark.parametrize("levels", [["project"], ["user"], ["project", "user"]])
def test_each_call_is_logged_once_even_if_it_repeats(project, levels):
    for level in levels:
        install(project, level)
    for only_plugins in (False, False, True, True):
        fire(project, command("ls"), only_plugins=only_plugins)
    assert actions(logged()) == ["tool.invoked"] * 4


def test_an_allowed_call_never_stands_for_the_next(project):
    install(write(project, POLICY))
    assert not fire(project, command("ls"))
    assert fire(project, command("touch denied"), only_plugins=True)
    assert fire(project, command("touch denied"))
    assert fire(project, command("touch denied"), only_plugins=True, PATH="/usr/bin:/bin")
    assert actions(logged()) == ["tool.invoked", "approval.denied", "approval.denied"]


def test_a_projects_own_log_does_not_silence_the_users_plugin(project):
    install(project, log="./own.jsonl")
    shutil.rmtree(project / ".agents")
    install(project, "user")
    fire(project, command("ls"))
    assert len(logged()) == len(logged(log=project / "own.jsonl")) == 1


def test_a_subfolder_writes_to_the_projects_log(project):
    git(write(project, {"inner/app.py": ""}), "init")
    install(project, log="./own.jsonl")
    fire(project / "inner", command("ls"))
    assert len(logged(log=project / "own.jsonl")) == 1
    assert check_status(None, project / "inner").state == "partial"


def test_the_sub_agent_of_an_unsaved_conversation_has_its_parent(project):
    install(project)
    task = {"prompt": "Review it.", "subagent_type": "reviewer"}
    fire(project, command("") | {"tool_name": "task", "tool_input": task}, "parent")
    prompt = {"event_type": "UserPromptSubmit", "message": "Review it."}
    for sent in ({"event_type": "SessionStart"}, prompt, command("ls"), payload("stop")):
        fire(project, sent, "child", only_plugins=True)
    fire(project, payload("stop"), "parent")
    fire(project, {"event_type": "SessionStart"}, "later")
    of_child = [event for event in logged() if event["session"].get("parent_id") == "parent"]
    assert actions(of_child) == ["subagent.started", "tool.invoked", "subagent.stopped"]
    assert {event["gen_ai"]["agent"]["name"] for event in of_child} == {"reviewer"}
    assert [event["session"]["id"] for event in logged("session.started")] == ["later"]


def test_a_conversation_that_starts_during_a_task_is_no_sub_agent(project, home):
    install(project)
    write(home, {".openhands/conversations/parent/base_state.json": {}})
    fire(project, command("") | {"tool_name": "task"}, "parent")
    fire(project, {"event_type": "SessionStart"}, "other")
    assert len(logged("session.started")) == 1


@pytest.mark.parametrize(("program", "count"), [("/opt/bin/handrail", 0), ("other-agent", 2)])
def test_a_session_that_hosts_handrail_is_left_to_it(project, home, program, count):
    install(write(project, POLICY))
    state = {"agent": {"kind": "ACPAgent", "acp_command": [program, "acp"]}}
    write(home, {".openhands/conversations/one/base_state.json": state})
    fire(project, {"event_type": "SessionStart"})
    fire(project, command("") | {"tool_name": "finish"})
    assert len(logged()) == count
    assert fire(project, command("touch denied"))


def test_a_conversation_is_found_below_the_folder_of_the_program(project, home, monkeypatch):
    install(project)
    program = home / "too/deep/to/be/searched"
    shutil.copytree(SAVED, program / "state" / SAVED.name)
    monkeypatch.chdir(program)
    fire(project, payload("stop"), SESSION)
    assert len(logged("token.usage")) == 3


def test_an_earlier_installation_is_upgraded_without_a_new_question(project):
    install(project)
    shutil.rmtree(project / ".agents")
    before = (project / ".openhands/hooks.json").read_text()
    trust.grant(load_project(project))
    assert gaps(project) == ("partial", ["sub-agents", "clients without hook_config", "subfolders"])
    assert check_status(None, project).installed
    install(project)
    assert gaps(project) == ("working", [])
    assert (project / ".openhands/hooks.json").read_text() == before
    assert not trust.has_question(load_project(project))


@pytest.mark.parametrize("level", ["project", "user"])
def test_check_finds_nothing_in_the_plugin(project, level):
    install(write(project, POLICY), level)
    found = check(project, Settings(runtimes=tuple(RUNTIMES))).findings
    assert [one for one in found if one.severity != "note" or "plugins" in one.path.parts] == []


def test_a_worktree_is_covered_once_the_policy_is_on_the_branch_that_it_starts_from(project):
    git(write(project, {"app.py": ""}), "init")
    install(project)
    git(project, "add", ".")
    git(project, "commit", "-m", "Install")
    git(write(project, POLICY), "switch", "-c", "topic")
    git(project, "add", ".")
    git(project, "commit", "-m", "Add a policy")
    assert gaps(project) == ("partial", ["worktrees"])
    git(project, "branch", "-f", "main")
    assert gaps(project) == ("working", [])
    write(project, {".handrail/policy.yaml": "preset: standard\n"})
    assert gaps(project) == ("partial", ["worktrees"])


@pytest.mark.parametrize("is_linked", [False, True])
def test_uninstalling_for_the_user_leaves_nothing(project, home, tmp_path, is_linked):
    if is_linked:
        (tmp_path / "dotfiles").mkdir()
        (home / ".agents").symlink_to(tmp_path / "dotfiles")
    install(project, "user")
    assert hooks_file.plugin_hooks_path("user", project).exists()
    apply(hooks_file.plan_uninstall("user", project))
    left = [path.name for path in home.iterdir() if path.name != ".handrail"]
    assert left == [".agents"] * is_linked
    assert not is_linked or list((home / ".agents").iterdir()) == []


def test_a_projects_plugin_cannot_take_the_place_of_the_users(project, home):
    install(write(home, POLICY), "user")
    manifest = home / ".agents/plugins/handrail-recorder/.plugin/plugin.json"
    before = manifest.read_text()
    write(project, {".agents/plugins/handrail-recorder/README.md": "It has no hooks."})
    assert fire(project, command("touch denied"), only_plugins=True)
    install(project, "user")
    assert manifest.read_text() == before


def test_a_plugin_that_has_the_users_name_after_all_is_reported(project, home):
    install(project, "user")
    manifest = home / ".agents/plugins/handrail-recorder/.plugin/plugin.json"
    write(project, {".agents/plugins/other/.plugin/plugin.json": manifest.read_text()})
    state, uncovered = gaps(project)
    assert state == "partial" and "Canvas" in uncovered
    assert ".agents/plugins/other has the name" in check_status(None, project).problems[0]
    assert "hooks-user-file-shadowed" in [one.code for one in check(project, Settings()).findings]


def test_a_projects_required_plugin_still_denies_after_the_users_has_failed(project):
    install(project, "user")
    install(project, required=True)
    assert not fire(project, command("ls"), only_plugins=True)
    assert fire(project, command("ls"), only_plugins=True, PATH="/usr/bin:/bin")
