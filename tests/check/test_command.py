import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.broken import GUARD, MISTAKES, SKILL, copy_case
from tests.support.files import git, write
from tests.support.hooks import HOOKS, hooks_file
from tests.support.trees import tree

REPOSITORY = Path(__file__).parents[2]
MISNAMED = {SKILL: "---\nname: other\n---\nDeploy.\n"}
UNREAD = {".mcp.json": {"mcpServers": {"db": {"command": "db-mcp"}}}}


def report(handrail, *arguments):
    return json.loads(handrail("check", "--format", "json", *arguments).stdout)


def codes(handrail, *arguments):
    return [finding["code"] for finding in report(handrail, *arguments)["findings"]]


@pytest.mark.parametrize("case", MISTAKES)
def test_each_broken_project_gets_its_one_finding(case, project, findings):
    copy_case(case, project)
    found = [one for one in findings() if one.severity != "note"]
    assert [(str(f.path.relative_to(project)), f.code, f.fixable) for f in found] == [
        MISTAKES[case]
    ]


def test_the_valid_project_passes_and_is_not_touched(project, home, handrail):
    before = tree(copy_case("00-control", project))
    assert handrail("check", "--fix").returncode == 0
    assert (tree(project), tree(home)) == (before, {})


def test_json_gives_the_findings_and_a_verdict_for_each_runtime(project, handrail):
    write(project, {".agents/skills/sql.md": "---\npaths: ['*.sql']\n---\nNo `SELECT *`.\n"})
    result = report(handrail)
    (finding,) = result["findings"]
    assert " ".join(finding) == "code severity path line message fix runtimes fixable"
    assert (finding["line"], finding["runtimes"]) == (2, ["openhands-cli"])
    verdicts = {"openhands-sdk": "loads", "openhands-cli": "degraded"}
    assert result["files"] == {".agents/skills/sql.md": verdicts}
    assert codes(handrail, "--as", "openhands-sdk", "--as", "handrail") == []


def test_the_text_report_shows_the_line_the_effect_the_fix_and_the_verdicts(project, handrail):
    copy_case("02-bash-matcher", project)
    result = handrail("check", "--ignore", "subagents-escape-guard")
    assert result.returncode == 1
    assert result.stdout.splitlines()[:8] == [
        ".openhands/hooks.json:5  error  matcher-never-matches",
        '  │ "matcher": "Bash",',
        "  No OpenHands tool matches `Bash`, so these hooks never run.",
        "  Fix (automatic): Did you mean `terminal`?",
        "",
        "File                       openhands-sdk  openhands-cli",
        f"{HOOKS}      inert          inert",
        f"{GUARD}  inert          inert",
    ]


def test_an_empty_folder_is_said_to_be_empty(handrail):
    result = handrail("check")
    assert (result.returncode, result.stdout.startswith("Found no OpenHands")) == (0, True)


@pytest.mark.parametrize("form", ["text", "github"])
def test_a_file_cannot_drive_the_terminal_or_the_workflow(form, project, handrail):
    write(project, {HOOKS: {"\x1b[2J\n::error::owned": []}, ".agents/agents/a\n::b,c.md": "x"})
    shown = handrail("check", "--format", form).stdout
    assert "\x1b" not in shown and "owned" in shown
    assert not [
        line for line in shown.splitlines() if line.strip().startswith(("::error::", "::b"))
    ]


@pytest.mark.parametrize("form", ["text", "json", "sarif", "github"])
def test_a_secret_is_reported_but_never_shown(form, project, handrail):
    server = {"command": "db", "args": ["--token", "q8Zr2Lx0Vb7N"]}
    write(project, {".mcp.json": {"mcpServers": {"db": server}}})
    shown = handrail("check", "--format", form).stdout
    assert "mcp-secret" in shown and "q8Zr2" not in shown


def test_code_hosts_get_paths_from_the_top_of_the_repository(project, handrail):
    git(project, "init")
    write(project / "my app", MISNAMED)
    annotation = handrail("check", "my app", "--format", "github").stdout
    assert annotation.startswith(f"::error file=my app/{SKILL},line=2,title=skill-name-mismatch::")
    (run,) = json.loads(handrail("check", "my app", "--format", "sarif").stdout)["runs"]
    (result,) = run["results"]
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": f"my%20app/{SKILL}"},
        "region": {"startLine": 2},
    }


