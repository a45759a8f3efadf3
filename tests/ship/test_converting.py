import json
import shutil

import pytest

from handrail.config.loader import load_project
from handrail.config.runtimes import CLI, SDK
from handrail.config.skills.activation import by_message
from handrail.edits import apply
from handrail.errors import HandrailError
from handrail.ship.convert import convert
from tests.support.files import write
from tests.support.setups import GUARD, claude_project, errors, fire, hooks, page, skills
from tests.support.trees import tree


def converted(root, files=(), dialect="claude", **options):
    outcome = convert(write(root, dict(files)), dialect, **options)
    apply(outcome.plan)
    return {item.source: item for item in outcome.items}


def test_a_claude_project_works_and_a_second_run_changes_nothing(handrail, project):
    originals = tree(claude_project(project))
    assert "+Run make test." in handrail("convert", "--from", "claude", "--dry-run").stdout
    assert tree(project) == originals

    report = json.loads(handrail("convert", "--from", "claude", "--format", "json").stdout)
    sources = [each["source"].partition("#")[0] for each in report["inputs"]]
    assert all(name.startswith(tuple(sources)) for name, file in originals.items() if file)
    after = tree(project)
    assert originals.items() <= after.items()
    assert after[".agents/skills/deploy/scripts/go.sh"][1] & 0o100
    assert errors(handrail) == []
    assert "Nothing to change" in handrail("convert", "--from", "claude").stdout
    assert tree(project) == after

    loaded = load_project(project, SDK)
    assert {skill.name: skill.activation for skill in loaded.skills} == {
        "agents": "always",
        "claude": "always",
        "deploy": "request",
        "release-notes": "request",
        "fix": "keyword",
        "ts": "path",
    }
    assert [each.skill.name for each in by_message(loaded, "/fix 12")] == ["fix"]
    assert [(each.tools, each.model) for each in loaded.agents] == [
        (("terminal", "file_editor"), None)
    ]
    assert [server.name for server in loaded.mcp_servers] == ["db"]


@pytest.mark.parametrize("agent", [None, "reviewer"])
def test_guards_and_deny_rules_bind_parent_and_sub_agent(tmp_path, agent):
    root = claude_project(tmp_path / "my café")
    converted(root)
    assert fire(root, agent=agent, command="git push --force").denied
    assert not fire(root, agent=agent, command="git push").denied
    view = {"tool": "file_editor", "agent": agent, "command": "view"}
    assert fire(root, **view, path=str(root / ".env")).denied
    assert not fire(root, **view, path=str(root / "a.env")).denied


def test_an_agent_gains_no_power_from_broader_tools(project):
    reader = page(
        name="reader", description="Reads.", tools="Read, Grep, Bash(git log:*), WebFetch"
    )
    item = converted(project, {".claude/agents/a.md": reader})[".claude/agents/a.md"]
    assert "does without WebFetch" in item.changes
    assert not fire(project, agent="reader", command="git log -3 | grep 'a|b'").denied
    for command in ("git log; touch x", "grep a b > c", "ls $(touch x)"):
        assert fire(project, agent="reader", command=command).denied
    assert fire(project, tool="file_editor", agent="reader", command="create", path="x").denied


def test_an_existing_hooks_file_keeps_its_entries_and_guards_the_agents(project):
    own = {"pre_tool_use": [{"matcher": "*", "hooks": [{"command": "./guard.sh"}], "x": 1}]}
    converted(claude_project(project), {".openhands/hooks.json": own, "guard.sh": GUARD})
    written = json.loads((project / ".openhands/hooks.json").read_text())
    assert list(written) == ["pre_tool_use"]
    assert written["pre_tool_use"][0] == own["pre_tool_use"][0]
    assert fire(project, agent="reviewer", command="echo forbidden").denied
    assert not convert(project, "claude").plan


def test_hooks_without_a_counterpart_are_reported_and_never_written(project):
    table = {
        **hooks("true", "PreCompact", "")["hooks"],
        **hooks("true", "SessionStart", "compact")["hooks"],
        **hooks("true", "PreToolUse", "ExitPlanMode")["hooks"],
        **hooks("python3 .claude/gone.py", "Stop", "")["hooks"],
        "UserPromptSubmit": [{"hooks": [{"type": "prompt", "prompt": "Is it fine?"}]}],
    }
    items = converted(project, {".claude/settings.json": {"hooks": table}})
    assert [item.status for item in items.values()] == ["not converted"] * 5
    assert not (project / ".openhands").exists()


def test_a_condition_on_a_hook_still_holds(project):
    settings = hooks("exit 2", matcher="Bash", **{"if": "Bash(git *)"})
    converted(project, {".claude/settings.json": settings})
    assert fire(project, command="cd a && X=1 git status").denied
    assert not fire(project, command="gitk").denied


