"""Setup scripts, organisations' repositories, and files that are read wrongly or not at all."""

import json

import pytest

from handrail.check.checker import check
from handrail.check.inspection.as_json import as_json
from handrail.check.inspection.as_text import as_text
from handrail.check.inspection.loading import inspect_folder
from handrail.check.output import render
from handrail.check.settings import Settings
from handrail.config.loader import load_project
from handrail.config.runtimes import CANVAS, CLOUD, HANDRAIL
from handrail.config.skills.expansion import inline_commands
from tests.support.files import git, write
from tests.support.hooks import hooks_file
from tests.support.trees import tree

SETUP, PRE_COMMIT = ".openhands/setup.sh", ".openhands/pre-commit.sh"
CLAUDE_AGENT = "---\nname: a{}\ntools: Read, Edit, Bash\nmodel: sonnet\n---\nEdit.\n"


@pytest.mark.parametrize(
    ("path", "code", "expected"),
    [
        (SETUP, "uv sync\n", []),
        (SETUP, "if true; then\nuv sync\n", ["script-syntax"]),
        (SETUP, "uv sync\nfi\n", ["script-syntax"]),
        (SETUP, b"#!/bin/bash\r\nuv sync\r\n", ["script-line-ends"]),
        (SETUP, "\ufeffuv sync\n", ["script-encoding"]),
        (SETUP, "bash scripts/install.sh\n", ["script-missing"]),
        (SETUP, "git clone ../tool\ncd tool\n./configure\n", []),
        (SETUP, "pip install -r requirements.txt\n", ["script-missing"]),
        (SETUP, "[ -f requirements.txt ] && pip install -r requirements.txt\n", []),
        (SETUP, "export APP_ENV=test\nuv sync\n", ["setup-export-lost"]),
        (SETUP, "set -a\n[ -f .env ] && . ./.env\n", ["setup-export-lost"]),
        (SETUP, "export DEBIAN_FRONTEND=noninteractive\napt-get install jq\n", []),
        (SETUP, "export A=1\necho 'export A=1' >> ~/.bashrc\n", []),
        (SETUP, 'cd "$(dirname "${BASH_SOURCE[0]}")/.."\n', []),
        (PRE_COMMIT, "#!/bin/sh\nruff check\n\n# Then\npytest\n", ["failure-ignored"]),
        (PRE_COMMIT, "#!/bin/sh\nset -e\npytest | tee log\n", ["failure-ignored"]),
        (PRE_COMMIT, "#!/bin/sh\npytest || true\n", ["failure-ignored"]),
        (PRE_COMMIT, "#!/bin/sh -e\nruff check\npytest\n", []),
        (PRE_COMMIT, "#!/bin/bash\nset -euo pipefail\nruff check | tee log\npytest\n", []),
        (PRE_COMMIT, "#!/bin/sh\nruff check || exit 1\npytest\n# Then\n[ $? = 0 ]\n", []),
        (PRE_COMMIT, "#!/bin/sh\nif [ -f x ]; then pytest; else ruff check; fi\n", []),
    ],
)
def test_setup_scripts_are_read_like_hook_scripts(path, code, expected, problems):
    assert problems({path: code}) == expected


def test_inspect_shows_both_scripts_and_where_they_run(project):
    write(project, {SETUP: "true", PRE_COMMIT: "true"})
    assert load_project(project, CLOUD).setup_script == project / SETUP
    assert load_project(project, CANVAS).pre_commit_script is None
    shown = inspect_folder(project, CANVAS)
    assert [one["runs"] for one in as_json(shown)["scripts"]] == [False, False]
    assert as_text(shown).count("in OpenHands Cloud") == 2


@pytest.mark.parametrize(
    ("path", "text", "code"),
    [
        (".cursor/rules/style.mdc", "Tabs.", "other-tool-file"),
        ("web/.cursor/rules/style.mdc", "Tabs.", "other-tool-file"),
        (".claude/CLAUDE.md", "Tabs.", "other-tool-file"),
        (".github/copilot-instructions.md", "Tabs.", "other-tool-file"),
        (".windsurf/rules/a.md", "Tabs.", "other-tool-file"),
        (".openhands/AGENTS.md", "Tabs.", "wrong-folder"),
        (".openhands/microagents/repo.yaml", "a: b", "file-unread"),
        (".openhands/hooks/guard.sh", "exit 2", "file-unread"),
        (".agents/agents/team/scout.md", "Look.", "file-unread"),
        (".openhands_instructions", "Tabs.", "file-unread"),
        (".openhand/microagents/repo.md", "Tabs.", "file-unread"),
        ("AGENTS.txt", "Tabs.", "file-unread"),
    ],
)
def test_no_steering_file_goes_unmentioned(path, text, code, project, findings):
    git(project, "init")
    assert (project / path, code) in [(one.path, one.code) for one in findings({path: text})]
    assert code in as_text(inspect_folder(project, HANDRAIL))