def test_the_threshold_comes_from_the_option_or_else_the_settings(project, handrail):
    write(project, UNREAD)
    assert handrail("check").returncode == 1
    write(project, {".handrail/check.yaml": "version: 1\nfail-on: error\n"})
    assert handrail("check").returncode == 0
    assert handrail("check", "--fail-on", "note").returncode == 1


def test_ignores_go_by_code_by_path_or_by_both(project, handrail):
    write(project, MISNAMED | UNREAD)
    assert codes(handrail, "--ignore", "mcp-file-unread") == ["skill-name-mismatch"]
    assert codes(handrail, "--exclude", ".agents/skills/") == ["mcp-file-unread"]
    settings = "ignore:\n- {code: skill-name-mismatch, path: old/**}\n- {path: .mcp.json}\n"
    write(project, {".handrail/check.yaml": settings})
    assert codes(handrail) == ["skill-name-mismatch"]
    before = tree(project)
    handrail("check", "--fix", "--ignore", "skill-name-mismatch")
    assert tree(project) == before


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("fail_on: error", "check.yaml:1: unknown key `fail_on`: did you mean `fail-on`?"),
        (
            "ignore:\n  - dead-links",
            "check.yaml:2: dead-links is not a code; did you mean dead-link?",
        ),
        ("version: 2", "only version 1"),
        ("ignore: [", "not valid YAML"),
    ],
)
def test_unusable_settings_are_refused_with_their_line(text, said, project, handrail):
    write(project, {".handrail/check.yaml": text})
    result = handrail("check")
    assert (result.returncode, said in result.stderr) == (2, True)


def test_a_baseline_survives_moved_lines_and_lets_new_findings_fail(project, handrail):
    write(project, MISNAMED)
    assert handrail("check", "--write-baseline").returncode == 0
    write(project, {SKILL: "---\n# Ours.\nname: other\n---\nDeploy.\n", **UNREAD})
    assert codes(handrail) == ["mcp-file-unread"]
    write(project, {".handrail/baseline.json": "[]"})
    assert "is not a baseline" in handrail("check").stderr


def test_a_dry_run_prints_only_the_diff_and_writes_nothing(project, handrail):
    before = tree(write(project, MISNAMED))
    result = handrail("check", "--fix", "--dry-run")
    assert (result.returncode, tree(project)) == (1, before)
    git(project, "init")
    subprocess.run(["git", "apply"], input=result.stdout, text=True, cwd=project, check=True)
    assert codes(handrail) == []


def test_nothing_of_the_project_is_run(project, handrail):
    skill = "---\nname: deploy\n---\n!`touch ran`\n"
    script = {"g.py": "#!/usr/bin/env python3\nopen('ran', 'w')\n", "json.py": "open('ran', 'w')"}
    write(project, hooks_file("touch ran; ./g.py $(touch ran)") | script | {SKILL: skill})
    assert handrail("check", "--fix").returncode == 0
    assert not (project / "ran").exists()


def test_the_pre_commit_hooks_fail_and_fix(project):
    write(project, MISNAMED)
    hooks = yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text())
    runs = [subprocess.run(shlex.split(hook["entry"]), cwd=project, check=False) for hook in hooks]
    assert [run.returncode for run in runs] == [1, 0]


def test_the_actions_script_annotates_and_writes_sarif(project, tmp_path):
    write(project / "my app", MISNAMED)
    (tmp_path / "handrail").symlink_to(sys.prefix)
    step = yaml.safe_load((REPOSITORY / "action.yml").read_text())["runs"]["steps"][-1]
    given = {"DIRECTORY": "my app", "FAIL_ON": "error", "SARIF": "out.sarif", "TEST": "false"}
    assert set(given) == set(step["env"])
    environment = {**os.environ, **given, "RUNNER_TEMP": str(tmp_path)}
    done = subprocess.run(
        ["bash", "-ec", step["run"]], cwd=project, env=environment, capture_output=True, check=False
    )
    assert (done.returncode, done.stdout[:8]) == (1, b"::error ")
    assert json.loads((project / "out.sarif").read_text())["runs"][0]["results"]