@pytest.mark.parametrize(
    ("path", "data"),
    [
        ("My Skill/SKILL.md", page(name="My Skill", description="Use: often").encode("utf-8-sig")),
        ("team/my-skill/skill.md", page(description="Use: often").encode("utf-16")),
        (
            "my-skill/SKILL.md",
            page(name="my-skill", description="Use: often").replace("n: ", "n:\xa0"),
        ),
        ("other/SKILL.md", page(name="my_skill", description="Use: often", triggers="on")),
        ("my-skill/SKILL.md", page(description="Use: often", license="[MIT]", x='\n - "a", "b"')),
    ],
)
def test_skills_are_repaired_and_keep_their_resources(project, path, data):
    folder = f".claude/skills/{path.rpartition('/')[0]}"
    files = {f".claude/skills/{path}": data, f"{folder}/scripts/a": "#!/bin/sh\n"}
    assert converted(project, files)[folder].status == "changed"
    for runtime in (SDK, CLI):
        skill = skills(project, runtime)["my-skill"]
        assert (skill.description, skill.body) == ("Use: often", "Text.")
        assert skill.resources == ("scripts/a",)


def test_a_stray_page_does_not_become_an_always_on_rule(project):
    items = converted(project, {".claude/skills/INDEX.md": "All skills."})
    assert "every prompt" in items[".claude/skills/INDEX.md"].reason
    assert skills(project) == {}


def test_a_link_that_leads_nowhere_is_accounted_for(project):
    (project / ".claude/rules").mkdir(parents=True)
    (project / ".claude/rules/self.md").symlink_to("self.md")
    [item] = converted(project).values()
    assert (item.source, item.status) == (".claude/rules/self.md", "not converted")


def test_namesakes_all_load(project):
    names = ("skills/go/SKILL.md", "commands/go.md", "rules/go.md")
    converted(project, {f".claude/{name}": page(name, description="Go.") for name in names})
    assert {skill.body for skill in skills(project).values()} == set(names)
    assert skills(project)["go-command"].keywords == ("/go",)


def test_instructions_join_agents_md_with_their_imports(project):
    files = {
        "AGENTS.md": "Ours.\r\n",
        "CLAUDE.md": "@AGENTS.md\n@docs/a.md\nMine.",
        "docs/a.md": "A.",
    }
    converted(project, {**files, "api/CLAUDE.md": "Api."})
    text = (project / "AGENTS.md").read_bytes().decode()
    assert text.split("\r\n")[:1] + text.split("\r\n")[3:6] == ["Ours.", "Mine.", "", "A."]
    assert "Api." in skills(project)["agents:api"].body


def test_a_later_run_follows_the_source_but_not_over_the_users_edits(project):
    converted(claude_project(project))
    (project / ".claude/commands/fix.md").unlink()
    edits = {".agents/skills/ts.md": "Mine.", ".claude/rules/ts.md": "New.", "CLAUDE.md": "Newer."}
    assert "has your edits" in converted(project, edits)[".claude/rules/ts.md"].reason
    assert (project / ".agents/skills/ts.md").read_text() == "Mine."
    assert "fix" in skills(project)  # its original may have been deleted because it had moved
    assert "Newer." in skills(project)["agents"].body
    assert "make test" not in skills(project)["agents"].body
    converted(project, force=True)
    assert skills(project)["ts"].body == "New."
    assert "fix" in skills(project)  # it is the only copy


@pytest.mark.parametrize("rest", ["", "For Claude alone."])
def test_cutting_claude_md_down_to_an_import_loses_nothing(project, rest):
    converted(project, {"CLAUDE.md": "Run make test."})
    converted(project, {"CLAUDE.md": f"@AGENTS.md\n{rest}"}, force=True)
    text = (project / "AGENTS.md").read_text()
    assert "Run make test." in text
    assert rest in text
    assert not convert(project, "claude").plan


def test_an_original_is_not_overwritten_through_a_link(project):
    original = page(name="My Skill", description="Mine.")
    write(project, {".agents/skills/my-skill/SKILL.md": original, ".claude/skills/x": ""})
    (project / ".claude/skills/my-skill").symlink_to("../../.agents/skills/my-skill")
    for _ in range(2):
        assert converted(project, force=True)[".claude/skills/my-skill"].failed
    assert (project / ".agents/skills/my-skill/SKILL.md").read_text() == original


def test_agents_keep_the_guards_whose_originals_are_gone_or_another_tools(project):
    converted(claude_project(project))
    (project / ".claude/settings.json").unlink()
    converted(project)
    converted(project, {".cursor/agents/b.md": page(name="b", description="B.")}, "cursor")
    for agent in ("reviewer", "b"):
        assert fire(project, agent=agent, command="git push --force").denied


def test_deny_rules_reach_edits_and_servers_that_only_the_user_has(project):
    files = {
        ".claude/settings.json": {"permissions": {"deny": ["Read(.env)", "mcp__hub", "Web*"]}},
        ".mcp.json": {"mcpServers": {"db": {"command": "db"}}},
    }
    converted(project, files)
    assert fire(project, tool="file_editor", command="str_replace", path=".env").denied
    assert fire(project, tool="hub_delete", kind="MCPToolAction").denied
    assert fire(project, tool="browser_navigate", url="http://localhost").denied
    assert not fire(project, tool="db_query", kind="MCPToolAction").denied


