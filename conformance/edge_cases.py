"""Chosen trees. A path that starts with `~/` is in the home folder, and the project is `work`."""

from handrail.config.mcp.agent_plugins import SCHEMA as MCP_SCHEMA
from handrail.config.plugins.manifests import PORTABLE_SCHEMA
from tests.support.trees import Link, md, under


def stop(command):
    return {"Stop": [{"hooks": [{"command": command}]}]}


def installed(kind, **enabled):
    entries = {
        name: {"name": name, "source": "local", "install_path": name, "enabled": state}
        for name, state in enabled.items()
    }
    return {f"~/.openhands/{kind}/installed/.installed.json": {"extensions": entries}}


PLUGIN = {
    ".plugin/plugin.json": {"name": "kit", "version": "2.0.0", "author": "Kit <kit@example.com>"},
    "skills/one/SKILL.md": md("name: Not Checked\ntriggers: [git]"),
    "skills/one/scripts/run.sh": "true",
    "skills/flat.md": "Always.",
    "skills/readme.md": "Skipped.",
    "skills/deep/er/SKILL.md": md(),
    "commands/go.md": md("description: Go\nargument-hint: [from, to]", "Go to $ARGUMENTS"),
    "commands/go-on.md": "Go on",
    "agents/helper.md": md("tools: [terminal]"),
    "hooks/hooks.json": {"description": "Kit", "hooks": stop("kit")},
    ".mcp.json": {"mcpServers": {"db": {"command": "${SKILL_ROOT}/db", "args": ["${NO:-x}"]}}},
}
PORTABLE = {
    "plugin.json": {"$schema": PORTABLE_SCHEMA, "name": "port.able", "extra": 1},
    "skills/one/SKILL.md": md(),
    "commands/ignored.md": "Not here",
    "dev.openhands/commands/go.md": "Go",
    "dev.openhands/agents/helper.md": "Help",
    "dev.openhands/hooks/hooks.json": stop("portable"),
    "mcp.json": {
        "$schema": MCP_SCHEMA,
        "mcpServers": {
            "local": {"type": "stdio", "command": "./bin/x", "args": ["${PLUGIN_DATA}/a", "${X}"]},
            "data": {"type": "stdio", "command": "x", "cwd": "${PLUGIN_DATA}/sub"},
            "remote": {"type": "streamable-http", "url": "https://example.com/mcp"},
            "near": {
                "type": "streamable-http",
                "url": "http://127.0.0.1:1",
                "headers": {"Host": "h"},
            },
            "plain": {"type": "streamable-http", "url": "http://example.com/mcp"},
            "old": {"type": "sse", "url": "https://example.com/sse"},
            "absolute": {"type": "stdio", "command": "/bin/x"},
            "outside": {"type": "stdio", "command": "./../x"},
            "untyped": {"command": "x"},
            "extra": {"type": "stdio", "command": "x", "timeout": 5},
        },
    },
}

