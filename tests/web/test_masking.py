"""One project with keys in it, seen through everything that shows configuration."""

from click.testing import CliRunner

from handrail.check.output import FORMATS
from handrail.cli import handrail
from handrail.config.loader import load_project
from handrail.hooks import trust
from tests.support.agent import hooks_file, say
from tests.support.files import write

KEY = "Zq8hunter2"
COMMANDS = [
    f"MAPS_KEY={KEY}a $CLAUDE_PROJECT_DIR/gone.sh --token {KEY}b",
    f"curl -H 'X-Session: {KEY}c' 'http://ann:{KEY}d@localhost:1/?k={KEY}e'",
    "TOKEN=$(fetch-it | sh) true",
]
SERVERS = {
    "local": {
        "command": "serve",
        "args": ["--key", f"{KEY}f", f"postgres://app:{KEY}g@db/shop"],
        "env": {"DB_PASSWORD": f"{KEY}h"},
    },
    "remote": {
        "url": f"http://localhost:1/mcp?k={KEY}i",
        "headers": {"X-Session": f"{KEY}j"},
        "enabled": False,
    },
}
AGENT = f"---\nhooks:\n  stop:\n    - hooks:\n        - command: ./gone.sh --key {KEY}k\n---\nHi"


def test_no_output_shows_a_key_and_none_hides_a_command(project, serve, monkeypatch):
    hooks, servers = hooks_file(stop=COMMANDS), {".mcp.json": {"mcpServers": SERVERS}}
    write(project, {**hooks, **servers, ".agents/agents/a.md": AGENT, "turns.json": [say()]})
    plugin = {
        ".plugin/plugin.json": {"name": "kit"},
        "hooks/hooks.json": hooks[".openhands/hooks.json"],
    }
    write(project.parent / "kit", plugin)
    monkeypatch.chdir(project)

    def run(line):
        result = CliRunner().invoke(handrail, line.split())
        return f"{result.output}{result.exception or ''}"

    server = serve(replay=project / "turns.json")
    listings = {
        "the terminal's and the editor's question": trust.summary(load_project(project)),
        "/chat": server.text("/chat"),
        "/configuration": server.text("/configuration"),
    }
    for line in (
        "trust --dry-run",
        "run --headless --replay turns.json -t Hi",
        *(
            f"{name} --format {form}"
            for name in ("inspect", "inventory")
            for form in ("text", "json")
        ),
    ):
        listings[line] = run(line)
    others = [
        *(f"check --format {form}" for form in FORMATS),
        *(f"mcp list --format {form}" for form in ("text", "json")),
        "check --fix --dry-run",
        f"mcp add new --dry-run --env A_KEY={KEY}l -- serve --key {KEY}m",
        "mcp remove local --dry-run",
    ]
    shown = listings | {line: run(line) for line in others}
    monkeypatch.chdir(write(project.parent / "other", {"README.md": ""}))
    shown["add"] = run("add ../kit --dry-run")

    assert [name for name, text in shown.items() if KEY in text] == []
    assert [name for name, text in listings.items() if "$(fetch-it | sh)" not in text] == []
    for name in ("add", "check --format text", "mcp list --format text", *others[-3:]):
        assert "[REDACTED]" in shown[name], name
