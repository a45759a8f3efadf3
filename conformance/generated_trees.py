"""Trees made at random from a seed: mostly sound, with the slips that people make."""

import json

from handrail.config.plugins.manifests import PORTABLE_SCHEMA
from tests.support.trees import under

NAMES = ["git", "deploy", "db-tools", "x1", "claude"]
ODD_NAMES = ["Deploy", "my_skill", "a--b", "-a", "café", "two words", "a" * 64, "a" * 65, "7"]
ODD_YAML = ["", "~", "5", "1.10", "on", "[]", "[a, 1]", "{a: b}", "''", "2024-01-02", "a, b"]
BAD_YAML = ["a: b", "[open", "*.py", "{{x}}", "'open", "2024-13-01", "!unknown x", "\tx\x07"]
ODD_JSON = [None, "", "5", " 7 ", "5.0", "yes", 0, -1, 1, 2.0, 2.5, True, [], ["a"], [1], {}]
KEYWORDS = ["git", "GIT", "git push", "c++", "/go", "é", ".net", "hub", "db", "İ", "' '"]
GLOBS = [
    "*.py",
    "src/**",
    "src/*.py",
    "**/api/*",
    "src/**/?.py",
    "{a,b}.py",
    "/src/*",
    "**",
    "a.py",
]
MATCHERS = [
    *("*", "", "terminal", "Bash", "Terminal", ".*", "file_*", "*_editor", "file_.*", "term"),
    *("terminal|file_editor", "/term.*/", "//", "/(/", "(", "^terminal$", "(?i)TERMINAL", "a+b"),
]
EVENTS = ["PreToolUse", "PostToolUse", "UserPromptSubmit", "SessionStart", "SessionEnd", "Stop"]
ODD_EVENTS = ["pre_tool_use", "preToolUse", "stop", "STOP", "PreCompact", "$schema", "version"]

MESSAGES = ["", "Use GIT.", "github", "my_git-x égit", "git push c++17", "/go-on /p:go", "é .NET"]
MESSAGES += ["/deploy db-tools", "/tasks/git now", "asp.net hub2 i̇"]
TOUCHED = ["a.py", "src/a.py", "src/api/b.py", "src/api/v1/c.ts", "{a,b}.py", "docs/A.PY", "src"]
TOOLS = ["terminal", "file_editor", "Bash", "file_", "(", "a+b", "//", None]

SKILL_FIELDS = {
    "description": ["Does a thing", "'Quoted: yes'", ">\n  Folded\n  text", "x" * 1100],
    "type": ["repo", "knowledge", "task"],
    "inputs": ["[]", "\n  - name: env\n    description: Where", "[{name: env}]"],
    "license": ["MIT"],
    "compatibility": ["Linux"],
    "metadata": ["{version: 1.0}"],
    "allowed-tools": ["Read Bash", "[Read]"],
    "disable-model-invocation": ["true", "false", "'yes'", "1"],
    "version": ["1.0"],
}
AGENT_FIELDS = {
    "name": NAMES,
    "description": ["Reviews <example>this</example>"],
    "model": ["inherit", "sonnet"],
    "tools": ["[terminal, file_editor]", "terminal", "Read, Grep"],
    "skills": ["git", "[deploy]", "git, x1"],
    "permission_mode": ["never_confirm", "' Always_Confirm '", "plan"],
    "max_iteration_per_run": ["5", "'7'", "0"],
    "max_budget_per_run": ["0.5", "'2'", "-1"],
    "condenser": ["none", "false", "default", "{kind: NoOpCondenser}"],
    "profile_store_dir": ["profiles"],
}
COMMAND_FIELDS = {"description": ["Goes"], "argument-hint": ["[a]", "<a>"], "argumentHint": ["b"]}
HOOK_FIELDS = ["type", "command", "timeout", "async", "async_", "name", "tools", "prompt", "timout"]
SERVERS = [
    {"command": "serve", "args": ["--root", "${SKILL_ROOT}", "${UNSET:-x}"], "env": {"MODE": "a"}},
    {"type": "stdio", "command": "serve", "cwd": "here"},
    {"url": "https://example.com/sse"},
    {"type": "http", "url": "https://example.com", "timeout": 5},
    {"transport": "streamable-http", "url": "https://example.com", "description": "Remote"},
]
SERVER_SLIPS = [
    *({"type": "shttp"}, {"transport": "shttp"}, {"type": "ws"}, {"auth": "oauth"}, {"extra": 1}),
    *({"auth": {"strategy": "none"}}, {"env": {"PORT": 80}}, {"args": "a b"}, {"timeout": 1.5}),
    *({"enabled": False}, {"disabled": True}, {"command": ""}, {"args": None}, {"type": "sse"}),
]


