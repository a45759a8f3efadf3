"""Each way in which a file can fail gets its code, on the right line of the right file."""

import pytest

from handrail.config.codes import CODES
from handrail.config.loader import load_project
from handrail.config.runtimes import CANVAS, CLI, HANDRAIL, SDK
from handrail.errors import HandrailError
from tests.support.files import write
from tests.support.trees import Link, md, plant

SKILL, FLAT = ".agents/skills/a/SKILL.md", ".openhands/microagents/a.md"
AGENT, HOOKS, PLUGIN = ".agents/agents/a.md", ".openhands/hooks.json", ".agents/plugins/p"
MANIFEST, SERVERS = f"{PLUGIN}/.plugin/plugin.json", f"{PLUGIN}/.mcp.json"
BOMB = "a: &a [x, x, x, x, x, x, x, x]\n" + "".join(
    f"{new}: &{new} [{', '.join([f'*{old}'] * 8)}]\n"
    for old, new in zip("abcdefgh", "bcdefghi", strict=True)
)


def hook(**fields):
    """The first field lands on line 6."""
    return {"Stop": [{"hooks": [fields]}]}


# The code, the runtime, the line, and the files, of which the first is the one at fault.
CASES = [
    ("file-unreadable", HANDRAIL, 1, {FLAT: Link("nowhere")}),
    ("link-outside", HANDRAIL, 1, {"AGENTS.md": Link("../a.md"), "../a.md": "A"}),
    ("link-secret", HANDRAIL, 1, {"AGENTS.md": Link(".env"), ".env": "A=b"}),
    ("file-unreadable", SDK, 1, {"AGENTS.md": Link("nowhere")}),
    ("file-unreadable", SDK, 1, {SKILL: Link("nowhere")}),
    ("file-unreadable", SDK, 1, {".agents/skills/a": Link("a")}),
    ("file-unreadable", SDK, 1, {".agents/skills": Link("nowhere")}),
    ("file-unreadable", SDK, 1, {PLUGIN: Link("nowhere")}),
    ("file-unreadable", SDK, 1, {SERVERS: Link("nowhere")}),
    ("file-too-large", HANDRAIL, 1, {"AGENTS.md": "x" * (2**21 + 1)}),
    ("file-too-large", HANDRAIL, 1, {"config.toml": "#" * (2**21 + 1)}),
    ("file-too-complex", HANDRAIL, 7, {FLAT: md(BOMB)}),
    ("file-too-complex", HANDRAIL, 2, {FLAT: md("a: &a [*a]")}),
    ("file-too-complex", HANDRAIL, 2, {FLAT: md("a: " + "[" * 100_000)}),
    ("file-too-complex", HANDRAIL, 2, {FLAT: md("a: 1" + ":1" * 50_000)}),
    ("file-too-complex", HANDRAIL, 1, {HOOKS: "[" * 51 + "]" * 51}),
    ("file-too-complex", HANDRAIL, 1, {HOOKS: "[" * 500_000}),
    ("file-too-complex", HANDRAIL, 2, {"config.toml": "[mcp]\n" + "a." * 100_000 + "a = 1"}),
    ("file-encoding", SDK, 3, {FLAT: b"one\ntwo\ncaf\xe9"}),
    ("file-encoding", HANDRAIL, 1, {FLAT: b"\x89PNG\r\n\0\0\xff"}),
    ("file-encoding-guessed", HANDRAIL, 2, {FLAT: b"one\ncaf\xe9"}),
    ("file-collateral", CLI, 2, {FLAT: md("triggers: [on]"), SKILL: md(), FLAT + ".md": "B"}),
    ("file-collateral", SDK, 1, {SKILL: md(), ".agents/skills/a/.mcp.json": "{"}),
    ("json-invalid", SDK, 2, {HOOKS: '{\n"Stop": [],\n}'}),
    ("json-invalid", HANDRAIL, 2, {HOOKS: "{\n// none yet\n}"}),
    ("json-bom", SDK, 1, {HOOKS: "\ufeff{}"}),
    ("json-repeated-key", SDK, 2, {HOOKS: '{\n"Stop": [],\n"Stop": []}'}),
    ("frontmatter-invalid", SDK, 5, {SKILL: "\n\n" + md("name: a\ndescription: Use: now")}),
    ("frontmatter-invalid", HANDRAIL, 2, {FLAT: md("triggers: [a, b\nname: a")}),
    ("frontmatter-key", SDK, 3, {FLAT: md("name: a\ncontent: b")}),
    ("frontmatter-bom", SDK, 1, {SKILL: "\ufeff" + md("name: a")}),
    ("frontmatter-unclosed", HANDRAIL, 1, {FLAT: "---\ntriggers: [a]\nBody"}),
    ("frontmatter-not-mapping", HANDRAIL, 2, {FLAT: md("name:a")}),
    ("frontmatter-repeated-key", HANDRAIL, 2, {FLAT: md("triggers: [a]\ntriggers: [b]")}),
    ("field-invalid", SDK, 3, {SKILL: md("name: a\nlicense: [MIT]")}),
    ("field-invalid", HANDRAIL, 2, {AGENT: md("permission_mode: never")}),
    ("field-ignored", SDK, 2, {AGENT: md("max_iteration_per_run: 2.5")}),
    ("field-ignored", HANDRAIL, 2, {FLAT: md("type: knowlege")}),
    ("name-shadowed", SDK, 1, {"AGENTS.md": "A", "AGENT.md": "B"}),
    ("user-file-shadowed", HANDRAIL, 1, {"~/" + AGENT: "A", AGENT: "B"}),
    ("instructions-nested-unread", CLI, 1, {"src/AGENTS.md": "A"}),
    ("skill-name-invalid", SDK, 1, {".agents/skills/My_Skill/SKILL.md": "A"}),
    ("skill-name-mismatch", SDK, 3, {SKILL: md("description: A\nname: b")}),
    ("skill-triggers-invalid", SDK, 4, {FLAT: md("triggers:\n  - db\n  - 404")}),
    ("skill-trigger-empty", CLI, 2, {FLAT: md("triggers: ['']")}),
    ("skill-nested", SDK, 1, {".agents/skills/ops/a/SKILL.md": md()}),
    ("skill-no-folder", SDK, 1, {".agents/skills/SKILL.md": md()}),
    ("skill-folder-unread", SDK, 1, {".claude/skills/a/SKILL.md": md()}),
    ("skill-link-unfollowed", SDK, 1, {".agents/skills/b": Link("../../b"), "b/a.md": "A"}),
    ("skill-extension", HANDRAIL, 1, {".agents/skills/a.mdc": "A"}),
    ("skill-description-clipped", SDK, 2, {SKILL: md("description: " + "x" * 1025)}),
    ("skill-field-unsupported", CLI, 2, {FLAT: md("paths: a.py")}),
    ("skill-field-unsupported", CLI, 2, {SKILL: md("disable-model-invocation: true")}),
    ("skill-paths-override", SDK, 3, {FLAT: md("paths: a.py\ntriggers: [a]")}),
    ("skill-mcp-unused", SDK, 3, {FLAT: md("mcp_tools:\n  db: {command: db}")}),
    ("microagent-type-ignored", SDK, 2, {FLAT: md("type: knowledge")}),
    ("microagent-second-repo", HANDRAIL, 1, {FLAT: "A", ".openhands/microagents/repo.md": "B"}),
    ("agent-unknown-skill", SDK, 3, {AGENT: md("name: a\nskills: b")}),
    ("agent-skill-skipped", HANDRAIL, 2, {AGENT: md("skills: b")}),
    ("agent-model-inherited", HANDRAIL, 2, {AGENT: md("model: sonnet")}),
    ("agent-tool-widened", HANDRAIL, 2, {AGENT: md("tools: Bash(git log:*)")}),
    ("agent-name-reserved", CLI, 2, {AGENT: md("name: code-explorer")}),
    ("agent-field-unsupported", CLI, 2, {AGENT: md("condenser: none")}),
    ("hooks-shape", SDK, 2, {HOOKS: {"Stop": None}}),
    ("hooks-unknown-event", HANDRAIL, 3, {HOOKS: {"Stop": [], "version": 1}}),
    ("hooks-duplicate-event", SDK, 3, {HOOKS: {"Stop": [], "stop": []}}),
    ("hooks-unknown-type", CLI, 6, {HOOKS: hook(type="agent")}),
    ("hooks-field-invalid", SDK, 7, {HOOKS: hook(command="a", timeout=0.5)}),
    ("hooks-field-missing", SDK, 5, {HOOKS: hook(timeout=5)}),
    ("hooks-field-conflict", SDK, 6, {HOOKS: hook(command="a", type="prompt", prompt="b")}),
    ("hooks-event-beside-wrapper", SDK, 3, {HOOKS: {"hooks": {}, "Stop": []}}),
    (
        "hooks-event-unsupported",
        HANDRAIL,
        2,
        {
            f"{PLUGIN}/hooks/hooks.json": {"PreCompact": []},
            f"{PLUGIN}/.claude-plugin/plugin.json": {"name": "p"},
        },
    ),
    ("hooks-flat-entry", SDK, 3, {HOOKS: {"Stop": [{"command": "a"}]}}),
    ("hooks-unknown-key", SDK, 7, {HOOKS: hook(command="a", timout=5)}),
    ("hooks-value-coerced", SDK, 6, {HOOKS: hook(timeout="5", command="a")}),
    ("hooks-timeout-not-positive", SDK, 6, {HOOKS: hook(timeout=0, command="a")}),
    ("hooks-agent-without-prompt", SDK, 5, {HOOKS: hook(type="agent", prompt="a")}),
    ("hooks-user-file-shadowed", SDK, 1, {"~/" + HOOKS: {}, HOOKS: {}}),
    ("mcp-file-unread", SDK, 1, {".mcp.json": {}}),
    ("mcp-file-unread", CLI, 2, {"config.toml": "[core]\n[mcp]\n"}),
    ("mcp-no-wrapper", SDK, 1, {SERVERS: {"db": {"command": "db"}}}),
    ("mcp-invalid", SDK, 5, {SERVERS: {"mcpServers": {"db": {"url": "u", "auth": "oauth"}}}}),
    ("mcp-invalid", HANDRAIL, 2, {"config.toml": "[mcp]\nsse_servers = ?\n"}),
    ("mcp-server-skipped", HANDRAIL, 3, {".mcp.json": {"mcpServers": {"db": {}}}}),
    ("mcp-server-skipped", HANDRAIL, 2, {"config.toml": '[mcp]\nsse_servers = ["http://@"]'}),
    ("mcp-server-skipped", HANDRAIL, 4, {".mcp.json": {"db": {"command": "a", "args": [None]}}}),
    ("mcp-field-ignored", SDK, 5, {SERVERS: {"mcpServers": {"db": {"url": "u", "api_key": "k"}}}}),
    ("plugin-manifest-invalid", SDK, 3, {MANIFEST: {"name": "p", "version": 1}}),
    ("plugin-manifest-unread", SDK, 1, {f"{PLUGIN}/plugin.json": {"name": "q"}}),
    ("plugin-field-ignored", SDK, 3, {MANIFEST: {"name": "p", "hooks": "./my-hooks.json"}}),
    ("plugin-link-escapes", SDK, 1, {f"{PLUGIN}/skills": Link("../.."), SKILL: md()}),
    ("plugin-root-skill-unread", SDK, 1, {f"{PLUGIN}/SKILL.md": "A", f"{PLUGIN}/skills/b.md": "B"}),
    ("script-cloud-only", SDK, 1, {".openhands/setup.sh": "true"}),
    ("agents-off", CANVAS, 1, {AGENT: md()}),
    ("hooks-user-file-unread", CANVAS, 1, {f"~/{HOOKS}": {}}),
    ("plugin-not-discovered", CLI, 1, {PLUGIN: Link("../../p"), "p/SKILL.md": "A"}),
    (
        "installed-name-invalid",
        SDK,
        1,
        {"~/.openhands/plugins/installed/p/.plugin/plugin.json": {"name": "q"}},
    ),
]


