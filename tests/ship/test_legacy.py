import tomllib

import pytest

from handrail.config.loader import load_project
from handrail.config.runtimes import HANDRAIL, SDK
from handrail.edits import apply
from handrail.ship.convert import convert_legacy
from tests.support.files import write
from tests.support.setups import GUARD, fire, hooks, page, skills
from tests.support.trees import tree

LEGACY = {
    ".openhands/microagents/repo.md": page("Always.", type="repo", triggers="[x]"),
    ".openhands/microagents/git.md": page(type="knowledge", triggers="git  # a comment"),
    ".openhands/microagents/lore.md": page("Lore.", type="knowledge"),
    ".openhands/microagents/tasks/fix.md": page(name="fix", type="task"),
    ".openhands/skills/pdf/SKILL.md": page(name="pdf", description="PDFs."),
    ".openhands/skills/pdf/scripts/a.sh": "#!/bin/sh\n",
    "config.toml": (
        "[core]\nx = 1 # mine\n\n[mcp]\n"
        'sse_servers = [{url = "http://localhost:1/sse", api_key = "k3y"}]\n'
        'stdio_servers = [{name = "db", command = "db", args = "a \'b c\'", env = "A=1"}]\n'
    ),
}


def meaning(project):
    return (
        {each.name: (each.activation, each.keywords, each.body) for each in project.skills},
        {(each.url, each.args, str(each.env), str(each.headers)) for each in project.mcp_servers},
    )


def test_legacy_files_move_and_mean_to_openhands_what_they_were_meant_to(project):
    meant = meaning(load_project(write(project, LEGACY), HANDRAIL))
    apply(convert_legacy(project).plan)
    assert meaning(load_project(project, SDK)) == meant
    assert not (project / ".openhands").exists()
    assert (project / "config.toml").read_text() == "[core]\nx = 1 # mine\n"
    assert (project / ".agents/plugins/project-mcp/.gitignore").read_text() == ".mcp.json\n"
    assert not convert_legacy(project).plan


def test_paths_into_a_moved_skill_follow_it(project):
    script = ".openhands/skills/a/scripts/guard.sh"
    files = {script: GUARD, ".openhands/skills/a/SKILL.md": page(script, name="a")}
    apply(convert_legacy(write(project, {**files, ".openhands/hooks.json": hooks(script)})).plan)
    assert skills(project)["a"].body == ".agents/skills/a/scripts/guard.sh"
    assert fire(project, command="echo forbidden").reason == "not that"


def test_a_legacy_file_that_cannot_move_stays(project):
    files = {
        ".agents/skills/git.md": "Newer.",
        ".openhands/microagents/git.md": "Older.",
        "config.toml": '[mcp]\nsse_servers = ["ws://localhost:1"]\n',
    }
    outcome = convert_legacy(write(project, files))
    assert [item.status for item in outcome.items] == ["not converted"] * 2
    assert not outcome.plan


def test_a_script_that_calls_a_moved_guard_follows_it(project):
    files = {
        ".openhands/hooks.json": hooks(".openhands/outer.sh"),
        ".openhands/outer.sh": "#!/bin/sh\nexec .openhands/skills/a/middle.sh\n",
        ".openhands/skills/a/SKILL.md": page(name="a"),
        ".openhands/skills/a/middle.sh": "#!/bin/sh\nexec .openhands/skills/a/guard.sh\n",
        ".openhands/skills/a/guard.sh": GUARD,
    }
    apply(convert_legacy(write(project, files)).plan)
    assert fire(project, command="echo forbidden").reason == "not that"


@pytest.mark.parametrize(
    ("link", "target"),
    [
        (".agents/skills", "../.openhands/skills"),
        (".agents", ".openhands"),
        ("AGENTS.md", ".openhands/skills/README.md"),
        (".claude/rules/a.md", "../../.openhands/skills/README.md"),
    ],
)
def test_what_a_link_leads_to_stays(project, link, target):
    write(project, {".openhands/skills/README.md": "The only copy."})
    (project / link).parent.mkdir(parents=True, exist_ok=True)
    (project / link).symlink_to(target)
    before = tree(project)
    outcome = convert_legacy(project)
    apply(outcome.plan)
    assert tree(project) == before
    assert link in outcome.items[0].reason


def test_config_toml_keeps_its_comments_and_the_servers_that_did_not_move(project):
    db = '{name = "db", command = "%s"}'
    rest = "\n# About the core.\n[core]\nx = 1\n"
    for given, left in ((db % "a", ""), (f"{db % 'a'}, {db % 'b'}", db % "b")):
        root = write(
            project / str(len(left)), {"config.toml": f"[mcp]\nstdio_servers = [{given}]\n{rest}"}
        )
        apply(convert_legacy(root).plan)
        text = (root / "config.toml").read_text()
        assert text == "[mcp]\n" + (left and f"stdio_servers = [{left}]\n") + rest


def test_servers_move_from_tables_that_stand_apart(project):
    table = '[[mcp.stdio_servers]]\nname = "{}"\ncommand = "x"\n'
    text = f"{table.format('a')}# About the core.\n[core]\nx = 1\n{table.format('b')}"
    apply(convert_legacy(write(project, {"config.toml": text})).plan)
    assert {server.name for server in load_project(project, SDK).mcp_servers} == {"a", "b"}
    left = (project / "config.toml").read_text()
    assert "# About the core." in left
    assert tomllib.loads(left) | {"mcp": {}} == {"core": {"x": 1}, "mcp": {}}
    assert "stdio_servers" not in left
