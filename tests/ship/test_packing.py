import json
import shutil

import pytest

from handrail.config.loader import load_plugin
from handrail.config.runtimes import SDK
from handrail.edits import apply
from handrail.errors import HandrailError
from handrail.ship.convert import convert
from handrail.ship.pack import pack
from tests.support.files import write
from tests.support.setups import GUARD, claude_project, commit, errors, fire, hooks, page
from tests.support.trees import tree

OWN = {
    "AGENTS.md": "Be brief.",
    ".agents/skills/tasks/git.md": page(triggers="[git]"),
    ".openhands/hooks.json": hooks('bash "$OPENHANDS_PROJECT_DIR/scripts/outer.sh" README.md'),
    "scripts/outer.sh": 'exec "$(dirname "$0")/inner.sh"\n',
    "scripts/inner.sh": GUARD,
    "scripts/unrelated.sh": "",
    "README.md": "The project.",
}


def packed(root, out, **options):
    apply(pack(root, out, {"name": "team"}, **options).plan)
    return out


def test_a_converted_project_becomes_one_valid_plugin(handrail, project, tmp_path):
    apply(convert(claude_project(project), "claude").plan)
    done = handrail("pack", "--out", tmp_path / "out", "--name", "team", "--version", "1.2.0")
    assert "set PLUGIN_ROOT" in done.stdout
    assert "set PLUGIN_ROOT" in (tmp_path / "out/README.md").read_text()
    assert errors(handrail, tmp_path / "out") == []
    plugin = load_plugin(tmp_path / "out", SDK)
    assert plugin.plugins[0].version == "1.2.0"
    assert {skill.name: skill.activation for skill in plugin.skills} == {
        "team-instructions": "always",
        "ts": "path",
        "deploy": "request",
        "release-notes": "request",
        "team:fix": "keyword",
    }
    assert [each.name for each in (*plugin.agents, *plugin.mcp_servers)] == ["reviewer", "db"]

    user = tmp_path / "user"
    shutil.copytree(tmp_path / "out", user / ".agents/plugins/renamed")
    for agent in (None, "reviewer"):
        assert fire(user, agent=agent, command="git push --force").denied
        assert not fire(user, agent=agent, command="git push").denied


def test_the_same_input_gives_the_same_bytes_wherever_it_is(project, tmp_path):
    first = tree(packed(write(project, OWN), project / "dist"))
    assert tree(packed(write(tmp_path / "elsewhere", OWN), tmp_path / "out")) == first
    assert not pack(project, project / "dist", {"name": "team"}).plan
    assert {name for name in first if name.startswith("scripts/")} == {
        "scripts/inner.sh",
        "scripts/outer.sh",
    }


@pytest.mark.parametrize(
    "place", ["project/.openhands/plugins", "~/.agents/plugins", "~/.openhands/plugins/installed"]
)
def test_hooks_find_their_scripts_wherever_openhands_finds_the_plugin(tmp_path, home, place):
    top = write(tmp_path / "a b", {"project/sub/x": ""})
    commit(top / "project")
    packed(write(tmp_path / "source", OWN), top / place.replace("~", str(home)) / "team")
    assert fire(top / "project/sub", command="echo forbidden").reason == "not that"
    assert not fire(top / "project/sub", command="echo fine").denied


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("X=1 scripts/a.sh scripts/b.sh", "X=1 @ scripts/b.sh"),
        ("timeout -s KILL 5 scripts/a.sh", "timeout -s KILL 5 @"),
        ("/usr/bin/env bash 'scripts/a.sh'", "/usr/bin/env bash @"),
        ('uv run --quiet "$OPENHANDS_PROJECT_DIR"/scripts/a.sh', "uv run --quiet @"),
        ("echo é; if true; then . ./scripts/a.sh; fi", "echo é; if true; then . @; fi"),
        ("cat | tr a b | cat\nscripts/a.sh", "cat | tr a b | cat\n@"),
        ("scripts/a.sh # not; scripts/b.sh", "@ # not; scripts/b.sh"),
        ("scripts/a.sh <<EOF\nscripts/b.sh\nEOF", "@ <<EOF\nscripts/b.sh\nEOF"),
        ("[ -f .agents/c ] && cat <.agents/c", '[ -f "$PLUGIN_ROOT"/c ] && cat <"$PLUGIN_ROOT"/c'),
    ],
)
def test_only_the_scripts_that_a_command_runs_come_along(project, tmp_path, command, expected):
    files = {"scripts/a.sh": "", "scripts/b.sh": "", ".agents/c": ""}
    out = packed(write(project, {**files, ".openhands/hooks.json": hooks(command)}), tmp_path / "o")
    [group] = json.loads((out / "hooks/hooks.json").read_text())["hooks"]["PreToolUse"]
    written = group["hooks"][0]["command"].partition('export PLUGIN_ROOT="$p"; ')[2]
    assert written == expected.replace("@", '"$PLUGIN_ROOT"/scripts/a.sh')
    assert (out / "scripts/a.sh").exists() == ("@" in expected)
    assert not (out / "scripts/b.sh").exists()


def test_a_guard_that_cannot_find_its_plugin_says_so_and_denies(project, tmp_path):
    out = packed(write(tmp_path / "source", OWN), tmp_path / "out")
    write(project, {".openhands/hooks.json": (out / "hooks/hooks.json").read_text()})
    assert "Cannot find the plugin team" in fire(project, command="ls").reason


ABOUT_KEYS = "Use `API_KEY=your-key`, and look for `-----BEGIN PRIVATE KEY-----`, too."
TOKEN = "ghp_" + "a1B2c3D4e5" * 4


