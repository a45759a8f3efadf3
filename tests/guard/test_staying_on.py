"""A guard that was enabled stays on, or denies with the cause. The calls are judged, never run."""

import json
import os
import subprocess

import pytest

from handrail.audit.install import hooks_file
from handrail.audit.install.hooks_file import Command
from handrail.audit.install.status import check_status
from handrail.edits import apply
from handrail.guard import is_on
from handrail.guard.in_force import warnings
from handrail.guard.pre_tool import check_call
from handrail.hooks.trust import policy_is_trusted
from handrail.record.recorder import Recorder
from tests.support.files import write
from tests.support.recording import CASES, command, hook, logged

POLICY = ".handrail/policy.yaml"
HOOKS = ".openhands/hooks.json"
RELEASED = CASES / "version-1"


def denial(folder, line="git reset --hard", **options):
    sent = command(line, working_dir=str(folder))
    decision = check_call(Recorder("session", str(folder)), sent, **options)
    return decision and decision.reason


def without_handrail(folder, **variables):
    """Return the installed command's decision where `handrail-hook` is not on PATH."""
    shell = ["/bin/sh", "-c", str(Command("pre-tool"))]
    environment = {**os.environ, "PATH": "/nowhere", **variables}
    done = subprocess.run(shell, cwd=folder, env=environment, capture_output=True, check=True)
    return json.loads(done.stdout).get("decision")


def test_a_stashed_policy_stays_in_force_until_it_is_disabled(handrail, project):
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com"]
    for words in (["init", "-q"], ["commit", "-qm", "First", "--allow-empty"]):
        subprocess.run([*git, *words], cwd=project, check=True)
    handrail("guard", "enable")
    subprocess.run([*git, "stash", "-qu"], cwd=project, check=True)
    assert not (project / POLICY).exists()
    reason = hook(command("git reset --hard", working_dir=str(project)))["reason"]
    assert "is gone" in reason and "`handrail guard disable`" in reason
    assert without_handrail(project) == "deny"
    handrail("guard", "disable")
    (project / POLICY).unlink()
    assert (denial(project), without_handrail(project)) == (None, None)


@pytest.mark.parametrize("level", ["project", "user"])
@pytest.mark.parametrize("damage", [os.remove, lambda path: os.truncate(path, 0)])
def test_the_rules_outlive_their_file(project, home, level, damage):
    folder = write(home if level == "user" else project, {POLICY: "rules: [{command: make}]"})
    assert denial(project, "ls") is None
    damage(folder / POLICY)
    assert "last version" in denial(project, "make")
    assert (denial(project, "ls"), len(warnings(str(project)))) == (None, 1)
    write(folder, {POLICY: "rules: [{command: other}]"})
    assert denial(project, "make") is None


def test_the_guard_remembers_without_a_writable_home(project, home, tmp_path, monkeypatch):
    write(project, {POLICY: "rules: [{path: db/**}]", "db/a": ""})
    write(home, {".handrail/last-policy": "", ".handrail/shells": ""})  # These stop even root.
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert denial(project, "cd db") is None
    (project / POLICY).unlink()
    assert "last version" in denial(project, "touch x")
    [spare] = tmp_path.glob("handrail-state-*")
    spare.chmod(0o777)
    assert not is_on(str(project))  # Anyone could have written it.


@pytest.mark.parametrize("text", ["", "\n", "# preset: standard\n", "---\n", "{}"])
def test_an_empty_policy_means_the_preset(project, text):
    write(project, {POLICY: text})
    assert "is empty" in denial(project)
    assert denial(project, "ls") is None


@pytest.mark.parametrize("name", ["policy.yml", "policies.yaml", "Policy.YML", "policy.yaml.txt"])
@pytest.mark.parametrize("level", ["project", "user"])
def test_a_misnamed_policy_denies_with_the_cause(project, home, name, level):
    write(home if level == "user" else project, {f".handrail/{name}": "preset: standard"})
    assert f"{name}:1: only policy.yaml is read" in denial(project, "ls")


@pytest.mark.parametrize("folder", ["/a\0b", "/a\ud800"])
def test_an_impossible_folder_has_no_policy(folder):
    assert not is_on(folder)


