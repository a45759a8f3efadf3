"""The real agent server and the real CLI: what they load, and that each is recorded and guarded.

One server serves all of these, so they share its home folder, which each leaves as it found it.
"""

import json
import shutil
from collections import Counter

import pytest

from conformance.agent_server import TOOLS, offline
from handrail.check.inspection.as_json import as_json
from handrail.check.inspection.loading import inspect_folder
from handrail.config.runtimes import CANVAS
from handrail.record import dig, hook_errors
from tests.support.agent import call, calls, say, shell
from tests.support.files import git, write
from tests.support.recording import actions, logged

POLICY = {".handrail/policy.yaml": "rules:\n  - {id: no, command: touch denied, action: deny}\n"}
HELPER = "---\nname: helper\ndescription: Helps.\ntools: [terminal]\n---\nHelp.\n"
# Neither command prints, so no result says where the conversation is saved.
TURNS = [shell("touch denied"), shell("touch allowed"), say("Done.")]
ONE_TURN = {
    **dict.fromkeys(("session.started", "prompt.submitted", "approval.denied"), 1),
    **dict.fromkeys(("tool.invoked", "command.executed", "agent.response", "token.usage"), 1),
    "tool.linked": 2,
    **dict.fromkeys(("tool.completed", "session.ended"), 1),
}


@pytest.fixture(scope="module")
def shared_home(tmp_path_factory):
    return tmp_path_factory.mktemp("server").resolve()


@pytest.fixture(scope="module")
def server(shared_home):
    with offline(shared_home) as call_server:
        yield call_server


@pytest.fixture(autouse=True)
def home(home, shared_home, monkeypatch):
    monkeypatch.setenv("HOME", str(shared_home))
    yield shared_home
    for folder in (".handrail", ".agents"):
        shutil.rmtree(shared_home / folder, ignore_errors=True)
    (shared_home / ".openhands/hooks.json").unlink(missing_ok=True)


def commit(project):
    git(project, "add", ".")
    git(project, "commit", "-m", "Add files")


def counted(events):
    return Counter(action for action in actions(events) if not action.startswith("skill."))


def uncovered(handrail):
    report = json.loads(handrail("hooks", "status", "--format", "json").stdout)
    return report["state"], [each["name"] for each in report["surfaces"] if not each["covered"]]


def hooks(word):
    return {"session_start": [{"hooks": [{"command": f"echo {word} >> ran"}]}]}


def skill(name):
    return f"---\nname: {name}\ndescription: About {name}.\n---\nSteps.\n"


@pytest.mark.parametrize("case", ["top", "subfolder", "only the user's hooks", "invalid hooks"])
def test_inspect_gives_what_a_conversation_of_canvas_loads(case, server, project, home):
    own = {"invalid hooks": {"no_such_event": []}}.get(case, hooks("project"))
    files = {
        "AGENTS.md": "Marker-rule.",
        "inner/AGENTS.md": "Marker-nested.",
        ".agents/skills/marker-own/SKILL.md": skill("marker-own"),
        ".claude/skills/marker-claude/SKILL.md": skill("marker-claude"),
        ".agents/agents/marker-agent.md": HELPER.replace("helper", "marker-agent"),
        ".agents/plugins/kit/skills/marker-plugin/SKILL.md": skill("marker-plugin"),
        ".agents/plugins/kit/hooks/hooks.json": hooks("plugin"),
        ".openhands/setup.sh": "#!/bin/sh\necho setup >> ran\n",
    }
    if case != "only the user's hooks":
        files[".openhands/hooks.json"] = own
    git(write(project, files), "init")
    users = {".agents/skills/marker-user/SKILL.md": skill("marker-user")}
    write(home, {**users, ".openhands/hooks.json": hooks("user")})
    folder = project / "inner" if case == "subfolder" else project

    run = server("converse", folder, [say("Done.")])

    inspection = inspect_folder(folder, CANVAS)
    ours, sent = as_json(inspection), json.dumps(run["requests"][0]["body"])
    always = [each.body for each in inspection.project.skills if each.activation == "always"]
    shown = str([always, [each["name"] for each in (*ours["skills"], *ours["agents"])]])
    markers = ["Marker-rule", "Marker-nested"]
    markers += (f"marker-{each}" for each in ("own", "claude", "agent", "plugin", "user"))
    assert [each for each in markers if each in shown] == [each for each in markers if each in sent]
    assert "marker-own" in sent
    commands = [hook.command for hook in inspection.project.hooks]
    assert commands == [f"echo {word} >> ran" for word in (folder / "ran").read_text().split()]
    assert (run["state"]["execution_status"], ours["hooks_error"]) == ("finished", None)