@pytest.mark.parametrize(
    ("files", "place"),
    [
        ({".agents/skills/a/id": "-----BEGIN PRIVATE KEY-----\nMIIEvQ\n"}, "skills/a/id:1"),
        ({".agents/skills/a/.env": "A=1"}, "skills/a/.env"),
        ({".agents/skills/a/scripts/x.sh": f"#!/bin/sh\nT={TOKEN}\n"}, "scripts/x.sh:2"),
        ({".mcp.json": {"mcpServers": {"s": {"command": "s", "env": {"API_KEY": "k3y"}}}}}, "#s"),
        ({".mcp.json": {"mcpServers": {"s": {"command": "s", "env": {"API_KEY": "k$3y"}}}}}, "#s"),
        ({".agents/skills/a/gh/hosts.yml": "user: me"}, "skills/a/gh/hosts.yml"),
        ({".agents/skills/a/prod.tfvars": "a = 1"}, "skills/a/prod.tfvars"),
    ],
)
def test_secrets_are_refused_and_not_repeated(project, tmp_path, files, place):
    write(project, {".agents/skills/a/SKILL.md": page(ABOUT_KEYS), **files})
    with pytest.raises(HandrailError, match=place) as caught:
        packed(project, tmp_path / "out")
    assert TOKEN not in str(caught.value)
    assert "SKILL.md" not in str(caught.value)
    assert not (tmp_path / "out").exists()
    assert pack(project, tmp_path / "out", {}, allow=["skills/a/*", ".mcp.json"]).plan


def test_a_link_is_followed_inside_and_refused_outside(project, tmp_path):
    write(project, {".agents/skills/a/SKILL.md": page(), "docs/a.md": "Inside."})
    (project / ".agents/skills/a/in.md").symlink_to("../../../docs/a.md")
    assert tree(packed(project, tmp_path / "out"))["skills/a/in.md"][0] == b"Inside."
    (project / ".agents/skills/a/out").symlink_to(tmp_path)
    with pytest.raises(HandrailError, match="outside the source"):
        packed(project, tmp_path / "out")


def test_an_earlier_pack_is_replaced_and_other_folders_are_not(project, tmp_path):
    out = packed(write(project, OWN), tmp_path / "out")
    (project / ".agents/skills/tasks/git.md").unlink()
    packed(project, write(out, {"LICENSE": "Mine.", "README.md": "Mine."}))
    assert not (out / "skills/tasks-git.md").exists()
    assert (out / "LICENSE").read_text() == (out / "README.md").read_text() == "Mine."
    with pytest.raises(HandrailError, match="not empty"):
        packed(project, write(tmp_path / "other", {"skills/mine.md": ""}))


def test_packing_again_spares_the_users_files_and_edits(project, tmp_path):
    out = write(tmp_path / "out", {"hooks/pre-commit": "Mine."})
    packed(write(project, OWN), out, force=True)
    packed(project, write(out, {"scripts/inner.sh": "Edited."}))
    assert (out / "hooks/pre-commit").read_text() == "Mine."
    assert (out / "scripts/inner.sh").read_text() == "Edited."
    with pytest.raises(HandrailError, match=r"inner\.sh has your edits"):
        packed(write(project, {"scripts/inner.sh": "Newer."}), out)


def test_skills_meet_the_specification_or_are_reported(project, tmp_path):
    files = {
        ".plugin/plugin.json": {"name": "team"},
        "skills/a/SKILL.md": page(description="A."),
        "skills/b/SKILL.md": page(name="Other", description="b" * 1025),
    }
    outcome = pack(write(project, files), tmp_path / "out", {})
    assert "name: a\n" in outcome.plan.read_text("skills/a/SKILL.md")
    assert ["Agent Skills" in change for change in outcome.items[1].changes] == [True, True]


def test_a_script_that_seeks_a_file_in_its_old_place_is_reported(project, tmp_path):
    files = {
        ".claude/settings.json": hooks(".claude/hooks/a.sh", matcher="Bash"),
        ".claude/hooks/a.sh": '#!/bin/sh\n. "$CLAUDE_PROJECT_DIR/.claude/lib.sh"\n',
        ".claude/lib.sh": GUARD,
    }
    outcome = pack(write(project, files), tmp_path / "out", {})
    assert "it names .claude/lib.sh" in outcome.items[0].changes[-1]


def test_a_manifest_at_the_root_names_the_projects_own_set_up(project, tmp_path):
    write(project, {**OWN, ".plugin/plugin.json": {"name": "ours", "version": "3.0.0"}})
    apply(pack(project, tmp_path / "out", {}).plan)
    [plugin] = load_plugin(tmp_path / "out", SDK).plugins
    assert (plugin.name, plugin.version, len(plugin.skills)) == ("ours", "3.0.0", 2)


def test_a_marketplace_entry_is_written_once_and_installs_by_name(handrail, project, tmp_path):
    market, source = tmp_path / "market", write(tmp_path / "source", OWN)
    for _ in range(2):
        packed(source, market / "plugins/team", marketplace=market)
    [entry] = json.loads((market / ".plugin/marketplace.json").read_text())["plugins"]
    assert entry["source"] == "./plugins/team"
    commit(market)
    assert handrail("add", "team", "--marketplace", market.as_uri(), "--yes").returncode == 0
    shutil.rmtree(market / "plugins/team/.handrail")
    assert tree(project / ".agents/plugins/team") == tree(market / "plugins/team")