def test_a_backup_is_no_policy(project):
    write(project, {f"{POLICY}.bak": "", f"{POLICY}~": ""})
    assert (is_on(str(project)), without_handrail(project)) == (False, None)


@pytest.mark.parametrize("level", ["project", "user"])
def test_an_unreadable_folder_denies_with_the_cause(project, home, level):
    folder = (home if level == "user" else project) / ".handrail"
    if os.getuid():
        folder.mkdir(mode=0)
    else:  # Permissions do not stop root.
        folder.symlink_to(folder)
    assert "folder cannot be read" in denial(project, "ls")
    assert without_handrail(project) == "deny"


@pytest.mark.parametrize("name", ["policy.yaml", "policy.yml"])
def test_without_the_program_calls_are_denied_only_under_a_policy(project, home, name):
    write(project, {".git/HEAD": "", "src/a": "", f"../.handrail/{name}": ""})
    assert without_handrail(project / "src") is None
    write(project, {f".handrail/{name}": "preset: standard"})
    assert without_handrail(project / "src") == "deny"
    assert without_handrail(project, HANDRAIL_IN_PROCESS="1") is None
    assert without_handrail(project, OPENHANDS_TOOL_NAME="finish") is None
    (project / ".handrail").rename(home / "state")
    assert without_handrail(project, HANDRAIL_HOME=str(home / "state")) == "deny"


@pytest.mark.parametrize(
    ("text", "decision"),
    [
        ("version: 1\npreset: none\n", None),
        ("env: [GH_TOKEN]\n", None),
        ("env: [GH_TOKEN]\npreset: standard\n", "deny"),
        ("preset: none\nrules: [{command: make}]\n", "deny"),
        ("# preset: none\n", "deny"),
    ],
)
def test_a_policy_without_rules_does_not_need_the_program(project, text, decision):
    write(project, {POLICY: text})
    assert without_handrail(project, PATH="/usr/bin:/bin") == decision


@pytest.mark.parametrize("damage", [os.remove, lambda path: os.truncate(path, 0)])
def test_enabling_restores_a_lost_policy_without_trusting_it(handrail, project, damage):
    text = "preset: standard\nrules: [{command: make}]\nallow: [{rule: credentials}]\n"
    write(project, {POLICY: text})
    assert denial(project, "make")
    damage(project / POLICY)
    assert "restored" in handrail("guard", "enable").stdout
    assert ((project / POLICY).read_text(), policy_is_trusted(project)) == (text, False)


def test_a_required_hook_denies_a_call_that_it_cannot_log(project):
    sent, log = command("ls"), ("--log", project)  # A folder cannot be appended to.
    assert hook(sent, *log) == hook(sent, "--required") == {}
    assert str(project) in hook(sent, *log, "--required")["reason"]
    assert hook(sent | {"tool_name": "finish"}, *log, "--required") == {}
    assert hook(b"garbage", "--required", subcommand="pre-tool")["decision"] == "deny"


def test_a_required_hook_denies_a_call_whose_provider_fails(project, monkeypatch):
    monkeypatch.setenv("HANDRAIL_POLICY_PROVIDER", str(project / "missing"))
    assert denial(project, "ls") is None
    assert "could not be started" in denial(project, "ls", required=True)
    assert [each["policy"]["decision"] for each in logged("policy.failed")] == ["allow", "deny"]


@pytest.mark.parametrize(("name", "required"), [("hooks", False), ("hooks-required", True)])
def test_the_hooks_of_version_1_work_are_flagged_and_can_be_renewed(project, name, required):
    write(project, {HOOKS: (RELEASED / f"{name}.json").read_text()})
    found = check_status(None, project)
    assert (found.state, "outdated" in found.notes[0]) == ("partial", True)  # no plugin
    apply(hooks_file.plan_install("project", project, Command("", required=required)))
    assert (project / HOOKS).read_text().count("--platform openhands") == 6
    found = check_status(None, project)
    assert (found.state, "outdated" in found.notes[0]) == ("working", False)


def test_a_policy_of_version_1_without_a_preset_has_none_under_openhands(project):
    write(project, {POLICY: (RELEASED / "policy-disabled.yaml").read_text()})
    assert denial(project) is None
    assert denial(project, "touch 'app/[id]/page.tsx'")