@pytest.mark.parametrize(
    ("code", "runtime", "line", "files"), CASES, ids=[case[0] for case in CASES]
)
def test_a_mistake_is_reported_where_it_is(project, home, code, runtime, line, files):
    at_fault, *_ = plant(project, home, files)
    loaded = load_project(project, runtime)
    (found,) = (each for each in loaded.diagnostics if each.code == code)
    assert (found.path, found.line) == (at_fault, line)
    assert found.message.endswith(".")
    assert found.fix.endswith((".", "?"))
    assert at_fault in loaded.files


def test_every_code_has_a_case():
    assert {case[0] for case in CASES} == CODES.keys()


def test_one_pass_reports_every_mistake_in_a_file(project):
    table = {"_doc": "", "stop": [{"matcher": None, "hooks": [{"timeout": 1.5}, {"command": "a"}]}]}
    loaded = load_project(write(project, {HOOKS: table}), SDK)
    codes = [each.code for each in loaded.diagnostics]
    assert codes == ["hooks-unknown-event", "hooks-shape", "hooks-field-invalid"]
    assert loaded.hooks == ()
    assert loaded.hooks_error == loaded.diagnostics[0]
    assert loaded.refused_hooks[-1].command == "a"


def test_a_bad_file_costs_no_other_file(project):
    bad = {FLAT: md("a: [b"), "CLAUDE.md": b"\xff\0\xff", AGENT: md("hooks: 5"), MANIFEST: "["}
    good = {".openhands/microagents/b.md": "B", "AGENTS.md": "A", ".agents/agents/b.md": "B"}
    loaded = load_project(write(project, bad | good))
    assert [item.name for item in loaded.skills + loaded.agents] == ["agents", "b", "b"]
    assert loaded.files == {
        project / name: "dropped" if name in bad else "loads" for name in bad | good
    }