class Generator:
    def __init__(self, random):
        self.random, self.pick = random, random.choice
        self.sloppiness = random.choice([0.02, 0.1, 0.25])

    def slips(self, scale=1):
        return self.random.random() < self.sloppiness * scale

    def some(self, choices, most):
        return self.random.sample(choices, self.random.randint(0, most))

    def markdown(self, choices, extra=()):
        fields = {key: self.pick(choices[key]) for key in self.some(list(choices), 3)} | dict(extra)
        if self.slips(0.3):
            fields[self.pick(["content", "handler", "on", "1"])] = "x"
        for key in fields:
            if self.slips(0.6):
                fields[key] = self.pick(BAD_YAML if self.random.random() < 0.3 else ODD_YAML)
        head = "".join(f"{key}: {value}\n" for key, value in fields.items())
        body = self.pick(["Text.\n", "\n# Title\n\nUse ${env}.\n\n---\nMore\n", "", "  é  "])
        text = f"---\n{head}---\n{body}"
        if not self.slips():
            return text
        return self.pick(
            [
                *(
                    body,
                    "\ufeff" + text,
                    f"\n\n{text}",
                    f"---\n{head}{body}",
                    f"---- \n{head}---\n",
                ),
                *(text.replace("\n", "\r\n"), text.replace("\n", "\r"), text.encode("utf-16")),
                *(
                    text.encode() + b"\xe9",
                    "---\nprose\n---\nText",
                    '{\n"triggers": ["git"]\n}\nText',
                ),
            ]
        )

    def skills(self, count):
        files = {}
        for _ in range(count):
            name = self.pick(ODD_NAMES if self.slips() else NAMES)
            layouts = ["{}/skill.md", "ops/{}/SKILL.md", "tasks/{}.md"] if self.slips(2) else []
            path = self.pick(layouts or ["{}/SKILL.md", "{}.md"]).format(name)
            extra = {}
            if self.pick([True, False]):
                extra["name"] = self.pick(NAMES + ODD_NAMES) if self.slips() else name
            if self.pick([True, False]):
                extra["triggers"] = f"[{', '.join(self.some(KEYWORDS, 3))}]"
            if self.random.random() < 0.2:
                globs = self.some(GLOBS, 2)
                extra["paths"] = json.dumps(self.pick([globs, ", ".join(globs)]))
            if self.random.random() < 0.1:
                extra["mcp_tools"] = json.dumps(self.mcp())
            files[path] = self.markdown(SKILL_FIELDS, extra)
            if self.random.random() < 0.2:
                files[f"{name}/references/notes.md"] = "Notes"
            if self.random.random() < 0.1:
                files[f"{name}/.mcp.json"] = self.json_file(self.mcp())
        return files

    def agents(self):
        files = {}
        for name in self.some(NAMES, 3):
            extra = {"hooks": json.dumps(self.hooks())} if self.random.random() < 0.2 else {}
            if self.random.random() < 0.2:
                extra[self.pick(["mcp_servers", "mcp_config"])] = json.dumps(self.servers())
            files[f"{name}.md"] = self.markdown(AGENT_FIELDS, extra)
        return files

    def odd(self, value, scale=0.15):
        return self.pick(ODD_JSON) if self.slips(scale) else value

    def hook(self):
        hook = {"command": "check.sh", **self.pick([{}, {"timeout": 5}, {"async": True}])}
        if self.random.random() < 0.15:
            kind = self.pick([{"type": "prompt", "prompt": "Safe?"}, {"type": "agent"}])
            hook = hook | kind if self.slips(2) else kind
        if self.slips(1.5):
            hook[self.pick(HOOK_FIELDS)] = self.pick(ODD_JSON)
        return self.odd(hook)

    def group(self):
        if self.slips(0.5):
            return self.hook()
        group = {"hooks": self.odd([self.hook() for _ in range(self.pick([1, 1, 2]))])}
        return group | (
            {"matcher": self.odd(self.pick(MATCHERS))} if self.random.random() < 0.8 else {}
        )

    def hooks(self):
        events = ["PreToolUse", *self.some(EVENTS, 1), *self.some(ODD_EVENTS, self.slips(2))]
        table = {
            event: self.odd([self.group() for _ in range(self.pick([1, 2]))]) for event in events
        }
        if self.pick([True, False]):
            return table
        return {"hooks": self.odd(table), **{key: [] for key in self.some(["Stop", "version"], 1)}}

    def servers(self):
        return {
            name: self.odd(self.pick(SERVERS) | (self.pick(SERVER_SLIPS) if self.slips(2) else {}))
            for name in self.some(NAMES, 2)
        }

    def mcp(self):
        return self.servers() if self.slips() else {"mcpServers": self.odd(self.servers())}

    def json_file(self, value):
        text = json.dumps(value, indent=1)
        if not self.slips(0.4):
            return text
        return self.pick(["", "\ufeff" + text, "// c\n" + text, text[:-1] + ",}", "[]", "null"])

    def manifest(self):
        manifest = {"name": self.pick(["p", "kit", "Any Name"]), "version": "0.2.0"}
        if self.slips(2):
            key = self.pick(["name", "version", "description", "author", "keywords", "hooks"])
            manifest[key] = self.pick([*ODD_JSON, {"name": "A"}, {"name": 1}, {"team": "A"}])
        path = self.pick([".plugin/plugin.json", ".claude-plugin/plugin.json", "plugin.json"])
        if path == "plugin.json" and not self.slips():
            manifest["$schema"] = self.odd(PORTABLE_SCHEMA, 1)
        return {path: self.json_file(manifest)}

    def plugin(self):
        commands = {
            f"{name}.md": self.markdown(COMMAND_FIELDS) for name in self.some(["go", "go-on"], 2)
        }
        return {
            **(self.manifest() if self.random.random() < 0.8 else {}),
            **under("skills", self.skills(self.pick([0, 1, 3]))),
            **under("commands", commands),
            **under("agents", self.agents()),
            "hooks/hooks.json": self.json_file(self.hooks()),
            ".mcp.json": self.json_file(self.mcp()),
            **dict.fromkeys(self.some(["SKILL.md"], 1), self.markdown(SKILL_FIELDS)),
        }

    def project(self):
        rules = ["AGENTS.md", "agent.md", "CLAUDE.md", ".cursorrules", "src/AGENTS.md"]
        files = {path: f"Rules of {path}\n" for path in self.some(rules, 3)}
        for base in ("", "~/"):
            for folder in self.some(
                [".agents/skills", ".openhands/skills", ".openhands/microagents"], 2
            ):
                files |= under(base + folder, self.skills(3))
            files |= under(base + self.pick([".agents/agents", ".openhands/agents"]), self.agents())
            if self.random.random() < 0.7:
                files[f"{base}.openhands/hooks.json"] = self.json_file(self.hooks())
            if self.random.random() < 0.25:
                files |= under(f"{base}.agents/plugins/{self.pick('pq')}", self.plugin())
        return files
