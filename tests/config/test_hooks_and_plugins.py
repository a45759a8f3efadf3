import json

import pytest

from handrail.config.hooks.matchers import matches
from handrail.config.loader import load_hooks_file, load_plugin
from handrail.config.runtimes import SDK
from tests.support.files import write
from tests.support.trees import Link, under

HOOKS, PLUGIN = ".openhands/hooks.json", ".agents/plugins/p"
GUARD = {"PreToolUse": [{"matcher": "terminal", "hooks": [{"command": "guard", "async": "no"}]}]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_hooks_file_loads_with_a_byte_order_mark(project, encoding):
    write(project, {HOOKS: json.dumps({"hooks": GUARD}).encode(encoding)})
    (hook,) = load_hooks_file(project / HOOKS).hooks
    assert (hook.matcher, hook.command, hook.timeout, hook.background) == (
        "terminal",
        "guard",
        60,
        False,
    )


@pytest.mark.parametrize("content", ["", "[]", {"version": 1, **GUARD}, Link("gone.json")])
def test_a_refused_file_is_an_error_with_no_fallback_to_the_users(load, project, content):
    loaded = load({HOOKS: content, f"~/{HOOKS}": GUARD})
    assert loaded.hooks == ()
    assert loaded.hooks_error.path == project / HOOKS


def test_a_plugins_refused_hooks_stop_handrail_but_not_openhands(load):
    files = {f"{PLUGIN}/hooks/hooks.json": {"PreCompact": [], **GUARD}}
    assert "PreCompact" in load(files).hooks_error.message
    assert load(files, SDK).hooks_error is None


def test_only_a_plugin_written_for_claude_code_speaks_its_dialect(load):
    files = {
        ".claude-plugin/plugin.json": {"name": "p"},
        "hooks/hooks.json": {"Notification": [], **GUARD},
    }
    loaded = load(under(PLUGIN, files))
    assert ([hook.dialect for hook in loaded.hooks], loaded.hooks_error) == (["claude"], None)
    native = load(under(PLUGIN, {".plugin/plugin.json": {"name": "p"}, "hooks/hooks.json": GUARD}))
    assert [hook.dialect for hook in native.hooks] == ["openhands"]


def test_a_project_with_a_manifest_is_its_own_plugin(load, project):
    files = {
        ".plugin/plugin.json": {"name": "me"},
        "commands/go.md": "Go",
        ".mcp.json": {"mcpServers": {"db": {"command": "${CLAUDE_PLUGIN_ROOT}/db"}}},
    }
    loaded = load(files)
    assert [skill.name for skill in loaded.skills] == ["me:go"]
    assert [server.command for server in loaded.mcp_servers] == [f"{project}/db"]
    assert load(files, SDK).plugins == ()


def test_a_plugin_keeps_its_own_skill_beside_a_folder_of_others(project):
    write(project, {"SKILL.md": "Own", "skills/other/SKILL.md": "Other"})
    assert [skill.body for skill in load_plugin(project).skills] == ["Own", "Other"]


@pytest.mark.parametrize(
    ("matcher", "tool", "expected"),
    [
        ("*", None, True),
        (".*", None, False),
        ("terminal|file_editor", "file_editor", True),
        ("/term.*/", "terminal", True),
        ("term", "terminal", False),
        ("file_*", "file_editor", False),
        ("*_editor", "file_editor", False),
    ],
)
def test_a_matcher_must_cover_the_whole_name(matcher, tool, expected):
    assert matches(matcher, tool) == expected