def test_a_hook_for_every_tool_learns_an_mcp_tools_server(project):
    settings = hooks("! grep -q mcp__db__drop || exit 2", matcher="")
    servers = {"mcpServers": {"db": {"command": "db"}}}
    converted(project, {".claude/settings.json": settings, ".mcp.json": servers})
    assert fire(project, tool="drop", kind="MCPToolAction", data={"file_path": None}).denied


def test_an_agent_that_may_edit_but_not_write_creates_nothing(project):
    agent = page(name="a", description="A.", disallowedTools="Write Bash")
    converted(project, {".claude/agents/a.md": agent})
    editor = {"tool": "file_editor", "agent": "a", "path": "x"}
    assert fire(project, **editor, command="create").denied
    assert not fire(project, **editor, command="str_replace").denied
    assert "terminal" not in load_project(project, SDK).agents[0].tools


def test_a_changed_hook_replaces_its_earlier_conversion(project):
    for command in ("exit 2", "true"):
        converted(project, {".claude/settings.json": hooks(command, matcher="Bash")})
    assert not fire(project, command="ls").denied


def test_links_between_the_two_trees_do_not_feed_the_output_back_in(project):
    write(claude_project(project), {".claude/CLAUDE.md": "More.", ".agents/x": ""})
    (project / "AGENTS.md").symlink_to("CLAUDE.md")
    (project / ".agents/skills").symlink_to("../.claude/skills")
    shutil.rmtree(project / ".claude/skills/notes")
    converted(project)
    assert not convert(project, "claude").plan


def test_names_in_other_alphabets_still_answer(project):
    converted(project, {".claude/commands/修复.md": "A.", ".claude/commands/部署.md": "B."})
    assert [each.skill.body for each in by_message(load_project(project, SDK), "/部署")] == ["B."]


def test_a_broken_input_costs_only_itself(handrail, project, tmp_path):
    write(claude_project(project), {".mcp.json": '{"mcpServers":\n nope}'})
    (project / ".claude/skills/deploy/key").symlink_to(write(tmp_path, {"key": "x"}) / "key")
    done = handrail("convert", "--from", "claude")
    assert done.returncode == 1
    assert ".mcp.json:2 is not valid JSON" in done.stdout
    assert "outside the source" in done.stdout
    assert {"release-notes", "deploy"} & skills(project).keys() == {"release-notes"}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({".openhands/hooks.json": {"PreCompact": []}}, "PreCompact"),
        ({".claude/settings.json": "{,"}, "settings.json:1 is not valid JSON"),
    ],
)
def test_nothing_is_written_if_the_guards_would_not_work(project, files, cause):
    with pytest.raises(HandrailError, match=cause):
        convert(write(claude_project(project), files), "claude")


def test_servers_reach_the_cli_only_on_request(project):
    converted(claude_project(project))
    assert load_project(project, CLI).mcp_servers == ()
    converted(project, for_cli=True)
    assert [server.name for server in load_project(project, CLI).mcp_servers] == ["db"]


def test_cursor_rules_keep_their_four_modes(project):
    rules = {
        "always": page(alwaysApply="true", globs="*.py"),
        "globbed": page(globs="*.{ts,tsx}, docs/", alwaysApply="false"),
        "asked": page(description="About SQL."),
        "manual": "Only when named.",
    }
    files = {f".cursor/rules/{name}.mdc": text for name, text in rules.items()}
    converted(project, {**files, "web/.cursor/rules/css.mdc": page(globs="*.css")}, "cursor")
    assert {name: (each.activation, each.globs) for name, each in skills(project).items()} == {
        "always": ("always", ()),
        "globbed": ("path", ("*.ts", "*.tsx", "docs/**")),
        "asked": ("request", ()),
        "manual": ("keyword", ()),
        "web-css": ("path", ("web/**/*.css",)),
    }


def test_cursor_hooks_get_their_own_payloads_and_replies(project, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    shell = (
        """grep -q '"command": "echo no"' && echo '{"permission":"deny","agent_message":"no"}'"""
    )
    table = {
        "beforeShellExecution": [{"command": shell, "matcher": "echo"}],
        "stop": [{"command": """echo '{"followup_message":"more"}'"""}],
        "afterAgentThought": [{"command": "true"}],
    }
    items = converted(project, {".cursor/hooks.json": {"version": 1, "hooks": table}}, "cursor")
    assert items[".cursor/hooks.json#afterAgentThought[1]"].status == "not converted"
    assert fire(project, command="echo no").reason == "no"
    assert not fire(project, command="echo yes").denied
    assert [fire(project, "Stop").denied for _ in range(6)] == [True] * 5 + [False]


def test_a_cursor_guard_does_not_fail_open_unnoticed(project):
    table = {
        "beforeShellExecution": [
            {"command": "echo oops", "failClosed": True},
            {"command": "exit 2", "matcher": "(?<name>rm)"},
        ]
    }
    items = converted(project, {".cursor/hooks.json": {"hooks": table}}, "cursor")
    assert items[".cursor/hooks.json#beforeShellExecution[2]"].failed
    assert fire(project, command="ls").denied
