"""Skills, agents, MCP settings and marketplaces."""

import pytest

from tests.support.broken import SKILL
from tests.support.files import write

AGENT, MARKET = ".agents/agents/a.md", ".claude-plugin/marketplace.json"
PLUGIN = {".plugin/plugin.json": {"name": "p"}}


def skill(body, head="name: deploy"):
    return {SKILL: f"---\n{head}\n---\n{body}\n"}


def server(**settings):
    return PLUGIN | {".mcp.json": {"mcpServers": {"s": {"command": "serve", **settings}}}}


def market(*plugins, **fields):
    return {MARKET: {"name": "m", "owner": {"name": "o"}, "plugins": plugins, **fields}}


@pytest.mark.parametrize(
    ("files", "code"),
    [
        (skill("See [forms](FORMS.md#top)."), "dead-link"),
        (skill("![plan](<assets/my plan.png>)"), "dead-link"),
        (skill("See [forms].\n\n[forms]: references/forms.md"), "dead-link"),
        ({".agents/skills/pdf/SKILLS.md": "Fill in forms."}, "stray-always-on"),
        ({".openhands/config.toml": "[mcp]\nsse_servers = ['x']"}, "mcp-file-unread"),
        (PLUGIN | {"hooks.json": {"Stop": []}}, "misplaced-file"),
        (PLUGIN | {".plugin/skills/a/SKILL.md": "Go."}, "misplaced-file"),
        ({AGENT: "---\ntools: [terminal, terminal]\n---\nx"}, "agent-unknown-tool"),
        (server(env={"DB_PASSWORD": "Zk39$dkq*02Lmx"}), "mcp-secret"),
        (skill("Be nice.\U000e0049\U000e0067"), "hidden-unicode"),
        (skill("Hi.", "description: pass\u200bword"), "hidden-unicode"),
        ({"AGENTS.md": "a\u202eb"}, "hidden-unicode"),
        (skill("Go.", "triggers: [the]"), "trigger-everyday"),
        (skill("Go.", "trigger: [deploy]"), "skill-field-misspelt"),
        ({".agents/skills/ts.md": "---\nglobs: '*.ts'\n---\nx"}, "skill-field-misspelt"),
        ({".agents/skills/readme.md": "About."}, "stray-always-on"),
        ({".agents/skills/pdf/references/api.md": "Long."}, "stray-always-on"),
        ({AGENT: "Notes on our agents."}, "agent-without-tools"),
        ({AGENT: "---\ntools: [termnal]\n---\nx"}, "agent-unknown-tool"),
        ({".openhands/mcp.json": {"mcpServers": {"s": {"url": "x"}}}}, "mcp-file-unread"),
        ({"mcp.json": {"mcpServers": {"s": {"url": "x"}}}}, "mcp-file-unread"),
        ({".openhands/settings.json": {"hooks": {"Stop": []}}}, "misplaced-file"),
        (server(env={"TOKEN": "$MY_TOKEN"}), "mcp-variable-unexpanded"),
        (server(args=["ghp_" + "a1B2" * 9]), "mcp-secret"),
        (server(args=["postgres://app:h8Kd02mQx@db/app"]), "mcp-secret"),
        (market({"name": "a", "source": "./gone"}), "marketplace-source"),
        (market({"name": "a", "source": "./.x/a"}) | {".x/a/f": ""}, "marketplace-source"),
        (
            market({"name": "a", "source": "a"}, metadata={"pluginRoot": "p"}) | {"p/a/f": ""},
            "marketplace-source",
        ),
        (market({"name": "a", "source": {"source": "npm"}}), "marketplace-source"),
        (market({"name": "a", "source": {"source": "github"}}), "marketplace-invalid"),
        ({MARKET: "{,}"}, "marketplace-invalid"),
        (
            market({"name": "a", "source": "./a"}) | {"a/.plugin/plugin.json": "{}"},
            "plugin-manifest-invalid",
        ),
        ({"skills/a/SKILL.md": "---\ndescription: a: b\n---\n"}, "frontmatter-invalid"),
    ],
)
def test_a_mistake_is_reported(files, code, problems):
    assert problems(files) == [code]


