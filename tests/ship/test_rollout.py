"""One team's guard, test cases and settings in many repositories."""

import json
import os
import shutil
import subprocess
from base64 import b64decode
from urllib.parse import parse_qs, urlsplit

import pytest

from handrail.check.checker import check
from handrail.check.settings import NAME, read_settings
from handrail.check.testing.runner import run_cases
from handrail.config.loader import load_project
from handrail.config.runtimes import SDK
from handrail.errors import HandrailError
from handrail.hooks.trust import summary
from handrail.ship.launch import launch_link
from tests.manual.test_examples import blocks
from tests.ship.test_installing import add
from tests.support.files import git, write
from tests.support.setups import PLUGIN, commit, fire, hooks

CASES = "cases: [{command: forbidden, expect: deny}]"
TEAM = {**PLUGIN, ".handrail/tests/guard.yaml": CASES, NAME: "fail-on: error\nignore: [dead-link]"}


def roll_out(top, repositories):
    """Run the manual's recipe, with a guard whose second version also denies `touch deployed`."""
    git(top, "init", "-q", "--bare", "origin.git")
    git(top, "clone", "-q", "origin.git", "team")
    (top / "setup").mkdir()
    for number in range(repositories):
        commit(write(top / f"repos/r{number}", {"AGENTS.md": "Be brief."}))
    release, install, update = blocks("shipping.md", "bash")
    change = """
        sed -i.old 's/^PROTECTED_COMMANDS = {/& "touch deployed": "a deployment",/' \\
            setup/.openhands/hooks/guard.py
        rm setup/.openhands/hooks/guard.py.old
        echo '  - {command: touch deployed, reason: deployment}' >> setup/.handrail/tests/guard.yaml
    """
    names = {
        f"GIT_{who}_{what}": "a" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }
    done = subprocess.run(
        ["bash", "-ec", release + install + change + update],
        cwd=top,
        env={**os.environ, **names, "URL": (top / "origin.git").as_uri()},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_manuals_recipe(tmp_path):
    printed = roll_out(tmp_path, 3)
    assert printed.count("5 passed,") == printed.count("6 passed,") == 4
    for line in ("3 folders: 3 passed.", "3 packages, 3 behind.", "3 packages, 0 behind."):
        assert line in printed
    assert "/launch?plugins=" in printed
    assert fire(tmp_path / "repos/r2", command="touch deployed").denied


@pytest.mark.parametrize("flat", [False, True])
def test_a_package_brings_its_cases_and_settings(project, tmp_path, flat):
    add(project, write(tmp_path / "team", TEAM), flat=flat)
    assert read_settings(project).fail_on == "warning"
    assert not [
        one for one in check(project, read_settings(project)).findings if ".yaml" in str(one.path)
    ]
    settings = read_settings(write(project, {NAME: "extends: team\nignore: [deprecated-folder]"}))
    assert (settings.fail_on, len(settings.ignores)) == ("error", 2)
    assert [one.failures for one in run_cases(project, [SDK], trusted=True)] == [()]
    next(project.rglob("guard.sh")).write_text("#!/bin/sh\n")
    assert all(one.failures for one in run_cases(project, [SDK], trusted=True))


def test_a_package_that_is_gone_does_not_pass_unseen(handrail, project, tmp_path):
    add(project, write(tmp_path / "team", TEAM))
    shutil.rmtree(project / ".agents")
    write(project, {".handrail/tests/own.yaml": "cases: [{command: ls, expect: allow}]"})
    done = handrail("test", "--trust")
    assert (done.returncode, "handrail sync" in done.stderr) == (2, True)


def test_trust_covers_the_script_of_a_claude_plugin_installed_flat(project, tmp_path):
    guard = hooks("sh ${CLAUDE_PLUGIN_ROOT}/g.sh", matcher="Bash")
    files = {".claude-plugin/plugin.json": {"name": "a"}, "hooks/hooks.json": guard, "g.sh": "true"}
    add(project, write(tmp_path / "a", files), flat=True)
    assert "runs .agents/support/a/g.sh" in summary(load_project(project, SDK))


def test_other_cases_run_instead(handrail, project, tmp_path):
    write(project, {".handrail/tests/own.yaml": "cases: [{command: ls, expect: allow}]"})
    done = handrail("test", "--cases", write(tmp_path / "others", {"a.yaml": CASES}))
    assert (done.returncode, "0 passed, 1 failed" in done.stdout) == (1, True)


@pytest.mark.parametrize(
    ("extends", "refusal"),
    [
        ("../../shared.yaml", "outside the repository"),
        ("link.yaml", "outside the repository"),
        ("../.env", "for secrets"),
        ("check.yaml", "circle"),
        ("gone.yaml", "no file .handrail/gone.yaml"),
        ("team", "no installed package"),
        ("https://example.com/check.yaml", "fetches nothing"),
    ],
)
def test_settings_extend_nothing_outside_the_repository_unasked(project, extends, refusal):
    shared = write(project.parent, {"shared.yaml": "fail-on: never"}) / "shared.yaml"
    write(project, {NAME: f"extends: {extends}", ".env": "A=b"})
    (project / ".handrail/link.yaml").symlink_to(shared)
    with pytest.raises(HandrailError, match=f"check.yaml:1: .*{refusal}"):
        read_settings(project)
    if "outside" in refusal:
        assert read_settings(project, trust=True).fail_on == "never"


def test_a_broken_repository_costs_only_its_row(handrail, project):
    files = {"a/AGENTS.md": "Be brief.", f"b/{NAME}": "ignor: x"}
    write(project, {**files, "c/.openhands/hooks.json": hooks("true", matcher="Bash")})
    done = handrail("check", "a", "b", "c", "gone")
    *_, a, b, c, gone, totals = done.stdout.splitlines()
    assert (a.split()[-1], c.split()[-1], done.returncode) == ("passed", "failed", 2)
    assert "unknown key" in b and "does not exist" in gone and "matcher-never" in done.stdout
    assert totals == "4 folders: 2 not checked, 1 passed, 1 failed."
    done = handrail("check", "a", "c", "--format", "json")
    rows = json.loads(done.stdout)["repositories"]
    assert ([row["errors"] for row in rows], done.returncode) == ([0, 1], 1)
    broken, failed = json.loads(handrail("check", "b", "c", "--format", "sarif").stdout)["runs"]
    assert not broken["invocations"][0]["executionSuccessful"]
    assert '"c/.openhands/hooks.json"' in json.dumps(failed["results"])


@pytest.mark.parametrize(
    ("remote", "source"),
    [
        ("https://me:p@ss/w@example.com/a.git?token=x", "https://example.com/a.git"),
        ("https://made-up-token@example.com/a.git", "https://example.com/a.git"),
        ("ssh://git:made-up@example.com:22/a.git", "ssh://git@example.com:22/a.git"),
        ("https://example.com:8443/a@b.git", "https://example.com:8443/a@b.git"),
        ("git@example.com:a.git", "git@example.com:a.git"),
    ],
)
def test_the_launch_link_has_no_credentials(project, remote, source):
    assert launch_link(project / "plugins/é") is None
    git(project, "init", "-qb", "trunk")
    git(project, "remote", "add", "hub", remote)
    [plugins] = parse_qs(urlsplit(launch_link(project / "plugins/é")).query)["plugins"]
    entries = json.loads(b64decode(plugins).decode("ascii"))
    assert entries == [{"source": source, "ref": "trunk", "repo_path": "plugins/é"}]