def test_a_file_that_another_refers_to_is_in_use(findings):
    assert not findings({"AGENTS.md": "See .openhands/rules.txt.", ".openhands/rules.txt": "A"})


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        (".openhands/microagents/scout.md", "description: Looks.\ntools: [grep]\nmodel: inherit"),
        (".agents/skills/review.md", "argument-hint: FILE"),
        (".agents/agents/deploy.md", "triggers: [deploy]"),
    ],
)
def test_a_file_of_another_kind(path, fields, findings):
    codes = [one.code for one in findings({path: f"---\n{fields}\n---\nText.\n"})]
    assert "wrong-folder" in codes
    assert {"stray-always-on", "deprecated-folder"}.isdisjoint(codes)


@pytest.mark.parametrize("name", [".agents", "clone"])
def test_an_organisations_repository_is_checked_as_such(name, project):
    root = project / name
    write(
        root, {"skills/a/SKILL.md": "---\nname: b\n---\nA.", "skills/c.md": "C", "hooks.json": {}}
    )
    git(root, "init")
    git(root, "remote", "add", "origin", f"../acme/{'.openhands' if name == 'clone' else 'x'}.git")
    report = check(root, Settings())
    assert [one.code for one in report.findings] == ["misplaced-file", "skill-name-mismatch"]
    assert [one.name for one in inspect_folder(root, CLOUD).published.skills] == ["c"]


@pytest.mark.parametrize("matcher", ["Edit|Write", "Read", "Bash|Write"])
def test_fix_does_not_widen_a_matcher(matcher, project, findings, fix):
    (found,) = findings(hooks_file("true", matcher=matcher))
    before = tree(project)
    fix()
    assert (tree(project), found.fixable, "convert" in found.fix) == (before, False, True)


def test_fix_gives_a_reader_no_editor(project, fix):
    fix({".agents/agents/a.md": "---\ntools: Read, Grep, Bash\n---\nReview.\n"})
    assert "tools: [terminal]" in (project / ".agents/agents/a.md").read_text()


def test_a_claude_plugin_is_left_alone_and_reported_in_groups(project, fix):
    hooks = json.dumps(
        {"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"command": "a"}]}]}}
    )
    write(project, {f"agents/a{number}.md": CLAUDE_AGENT.format(number) for number in range(40)})
    write(project, {".claude-plugin/plugin.json": {"name": "p"}, "hooks/hooks.json": hooks})
    before = tree(project)
    fix()
    assert tree(project) == before
    report = check(project, Settings())
    shown = render(report, "text")
    assert len(shown.splitlines()) < 50
    assert "`handrail add SOURCE` mends 81 findings." in shown
    assert render(report, "text", everything=True).count("agent-unknown-tool") == 40


def test_inspect_counts_the_list_of_agents(project):
    write(project, {".agents/agents/a.md": f"---\ndescription: {'x' * 395}\n---\nLook.\n"})
    assert as_json(inspect_folder(project, HANDRAIL))["always_on_tokens"] == 100


@pytest.mark.parametrize(
    ("body", "is_dead"),
    [
        ("Text.\n\n    [a](references/a.md)", False),
        ("- item\n\n  ~~~\n  [a](references/a.md)\n  ~~~", False),
        ("``x ` [a](references/a.md)``", False),
        ("```x``` is code.\n\n[a](references/a.md)", True),
        ("- item\n\n    [a](references/a.md)", True),
    ],
)
def test_links_in_code_are_no_links(body, is_dead, problems):
    assert problems({".agents/skills/a/SKILL.md": body}) == ["dead-link"] * is_dead


def test_commands_in_code_are_no_commands():
    body = (
        "~~~\n!`a`\n~~~\n\n    !`b`\n\n````\n```\n!`c`\n````\n`` !`d` `` ``` !`e`\n- x\n\n    !`f`"
    )
    assert inline_commands(body) == ["e", "f"]