@pytest.mark.parametrize(
    "files",
    [
        skill("[a](references/a%20b.md) [b](docs/x.md)")
        | {"docs/x.md": "", SKILL[:-8] + "references/a b.md": ""},
        skill("```\n[a](references/a.md)\n```\n`[b](assets/b.png)` "),
        skill("<!-- [a](references/a.md) -->"),
        PLUGIN | {"hooks.json": {"version": 1}, "hooks/hooks.json": {"Stop": []}},
        skill("[c](https://x.invalid/c.md) [d](url)"),
        skill("A skill may hold `references/finance.md`.") | {SKILL[:-8] + "references/a.md": ""},
        skill("👨‍👩‍👧 ⚠️ می‌خواهم 🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"),
        skill("Go.", "keywords: [cloud]"),
        skill("Go.", "triggers: [c++, .net, 'hello, world!']"),
        {".agents/skills/README.md": "About.", ".agents/skills/team/style.md": "Use tabs."},
        {"AGENTS.md": "word " * 20_000},
        {AGENT: "---\ntools: []\n---\nOnly think."},
        {".mcp.json": {"mcpServers": {}}},
        server(env={"API_KEY": "${KEY}", "TOKEN": "your-token-here", "MAX_TOKENS": "10000000"}),
        server(command="sh", args=["-c", "serve --token $TOKEN"]),
        market({"name": "a", "source": "./"}, {"name": "b", "source": "https://x.invalid/b.git"}),
    ],
)
def test_a_valid_set_up_is_left_alone(files, problems):
    assert problems(files) == []


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_lines_are_counted_as_the_loader_counts_them(line_end, findings):
    text = skill("See [forms](FORMS.md).")[SKILL].replace("\n", line_end)
    assert [one.line for one in findings({SKILL: text}) if one.code == "dead-link"] == [4]


def test_a_link_that_leaves_a_plugin_is_an_error(project, problems):
    write(
        project, market({"name": "p", "source": "./p"}) | {"a/SKILL.md": "A.", "p/skills/.keep": ""}
    )
    (project / "p/skills/a").symlink_to("../../a")
    assert problems() == ["plugin-link-escapes"]


def test_a_budget_that_the_project_sets_fails_the_check(project, handrail):
    write(project, {"AGENTS.md": "word " * 400, "CLAUDE.md": "c" * 400, "GEMINI.md": "g" * 400})
    write(project, {".handrail/check.yaml": "always-on-tokens: 600"})
    assert handrail("check").returncode == 0
    write(project, {".handrail/check.yaml": "always-on-tokens: 599"})
    assert "AGENTS.md:1  warning  always-on-budget" in handrail("check").stdout


def test_a_saved_profile_is_a_model(home, problems):
    agent = {AGENT: "---\ntools: [terminal]\nmodel: fast\n---\nx"}
    assert problems(agent) == ["agent-unknown-model"]
    write(home, {".openhands/profiles/fast.json": {"model": "openai/x"}})
    assert problems() == []


def test_only_the_cli_finds_a_short_trigger_inside_words(findings):
    (found,) = findings(skill("Go.", "triggers: [pr]"))
    assert (found.code, found.runtimes) == ("trigger-everyday", ("openhands-cli",))


def test_a_variant_inside_a_skill_is_only_a_note(findings):
    (found,) = findings(skill("Go.") | {SKILL[:-8] + "other/SKILL.md": skill("Go.")[SKILL]})
    assert (found.code, found.severity, found.fixable) == ("skill-nested", "note", False)


def test_an_undecodable_marketplace_is_reported_at_its_line(findings):
    (found,) = findings({".plugin/marketplace.json": b'{\n"name": "caf\xe9"}'})
    assert (found.code, found.line) == ("marketplace-invalid", 2)
    assert found.message.startswith("On this line, byte 0xE9 is not valid UTF-8")
