"""The real OpenHands loads, and obeys, what `check --fix` has fixed."""

import json

import pytest

from conformance.drive import drive
from conformance.loading import REFERENCES, real_cases
from handrail.check.catalogue import catalogue
from handrail.check.fix import plan_repairs
from handrail.check.settings import Settings
from handrail.edits import apply
from tests.support.broken import GUARD, HOOKS, MISTAKES, copy_case
from tests.support.files import write
from tests.support.hooks import example_files


def fix(root):
    apply(plan_repairs(root, Settings()))
    return root


def matchers(report):
    groups = [group for event in report["hooks"].values() for group in event if group["hooks"]]
    return [group["matcher"] for group in groups]


def described(report):
    return [skill["name"] for skill in report["skills"] if skill["description"]]


# What to look at, and what it must be after the fix, and must not be before.
MEANT = {
    "01-doc-key": (matchers, ["terminal"]),
    "02-bash-matcher": (matchers, ["terminal"]),
    "03-flat-entry": (matchers, ["terminal"]),
    "08-name-mismatch": (described, ["deploy"]),
    "09-triggers-string": (
        lambda report: [s["triggers"] for s in report["skills"]],
        [["database"]],
    ),
    "10-bom": (described, ["deploy"]),
    "11-agent-claude-tools": (
        lambda report: report["agents"][0]["tools"],
        ["terminal"],
    ),
    "12-nested-skill": (described, ["deploy"]),
    "14-bad-yaml": (described, ["deploy"]),
}
EXAMPLES = [entry for entry in catalogue().values() if entry.fixable and entry.wrong]


@pytest.fixture(params=REFERENCES)
def ask(request):
    """Reports by name, from one start of the reference."""

    def run(folders):
        cases = [{"dir": one, "plugin": (one / ".plugin").exists()} for one in folders.values()]
        return dict(zip(folders, real_cases(request.param, cases), strict=True))

    return run


def test_what_was_fixed_is_loaded(ask, project):
    assert {*MEANT, "04-not-exec"} == {case for case, (*_, fixable) in MISTAKES.items() if fixable}
    folders = {}
    for case in MEANT:
        folders[case, "before"] = copy_case(case, project / f"{case}-before")
        folders[case, "after"] = fix(copy_case(case, project / f"{case}-after"))
    for entry in EXAMPLES:
        folders[entry.code] = fix(write(project / entry.code, example_files(entry, entry.wrong)))

    reports = ask(folders)

    for case, (look, meant) in MEANT.items():
        assert look(reports[case, "before"]) != meant, case
        assert look(reports[case, "after"]) == meant, case
    for entry in EXAMPLES:
        report = reports[entry.code]
        # A remark beside the `hooks` wrapper earns a line in the log, and does no harm.
        errors = [error for error in report["errors"] if "Extra top-level keys" not in error]
        assert (report["hooks_error"], errors) == (None, []), entry.code
        assert matchers(report) or report["skills"] or report["agents"] or report["mcp_servers"]


def test_a_guard_and_an_agent_that_were_fixed_work(project, home, handrail):
    copy_case("11-agent-claude-tools", copy_case("04-not-exec", project))
    command = f"$CLAUDE_PROJECT_DIR/{GUARD}"
    hooks = {"_doc": "Ours", "PreToolUse": [{"matcher": "Bash", "command": command}]}
    write(project, {HOOKS: hooks})
    assert handrail("check", "--fix").returncode == 0

    def call(tool, **arguments):
        return {"tool_calls": [{"name": tool, "arguments": arguments}]}

    turns = [
        call("terminal", command="echo --force > denied"),
        call("task", prompt="Review it.", subagent_type="reviewer"),
        call("terminal", command="touch reviewed"),
        {"text": "Reviewed."},
        {"text": "Done."},
    ]
    run = drive(project, home, turns)

    assert "no force push" in json.dumps(run["requests"][1]["body"]["messages"])
    assert "You review diffs." in json.dumps(run["requests"][2]["body"]["messages"][0])
    assert [(project / name).exists() for name in ("denied", "reviewed")] == [False, True]
