"""Every key, field and reference of an input is carried over, or named in the report."""

import json

import pytest

from handrail.config.loader import load_project
from handrail.config.runtimes import SDK
from handrail.errors import HandrailError
from handrail.ship.reading.skills import plain_globs
from tests.ship.test_converting import converted
from tests.ship.test_installing import add
from tests.support.files import write
from tests.support.setups import GUARD, fire, hooks, page, skills

SETTINGS, MANIFEST = ".claude/settings.json", ".claude-plugin/plugin.json"


def said(items):
    return " ".join(f"{item.source} {item.reason} {' '.join(item.changes)}" for item in items)


def test_keys_that_nobody_has_heard_of_are_named(project):
    entry = {"command": "true", "new1": 1, "timeout": "soon"}
    files = {
        SETTINGS: {
            "hooks": {"Stop": [{"new2": 1, "hooks": [entry]}]},
            "permissions": {"new3": 1, "deny": ["Bash", "New4(x)", "Read(!new5)"]},
        },
        ".mcp.json": {"mcpServers": {"db": {"command": "${input:new16}", "new6": 1}}, "new7": 1},
        ".claude/commands/a.md": page("Read @.mcp.json", new8=1, context="fork", model="opus"),
        ".claude/skills/b/SKILL.md": page("${CLAUDE_NEW}", description="B.", new9=1),
        ".claude/rules/c.md": page(new10=1),
        ".claude/agents/d.md": page(name="d", new11=1, hooks="{Stop: [{command: x, new12: 1}]}"),
        MANIFEST: {"name": "p", "new13": 1},
        "hooks/hooks.json": {"hooks": {}, "new14": 1},
        "CLAUDE.md": "See @new15.md",
    }
    report = said(converted(project, files).values()).lower()
    words = [f"new{n}" for n in range(1, 17)]
    words += ["`timeout`", "`context`", "`model`", "@.mcp.json", "claude_new"]
    assert [word for word in words if word not in report] == []


def test_a_rule_without_its_parenthesis_fails_and_denies_what_it_meant(project):
    items = converted(project, {SETTINGS: {"permissions": {"deny": ["Bash(make"]}}})
    assert any(item.failed for item in items.values())
    assert [fire(project, command=word).denied for word in ("make", "ls")] == [True, False]


def test_links_with_spaces_and_in_html_follow_a_move(project):
    agent = page('[a](<../../../a b.md>) <img src="../../../a b.md">', name="r")
    converted(project, {"a b.md": "x", ".claude/agents/sub/r.md": agent})
    moved = (project / ".agents/agents/sub-r.md").read_text()
    assert '[a](<../../a%20b.md>) <img src="../../a%20b.md">' in moved


def test_an_unknown_decision_is_a_failure(project):
    reply = """echo '{"hookSpecificOutput": {"permissionDecision": "maybe"}}'"""
    converted(project, {SETTINGS: hooks(reply, matcher="Bash", onFailure="block")})
    assert fire(project, command="ls").denied


def test_a_hooks_settings_keep_their_meaning(project):
    converted(project, {SETTINGS: hooks("exit 2", matcher="Bash", timeout="10", asyncRewake=True)})
    [hook] = load_project(project, SDK).hooks
    assert (hook.timeout, hook.background) == (10, True)


def test_a_guard_that_fails_closed_denies_even_without_its_adapter(project):
    converted(project, {SETTINGS: hooks("grep -q fine", matcher="Bash", onFailure="block")})
    assert not fire(project, command="echo fine").denied
    assert fire(project, command="echo other").denied
    write(project, {".openhands/hooks/claude_hook.py": "raise SystemExit(1)"})
    assert fire(project, command="echo fine").denied


def test_a_guard_that_fails_closed_survives_packing_what_was_converted(project, tmp_path):
    source = tmp_path / "source"
    converted(source, {SETTINGS: hooks("grep -q fine", matcher="Bash", onFailure="block")})
    add(project, source)
    assert [fire(project, command=word).denied for word in ("fine", "other")] == [False, True]


@pytest.mark.parametrize(
    ("entry", "is_denied"),
    [
        ({"command": "echo oops"}, True),
        ({"command": """echo '{"permission": "maybe"}'"""}, True),
        ({"command": "true", "failClosed": True}, True),
        ({"command": "true"}, False),
        ({"command": "echo oops; exit 1"}, False),
        ({"command": """echo '{"permission": "allow"}'""", "failClosed": True}, False),
    ],
)
def test_a_cursor_hook_blocks_when_it_would_in_cursor(project, entry, is_denied):
    converted(project, {".cursor/hooks.json": {"hooks": {"preToolUse": [entry]}}}, "cursor")
    assert fire(project, command="ls").denied == is_denied


