"""`handrail guard`, and what the hook loads for it."""

import json

import pytest

from handrail.edits import apply
from handrail.errors import HandrailError
from handrail.guard import switch
from handrail.guard.explain import explain
from tests.support.files import write
from tests.support.recording import command, hook, imported_by_hook, logged


def test_enabling_stops_calls_in_the_hook_until_it_is_disabled(handrail, project):
    call = command("git reset --hard", working_dir=str(project))
    assert hook(call) == {}
    assert "+preset: standard" in handrail("guard", "enable", "--dry-run").stdout
    assert not (project / ".handrail").exists()

    handrail("guard", "enable", "--observe")
    assert hook(call) == {}
    assert logged("policy.flagged")[0]["policy"]["id"] == "git-discard"

    handrail("guard", "enable")
    assert (project / ".handrail/policy.yaml").read_text() == "version: 1\npreset: standard\n"
    assert hook(call)["decision"] == "deny"

    assert handrail("guard", "disable").stdout == "The guard is off.\n"
    assert hook(call) == {}
    assert handrail("guard", "try", "git reset --hard").returncode == 0


def test_switching_keeps_the_users_rules_and_comments(handrail, home):
    text = b"# Mine\r\nrules:\r\n  - command: ls\r\n"
    path = write(home, {".handrail/policy.yaml": text}) / ".handrail/policy.yaml"
    handrail("guard", "enable", "--level", "user")
    assert path.read_bytes() == text + b"preset: standard\r\n"
    assert "Still in force" in handrail("guard", "disable", "--level", "user").stdout
    assert path.read_bytes() == text + b"preset: none\r\n"


def test_the_users_first_policy_gets_a_private_folder(handrail, home):
    handrail("guard", "enable", "--level", "user")
    assert (home / ".handrail/policy.yaml").exists()
    assert (home / ".handrail").stat().st_mode & 0o777 == 0o700


def test_a_broken_policy_is_named_and_left_alone(handrail, project):
    write(project, {".handrail/policy.yaml": "\nrulez: []"})
    for result in (handrail("guard", "enable"), handrail("guard", "try", "ls")):
        assert result.returncode == 2
        assert "policy.yaml:2: unknown key `rulez`" in result.stderr
    assert (project / ".handrail/policy.yaml").read_text() == "\nrulez: []"


def test_switching_in_a_subfolder_changes_the_policy_in_force(workspace, monkeypatch):
    monkeypatch.chdir(workspace / "src")
    apply(switch.disable("project"))
    assert (workspace / ".handrail/policy.yaml").read_text() == "preset: none\n"


@pytest.mark.parametrize("text", ['"preset": standard', "{preset: standard}"])
def test_a_switch_that_would_not_take_effect_is_refused(project, monkeypatch, text):
    monkeypatch.chdir(write(project, {".handrail/policy.yaml": text}))
    with pytest.raises(HandrailError, match="Set its `preset` yourself"):
        switch.disable("project")


def test_try_names_the_rule_that_a_policy_waives(project):
    write(project, {".handrail/policy.yaml": "preset: standard\nallow: [{rule: git-discard}]"})
    trusted = explain("git clean -f", str(project), trusted=True)
    assert trusted.as_text().startswith("allow: rule git-discard")


def test_try_gives_the_verdict_of_each_agent(project):
    write(project, {".handrail/policy.yaml": "preset: none\nenv: [GH_TOKEN]"})
    found = explain("git clean -f", str(project))
    report = found.as_json()
    assert (report["decision"], report["openhands"]["decision"]) == ("deny", "allow")
    assert all(said in found.as_text() for said in ("handrail trust", "OpenHands"))
    assert "hooks install" in explain("ls", str(project), is_hooked=False).as_text()


def test_switching_does_not_trust_a_strangers_policy(handrail, project):
    write(project, {".handrail/policy.yaml": "allow: [{rule: credentials}]\n"})
    assert "handrail trust" in handrail("guard", "enable").stderr
    assert handrail("guard", "try", "cat .env").returncode == 1


def test_try_explains_a_verdict(handrail, workspace):
    result = handrail("guard", "try", "cd /opt && sudo rm -r app", "--format", "json")
    report = json.loads(result.stdout)
    assert (result.returncode, report["decision"], report["rule"]) == (
        1,
        "deny",
        "recursive-delete",
    )
    assert report["commands"] == ["cd /opt", "sudo rm -r app", "rm -r app"]
    assert report["files"] == [{"access": "delete", "path": "/opt/app"}]


def test_try_says_that_the_guard_is_off_and_keeps_text_as_text(handrail):
    result = handrail("guard", "try", "echo '\x1b[2J'")
    assert result.returncode == 0
    assert "echo '\\x1b[2J'" in result.stdout
    assert "The guard is off" in result.stdout


@pytest.mark.uninstrumented
def test_the_hook_loads_no_more_than_it_needs(project):
    call = command("ls", working_dir=str(project))
    assert {name for name in imported_by_hook("pre-tool", call) if "guard" in name} == {
        "handrail.guard",
        "handrail.guard.pre_tool",
    }
    write(project, {".handrail/policy.yaml": "preset: standard\nrules: [{command: a}, {path: b}]"})
    assert "yaml" in imported_by_hook("pre-tool", call)
    cached = imported_by_hook("pre-tool", call)
    assert "tree_sitter" in cached
    assert cached.isdisjoint({"yaml", "dataclasses", "pathlib", "importlib.resources"})