PROJECTS = {
    "empty": {},
    "instruction files in any case": {
        "Agents.MD": md("a: b: c"),
        "claude.md": "\ufeffClaude\r\nrules\r",
        "GEMINI.md": "",
        ".cursorrules": "Cursor",
    },
    "AGENT.md beats AGENTS.md": {"AGENT.md": "One", "AGENTS.md": "Two"},
    "linked instruction files": {"AGENTS.md": "One", "CLAUDE.md": Link("AGENTS.md")},
    "an instruction file in Latin-1": {"CLAUDE.md": b"caf\xe9", ".agents/skills/a.md": "A"},
    "nested instruction files": {
        "src/AGENTS.md": "Source",
        "src/api/CLAUDE.md": "API",
        "bad/AGENTS.md": b"\xe9",
        ".hidden/AGENTS.md": "Hidden",
        "node_modules/x/AGENTS.md": "Vendored",
    },
    "nested instruction files in git": {
        ".git": None,
        ".gitignore": "build/\n",
        "build/AGENTS.md": "Ignored",
        ".hidden/agents.md": "Hidden",
        "src/.cursorrules": "Cursor",
    },
    "a folder of a git repository": {
        "../.git": None,
        "../AGENTS.md": "Outer",
        "../CLAUDE.md": "Outer",
        "AGENTS.md": "Inner",
        "../.agents/skills/a.md": "Outer",
        "../.agents/skills/b.md": "Outer",
        ".openhands/microagents/a.md": "Inner",
        "../.agents/agents/outer.md": "Not found",
        "../.openhands/hooks.json": stop("not found"),
        "../.agents/plugins/p/skills/c.md": "Found",
    },
    "layouts": under(
        ".agents/skills",
        {
            "SKILL.md": md(),
            "README.md": "Skipped",
            "readme.md": "Loaded",
            "UPPER.MD": "Skipped",
            "AGENTS.md": md("triggers: [x]"),
            "lower/skill.md": md(),
            "lower/notes.md": "Its own",
            "lower/inner/SKILL.md": md(),
            "lower/scripts/a/b.py": "",
            "lower/assets/.keep": "",
            "ops/deploy/SKILL.md": md(),
            "ops/deploy/references/api.md": "Always on",
            "tasks/fix.v2.md": md("inputs: []", "Fix ${it}"),
            ".hidden/note.md": "Loaded",
            "folder.md/inside.md": "Loaded",
        },
    ),
    "links that lead nowhere": {
        "AGENT.md": Link("gone"),
        "AGENTS.md": "Loaded",
        ".agents/skills/gone": Link("nowhere"),
        ".agents/skills/a/SKILL.md": Link("nowhere"),
        ".agents/skills/a/notes.md": "Always on",
        ".openhands/skills": Link("nowhere"),
        ".agents/plugins/gone": Link("nowhere"),
        ".agents/plugins/p/hooks/hooks.json": Link("nowhere"),
        ".agents/plugins/p/.mcp.json": Link("nowhere"),
        ".agents/plugins/p/agents/a.md": md("name: twin"),
        ".agents/plugins/p/agents/b.md": md("name: twin"),
    },
    "links": {
        "common/one/SKILL.md": md(),
        "common/notes/a.md": "A",
        ".agents/skills/one": Link("../../common/one"),
        ".agents/skills/notes": Link("../../common/notes"),
        ".agents/skills/b.md": Link("../../common/notes/a.md"),
        ".agents/skills/gone.md": Link("nowhere"),
        ".agents/skills/loop": Link("loop"),
        ".openhands/skills": Link("../.agents/skills"),
    },
    "clashes in one folder": under(
        ".agents/skills",
        {
            "a/SKILL.md": md(),
            "a.md": md("triggers: [x]"),
            "b.md": md("triggers: [x]"),
            "z.md": md("name: b"),
            "c1.md": md("name: c", "First"),
            "c2.md": md("name: c", "Last"),
        },
    ),
    "project beats plugin beats user": {
        ".agents/skills/a.md": "Project",
        ".openhands/skills/a.md": "Later folder",
        ".claude/skills/d/SKILL.md": md(),
        **under(".agents/plugins/p/skills", {"a.md": "Plugin", "b.md": "First plugin"}),
        ".agents/plugins/q/skills/b.md": "Later plugin",
        **under("~/.agents/skills", {"a.md": "User", "b.md": "User", "c.md": "User"}),
        "~/.openhands/microagents/c.md": "Later folder",
    },
    "agents in every scope": {
        ".agents/agents/a.md": "Project",
        ".agents/agents/b.MD": "Project",
        ".agents/agents/readme.md": "Skipped",
        ".agents/agents/sub/c.md": "Too deep",
        ".agents/agents/lost.md": md("skills: from-plugin"),
        ".openhands/agents/b.md": "Later folder",
        ".agents/plugins/p/agents/a.md": "First plugin",
        ".agents/plugins/q/agents/a.md": "Later plugin",
        ".agents/plugins/q/skills/from-plugin.md": "Skill",
        **under("~/.openhands/agents", {"b.md": "User", "d.md": "User", "lost.md": "User"}),
    },
    "the user's hooks": {"~/.openhands/hooks.json": stop("user")},
    "the project's hooks hide the user's": {
        ".openhands/hooks.json": {},
        "~/.openhands/hooks.json": stop("user"),
    },
    "a refused hooks file has no fallback": {
        ".openhands/hooks.json": "\ufeff{}",
        "~/.openhands/hooks.json": stop("user"),
    },
    "the order of hooks": {
        ".openhands/hooks.json": stop("project"),
        ".agents/plugins/a/hooks/hooks.json": stop("project a"),
        ".agents/plugins/bad/hooks/hooks.json": {"PreCompact": []},
        ".openhands/plugins/m/hooks/hooks.json": stop("project m"),
        "~/.agents/plugins/m/hooks/hooks.json": stop("user m"),
        "~/.openhands/plugins/z/hooks/hooks.json": stop("user z"),
    },
    "installed skills and plugins": {
        **installed("skills", on=True, off=False),
        **installed("plugins", on=True, off=False),
        **under(
            "~/.openhands/skills/installed",
            {f"{name}/SKILL.md": md() for name in ("on", "off", "adopted", "Not_Kebab")},
        ),
        "~/.openhands/skills/installed/off/notes.md": "Only the older SDK finds this",
        **under(
            "~/.openhands/plugins/installed",
            {f"{name}/commands/c.md": "C" for name in ("on", "off", "adopted", "Not_Kebab")},
        ),
        "~/.openhands/plugins/installed/other/.plugin/plugin.json": {"name": "renamed"},
    },
    "a broken installed skill": {
        **installed("skills", good=True, bad=True),
        "~/.openhands/skills/installed/good/SKILL.md": md(),
        "~/.openhands/skills/installed/bad/SKILL.md": md("triggers: x"),
    },
    "MCP files that nothing reads": {
        ".mcp.json": {"mcpServers": {"a": {"command": "a"}}},
        "config.toml": '[mcp]\nsse_servers = ["http://localhost/sse"]\n',
    },
    "the project is no plugin": PLUGIN,
    "discovered plugins": under(".agents/plugins/a", PLUGIN)
    | under("~/.agents/plugins/b", PORTABLE),
}

PLUGINS = {
    "a whole plugin": PLUGIN,
    "a portable plugin": PORTABLE,
    "no manifest": {"skills/a/SKILL.md": md()},
    "both manifests": {
        ".plugin/plugin.json": {"name": "first"},
        ".claude-plugin/plugin.json": {"name": "second"},
        "plugin.json": {"name": "no schema"},
    },
    "a single skill": {"SKILL.md": md("name: Solo"), "scripts/a.sh": "", ".mcp.json": {}},
    "a single skill beside a folder": {"SKILL.md": md(), "skills/a.md": "A"},
    "links that leave": {
        "../.git": "",  # they leave the plugin, but not its repository
        "../common/one/SKILL.md": md(),
        "../common/hooks.json": stop("outside"),
        "skills/one": Link("../../common/one"),
        "skills/two/SKILL.md": md(),
        "skills/two/assets/out": Link("../../../../common/hooks.json"),
        "hooks/hooks.json": Link("../../common/hooks.json"),
        "agents/out.md": Link("../../common/one/SKILL.md"),
        "commands/in.md": Link("../skills/two/SKILL.md"),
    },
}
