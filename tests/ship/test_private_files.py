"""`convert` and `pack` keep private files out of their output, and say what they left out."""

import pytest

from handrail.edits import apply
from handrail.errors import HandrailError
from handrail.ship.convert import convert, convert_legacy
from handrail.ship.pack import pack
from tests.support.files import git, write
from tests.support.setups import GUARD, PLUGIN, claude_project, commit, hooks, page

MINE = "only-for-me"
PRIVATE = {
    "CLAUDE.local.md": MINE,
    "notes/mine.md": MINE,
    "web/CLAUDE.md": MINE,
    ".claude/commands/mine.md": MINE,
    ".claude/commands/global.md": MINE,
    ".claude/agents/mine.md": page(MINE, name="mine"),
    ".claude/skills/own/SKILL.md": page(MINE),
    ".claude/skills/a/cache/data.txt": MINE,
    ".claude/settings.local.json": hooks(MINE),
    ".mcp.json": {"mcpServers": {"s": {"command": MINE}}},
}
SHARED = {
    ".gitignore": "mine.md\nown/\ncache/\n.mcp.json\nweb/CLAUDE.md\n",
    "CLAUDE.md": "Shared.\n@CLAUDE.local.md\n@notes/mine.md\n@secrets.txt\n@~/a.md\n@../b.md\n",
    "secrets.txt": MINE,
    "web/app.js": "",
    ".claude/skills/a/SKILL.md": page(),
}
LINKS = {".claude/skills/a/b.md": "notes/mine.md", ".claude/rules/c.md": "secrets.txt"}


def written(outcome):
    return b"".join(each.after.data for each in outcome.plan.changes if each.after).decode()


def reasons(outcome):
    return {item.source: item.reason for item in outcome.items if item.reason}


@pytest.fixture(params=["convert", "pack"])
def ship(request, project, tmp_path):
    if request.param == "convert":
        return lambda **options: convert(project, "claude", **options)
    return lambda **options: pack(project, tmp_path / "out", {}, dialect="claude", **options)


@pytest.mark.parametrize("repository", ["own", "none", "outer"])
def test_nothing_private_is_copied_and_all_of_it_is_named(project, home, ship, repository):
    write(home, {".config/git/ignore": "global.md\n"})
    write(project, PRIVATE | SHARED)
    (project / ".claude/rules").mkdir()
    for name, target in LINKS.items():
        (project / name).symlink_to(project / target)
    if repository == "own":
        git(project, "init", "-q")
    elif repository == "outer":
        git(write(project.parent, {".gitignore": "*\n"}), "init", "-q")
    outcome = ship()
    assert "Shared." in written(outcome)
    assert MINE not in written(outcome)
    assert not outcome.failed
    assert reasons(outcome).keys() == {*PRIVATE, *LINKS}
    assert "git ignores it" in reasons(outcome)[".mcp.json"]
    assert "hooks and deny rules will not apply" in reasons(outcome)[".claude/settings.local.json"]
    assert sum("left out" in change for change in outcome.items[0].changes) == 5


def test_a_tracked_or_included_file_is_shared(project, ship):
    commit(project, {".claude/commands/a.md": "Tracked."})
    write(project, {".gitignore": ".claude/\n", ".claude/skills/b/SKILL.md": page("Included.")})
    assert "Tracked." in written(ship())
    assert "Included." not in written(ship())
    for pattern in (".claude", ".claude/skills/b/SKILL.md", "*.md"):
        assert "Included." in written(ship(include=[pattern]))


def test_ignored_hooks_are_a_failure(handrail, project, tmp_path):
    commit(claude_project(project), {".gitignore": ".claude/\n"})
    done = handrail("convert", "--from", "claude")
    assert done.returncode == 1
    assert "hooks and deny rules will not apply" in done.stdout
    assert not (project / ".openhands").exists()
    with pytest.raises(HandrailError, match=r"--include \.claude/settings\.json"):
        pack(project, tmp_path / "out", {}, dialect="claude")


@pytest.mark.parametrize("script", ["guard.sh", "inner.sh"])
def test_a_hook_is_not_packed_without_its_scripts(project, tmp_path, script):
    files = {
        ".openhands/hooks.json": hooks("scripts/guard.sh"),
        "scripts/guard.sh": '. "$(dirname "$0")/inner.sh"',
        "scripts/inner.sh": GUARD,
    }
    with pytest.raises(HandrailError, match=f"needs scripts/{script}, but git ignores it"):
        pack(write(project, {**files, ".gitignore": script}), tmp_path / "out", {})


def test_a_plugin_is_packed_without_what_git_ignores(project, tmp_path):
    modules = {f"node_modules/{number}.js": MINE for number in range(30)}
    write(project, {**PLUGIN, **modules, ".env": MINE, ".gitignore": ".env\nnode_modules\n"})
    outcome = pack(project, tmp_path / "out", {})
    assert MINE not in written(outcome)
    assert reasons(outcome).keys() == {".env", "node_modules"}
    with pytest.raises(HandrailError, match=r"needs hooks/guard\.sh"):
        pack(write(project, {".gitignore": "guard.sh"}), tmp_path / "out", {})


def test_an_agent_gets_no_private_hooks_and_does_not_go_without_them(project):
    files = {".claude/agents/a.md": page(name="a"), ".openhands/hooks.json": hooks(MINE)}
    outcome = convert(write(project, {**files, ".gitignore": ".openhands"}), "claude")
    assert outcome.failed
    assert MINE not in written(outcome)


def test_an_ignored_legacy_file_stays_where_it_is(project):
    files = {".openhands/microagents/mine.md": MINE, "config.toml": "[mcp]\nsse_servers = []\n"}
    write(project, {**files, ".openhands/microagents/a.md": "A.", ".gitignore": "mine.md\n*.toml"})
    outcome = convert_legacy(project)
    apply(outcome.plan)
    assert reasons(outcome).keys() == files.keys()
    assert all((project / name).exists() for name in files)
    assert [path.name for path in (project / ".agents/skills").iterdir()] == ["a.md"]


def test_a_legacy_skill_stays_with_its_ignored_script(project):
    files = {".openhands/skills/a/SKILL.md": page(name="a"), ".openhands/skills/a/mine.sh": GUARD}
    assert not convert_legacy(write(project, {**files, ".gitignore": "mine.sh"})).plan


def test_nothing_is_copied_if_git_cannot_say_what_it_ignores(project, ship):
    write(project, {"CLAUDE.md": "Shared.", ".git": "gitdir: nowhere"})
    with pytest.raises(HandrailError, match="cannot tell which files git ignores"):
        ship()