def test_cursors_loop_limit_holds(project, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    entry = {"command": """echo '{"followup_message":"more"}'""", "loop_limit": 1}
    converted(project, {".cursor/hooks.json": {"hooks": {"stop": [entry]}}}, "cursor")
    assert [fire(project, "Stop").denied for _ in range(2)] == [True, False]


def test_an_mcp_timeout_becomes_seconds(project):
    converted(project, {".mcp.json": {"mcpServers": {"db": {"command": "db", "timeout": 30000}}}})
    assert load_project(project, SDK).mcp_servers[0].timeout == 30


@pytest.mark.parametrize(
    ("body", "fields", "expected"),
    [
        ("Move $0 to $1. Again: $ARGUMENTS[0].", {}, "Move $1 to $2. Again: $1."),
        ("Take $1.", {}, "Take $2."),
        ("Open $1.", {"argument_hint": "<the path>"}, "Open $1."),
        ("Move $old to $new.", {"arguments": "old new"}, "Move $1 to $2."),
        ("`ls $0 | awk '{print $1}'` for $5", {}, "`ls $1 | awk '{print $1}'` for $5"),
        ("```\ndirname $0\n```", {}, "```\ndirname $0\n```"),
        ("```\nls $0\n```", {"argument_hint": "dir"}, "```\nls $1\n```"),
    ],
)
def test_claudes_arguments_count_from_zero(project, body, fields, expected):
    converted(project, {".claude/commands/move.md": page(body, description="Move.", **fields)})
    assert skills(project)["move"].body.startswith(expected)


def test_a_skills_prices_and_code_are_not_renumbered(project):
    body = 'For $ARGUMENTS, run `diff "$1" x`. It costs $0 or $1.'
    converted(project, {".claude/skills/a/SKILL.md": page(body, description="A.")})
    assert skills(project)["a"].body == body


def test_a_folder_in_brackets_is_no_character_class():
    same = ["app/[id]/**", "pages/[id].tsx", "app/[[...slug]]/*"]
    assert plain_globs([*same, r"app/\[id\]/**", "*.[ch]"]) == [*same, "*.c", "*.h"]


@pytest.mark.parametrize("form", ["convert", "plugin", "flat"])
def test_links_and_the_plugins_root_follow_a_move(project, tmp_path, form):
    text = "[a](notes/a.txt#x) [b](../../skills/b/SKILL.md) `[c](notes/a.txt)`"
    files = {
        MANIFEST: {"name": "p"},
        "agents/ops/a.md": page(text, name="a", description="A."),
        "agents/ops/notes/a.txt": "A.",
        "skills/b/SKILL.md": page("${CLAUDE_PLUGIN_ROOT:-./p}/agents/ops", description="B."),
    }
    if form == "convert":
        converted(project, files)
    else:
        add(project, write(tmp_path / "p", files), flat=form == "flat")
    [agent] = load_project(project, SDK).agents
    first, second, quoted = (word[word.index("(") + 1 :] for word in agent.prompt.split())
    assert (agent.origin.path.parent / first.removesuffix("#x)")).read_text() == "A."
    assert (agent.origin.path.parent / second[:-1]).samefile(skills(project)["b"].origin.path)
    assert quoted == "notes/a.txt)`"
    assert (project / skills(project)["b"].body).is_dir()


@pytest.mark.parametrize(
    ("port", "matcher", "registered"),
    [(GUARD + "# Ported.\n", "terminal", 1), (GUARD, "Bash", 2), ("#!/usr/bin/env true\n", "*", 2)],
    ids=["ported", "never fires", "only a namesake"],
)
def test_a_hook_that_was_ported_is_not_registered_twice(project, port, matcher, registered):
    files = {
        SETTINGS: hooks('"$CLAUDE_PROJECT_DIR"/.claude/hooks/guard.sh', matcher="Bash"),
        ".claude/hooks/guard.sh": GUARD,
        ".claude/agents/a.md": page(name="a", description="A."),
        ".openhands/hooks.json": hooks(".openhands/hooks/guard.sh", matcher=matcher),
        ".openhands/hooks/guard.sh": port,
    }
    converted(project, files)
    loaded = load_project(project, SDK)
    assert len(loaded.hooks) == len(loaded.agents[0].hooks) == registered


@pytest.mark.parametrize(
    ("text", "cause"), [("{\n// Ours.\n}", "2 .* no comments"), ('{"a": 1,\n}', "1 .* no comma")]
)
def test_comments_and_trailing_commas_are_named(project, text, cause):
    with pytest.raises(HandrailError, match=f"settings.json:{cause}"):
        converted(project, {SETTINGS: text})


def test_a_marketplace_entrys_own_hooks_are_not_lost_unseen(project, tmp_path):
    entry = {"name": "p", "source": "./p", **hooks("exit 2")}
    index = {".claude-plugin/marketplace.json": json.dumps({"plugins": [entry]})}
    market = write(tmp_path / "market", {**index, "p/skills/a/SKILL.md": page(description="A.")})
    items = add(project, "p", marketplace=str(market)).bundle.items
    assert [item.source for item in items if item.failed] == ["marketplace.json#hooks"]