@pytest.mark.parametrize(
    "files",
    [
        {HOOKS: Link("nowhere")},
        {"~/" + HOOKS: Link("nowhere")},
        {".openhands": Link(".openhands")},
        {f"{PLUGIN}/hooks/hooks.json": Link("nowhere")},
        {f"{PLUGIN}/hooks": Link("../../../guards"), "guards/hooks.json": hook(command="a")},
    ],
)
def test_hooks_that_cannot_be_reached_stop_the_run(project, home, files):
    plant(project, home, files)
    assert load_project(project).hooks_error.path.name == "hooks.json"
    assert load_project(project, SDK).hooks_error is None


def test_a_skill_past_the_deepest_folder_is_not_lost_in_silence(project):
    write(project, {".agents/skills/" + "a/" * 51 + "SKILL.md": md()})
    (found,) = load_project(project).diagnostics
    assert "50 levels" in found.message


def test_a_project_is_any_path_to_a_folder(project):
    write(project, {"AGENTS.md": "A"})
    assert load_project(str(project)).skills[0].body == "A"
    for name in ("absent", "AGENTS.md"):
        with pytest.raises(HandrailError, match=f"{name} is not a folder"):
            load_project(project / name)


def test_the_victims_of_a_crash_count_as_dropped(project):
    write(project, {FLAT: md("description: 5"), ".openhands/microagents/b.md": "B", SKILL: md()})
    files = load_project(project, CLI).files
    assert files[project / ".openhands/microagents/b.md"] == "dropped"
    assert files[project / SKILL] == "loads"


