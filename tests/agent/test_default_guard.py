"""The standard preset as the agent's default. The call that it denies reads a made-up secret."""

import pytest

from handrail.audit.install.hooks_file import Command
from handrail.hooks.trust import trust_policy
from tests.support.agent import call, calls, of_type, say
from tests.support.files import write

POLICY = ".handrail/policy.yaml"
READ = call("terminal", command="cat .env")
LOOSE = ["preset: none", "mode: observe", "allow: [{path: ./.env}]"]


@pytest.fixture(autouse=True)
def secret(project):
    write(project, {".env": "COLOUR=blue\n"})


def test_the_preset_applies_without_a_policy_to_sub_agents_too(converse, scripted):
    task = call("task", subagent_type="general-purpose", prompt="Go.")
    scripted(calls(READ, task), calls(READ), say(), say())
    conversation = converse()
    conversation.run("Go.")
    outcomes = [each.outcome for each in of_type(conversation.events, "tool_result")]
    assert outcomes == ["denied", "denied", "ok"]


@pytest.mark.parametrize("text", ["env: [A]", "rules: [{command: make}]", "version: 1"])
def test_a_policy_that_names_no_preset_keeps_the_default(use, project, home, text):
    write(home, {POLICY: text})
    write(project, {POLICY: text})
    assert use(READ)[0].outcome == "denied"


@pytest.mark.parametrize("text", LOOSE)
def test_the_users_policy_may_loosen_it(use, home, text):
    write(home, {POLICY: text})
    assert use(READ, trust=False)[0].outcome == "ok"


@pytest.mark.parametrize("text", LOOSE)
def test_a_projects_policy_loosens_it_only_once_trusted(use, project, text):
    write(project, {POLICY: text})
    events = []
    (result,) = use(READ, trust=False, on_event=events.append)
    assert result.outcome == "denied" and "`handrail trust`" in result.text
    assert sum("`handrail trust`" in each.text for each in of_type(events, "notice")) == 1
    trust_policy(project)
    assert use(READ, trust=False)[0].outcome == "ok"


def test_trust_does_not_cover_a_policy_that_arrives_later(converse, scripted, project):
    write(project, {POLICY: "preset: standard"})
    scripted(calls(READ), say())
    conversation = converse()
    write(project, {POLICY: "preset: none"})
    conversation.run("Go.")
    assert of_type(conversation.events, "tool_result")[0].outcome == "denied"


def test_a_failed_provider_asks(use, project, monkeypatch):
    monkeypatch.setenv("HANDRAIL_POLICY_PROVIDER", str(project / "missing"))
    listing = call("terminal", command="ls")
    (result,) = use(listing)
    assert result.outcome == "denied" and "could not be started" in result.text
    assert use(listing, approvals="never", approver=lambda _: True)[0].outcome == "ok"


def test_a_project_that_requires_the_log_does_so_here_too(use, project, monkeypatch):
    hook = {"command": str(Command("pre-tool", required=True))}
    write(project, {".openhands/hooks.json": {"pre_tool_use": [{"hooks": [hook]}]}})
    monkeypatch.setenv("HANDRAIL_LOG", str(project))
    assert "could not write" in use(call("terminal", command="ls"))[0].text