@pytest.mark.parametrize(
    ("levels", "folder", "options"),
    [
        ("project", ".", {}),
        ("project", "inner", {}),
        ("project", ".", {"send_hooks": False}),
        ("user", ".", {}),
        ("project user", ".", {}),
    ],
)
def test_a_conversation_is_guarded_and_logged_once(
    levels, folder, options, server, project, handrail
):
    git(write(project, {**POLICY, "inner/app.py": ""}), "init")
    for level in levels.split():
        assert handrail("hooks", "install", "--level", level).returncode == 0

    run = server("converse", project / folder, TURNS, **options)

    made = [(project / folder / name).exists() for name in ("denied", "allowed")]
    assert made == [False, True]
    assert counted(logged()) == ONE_TURN
    assert {event["session"]["id"] for event in logged()} == {run["id"]}
    assert hook_errors.saved_errors() == []


def test_a_sub_agent_is_guarded_and_logged_under_its_parent(server, project, handrail):
    write(project, {**POLICY, ".agents/agents/helper.md": HELPER})
    handrail("hooks", "install")
    turns = [calls(call("task", prompt="Do it.", subagent_type="helper")), *TURNS, say("Done.")]

    run = server("converse", project, turns, tools=[*TOOLS, "task_tool_set"])

    assert [(project / name).exists() for name in ("denied", "allowed")] == [False, True]
    of_child = [event for event in logged() if event["session"]["id"] != run["id"]]
    assert counted(of_child) == {
        **dict.fromkeys(("subagent.started", "approval.denied", "tool.invoked"), 1),
        **dict.fromkeys(("command.executed", "agent.response", "subagent.stopped"), 1),
        "tool.linked": 2,
    }
    named = {
        (each["session"]["parent_id"], dig(each, "gen_ai", "agent", "name")) for each in of_child
    }
    assert named == {(run["id"], "helper")}
    assert len(json.loads(handrail("log", "--list", "--format", "json").stdout)) == 1


def test_status_is_right_about_a_worktree(server, project, handrail):
    git(write(project, {"app.py": ""}), "init")
    handrail("hooks", "install")
    commit(project)
    write(project, POLICY)

    def is_guarded():
        run = server("converse", project, TURNS, worktree=True)
        return "approval.denied" in actions(e for e in logged() if e["session"]["id"] == run["id"])

    state, names = uncovered(handrail)
    assert (state, "worktrees" in names, is_guarded()) == ("partial", True, False)
    commit(project)
    state, names = uncovered(handrail)
    assert (state, "worktrees" in names, is_guarded()) == ("working", False, True)


def test_the_cli_is_guarded_and_logged_once(server, project, handrail):
    write(project, POLICY)
    for level in ("project", "user"):
        handrail("hooks", "install", "--level", level, "--skip-event", "SessionEnd")
    rated = [shell(f"touch {name}", security_risk="LOW") for name in ("denied", "allowed")]

    run = server("run_cli", project, [*rated, say("Done.")])

    made = [(project / name).exists() for name in ("denied", "allowed")]
    assert made == [False, True], run["output"]
    assert counted(logged()) == Counter(ONE_TURN) - Counter(["session.ended"])


def test_handrail_as_the_servers_agent_is_one_conversation(server, project, handrail):
    asks = "  - {id: ask, command: touch asked, action: ask}\n"
    write(project, {name: text + asks for name, text in POLICY.items()})
    start = """echo project >> ran; echo '{"additionalContext": "Marker-context."}'"""
    write(project, {".openhands/hooks.json": {"session_start": [{"hooks": [{"command": start}]}]}})
    handrail("hooks", "install")
    agent = ["handrail", "acp", "--trust"]
    leaving = shell("touch left", escalate="outside", reason="Why not.")

    run = server("converse", project, [shell("touch asked"), leaving, *TURNS], acp=agent)

    made = [name for name in ("asked", "left", "denied", "allowed") if (project / name).exists()]
    assert made == ["allowed"] and not logged("approval.allowed")  # its yes is no person's
    assert "handrail run --resume" in json.dumps(run["events"])
    assert {event["harness"]["name"] for event in logged()} == {"handrail"}
    assert len(logged("session.started")) == len(logged("prompt.submitted")) == 1
    assert (project / "ran").read_text() == "project\n"
    assert json.dumps(run["requests"][0]["body"]).count("Marker-context.") == 1