@pytest.mark.parametrize(
    "files",
    [
        {".agents/skills/a/SKILL.md": md(), ".claude/skills": Link("../.agents/skills")},
        {"AGENTS.md": "A", "CLAUDE.md": Link("AGENTS.md")},
        {SKILL: md(), ".agents/skills/a/templates/b/SKILL.md": md()},
        {".claude-plugin/plugin.json": {"name": "p"}, ".mcp.json": {"mcpServers": {}}},
        {"config.toml": 'title = "A blog'},
        {"config.toml": "[features]\nmcp = true"},
        {FLAT: "---\n\nA rule, then prose."},
        {HOOKS: {"description": "Ours", "hooks": hook(command="a", _why="b")}},
    ],
)
@pytest.mark.parametrize("runtime", [HANDRAIL, SDK, CLI], ids=lambda runtime: runtime.name)
def test_sound_arrangements_raise_no_alarm(project, home, files, runtime):
    plant(project, home, files)
    assert load_project(project, runtime).diagnostics == ()


@pytest.mark.parametrize(
    ("fields", "cause"),
    [("name: a\ndescription:\xa0b", "no-break space"), ("triggers:\n\t- a", "tab")],
)
def test_a_character_that_cannot_be_seen_is_named(project, fields, cause):
    (found,) = load_project(write(project, {FLAT: md(fields)})).diagnostics
    assert (found.line, cause in found.message) == (3, True)
