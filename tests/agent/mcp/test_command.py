import json
import shlex
import stat

import psutil
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from handrail.agent.mcp.editing import new_entry, plan_add, plan_remove
from handrail.agent.mcp.redaction import redact_server_text
from handrail.config.loader import load_project
from handrail.config.runtimes import CLI
from handrail.edits import apply
from handrail.errors import HandrailError
from tests.support.files import write
from tests.support.mcp import KEY, plain, started


def names(project):
    return [server.name for server in load_project(project).mcp_servers]


def test_add_then_remove_leaves_the_file_as_it_was(handrail, project):
    before = '\ufeff{\r\n\t"mcpServers": {\r\n\t\t"old": {"command": "old"}\r\n\t}\r\n}\r\n'
    path = write(project, {".mcp.json": before}) / ".mcp.json"

    added = handrail(
        "mcp", "add", "new", "--env", "A=b=c", "--timeout", 9, "--", "npx", "-y", "a b"
    )

    assert (added.returncode, added.stderr) == (0, "")
    new = load_project(project).mcp_servers[1]
    assert (new.command, new.args, new.env, new.timeout) == ("npx", ("-y", "a b"), {"A": "b=c"}, 9)
    assert handrail("mcp", "remove", "new").returncode == 0
    assert path.read_bytes() == before.encode()


def test_a_dry_run_writes_nothing_and_a_literal_secret_is_flagged_but_not_shown(handrail, project):
    header = f"Authorization: Bearer {KEY}"

    shown = handrail("mcp", "add", "desk", "http://127.0.0.1/sse", "--header", header, "--dry-run")

    assert '+      "type": "sse"' in shown.stdout
    assert "holds the value of Authorization" in shown.stderr
    assert KEY not in shown.stdout + shown.stderr
    assert not list(project.iterdir())


def test_the_users_file_is_private_and_the_openhands_cli_reads_it(project, home):
    entry = new_entry(["http://127.0.0.1/mcp"], headers=["X-Key: ${KEY}"], oauth=True)

    apply(plan_add(project, "desk", entry, "user"))

    assert stat.S_IMODE((home / ".openhands/mcp.json").stat().st_mode) == 0o600
    loaded = load_project(project, CLI)
    assert [(s.name, s.transport, s.oauth) for s in loaded.mcp_servers] == [("desk", "http", True)]
    assert not loaded.diagnostics


def test_remove_takes_the_one_in_force_wherever_it_is(project, home):
    toml = '# Ours\n[mcp]\nsse_servers = ["http://one/sse", {url = "http://two/sse"}]\n'
    toml += '[[mcp.stdio_servers]]\nname = "local"\ncommand = "x"\n'
    write(project, {"config.toml": toml, ".mcp.json": {"both": {"command": "project"}}})
    write(home, {".openhands/mcp.json": {"mcpServers": {"both": {"command": "user"}}}})

    for name in ("one", "local", "both"):
        apply(plan_remove(project, name))

    assert [s.command or s.url for s in load_project(project).mcp_servers] == [
        "http://two/sse",
        "user",
    ]
    assert (project / "config.toml").read_text().startswith("# Ours\n")
    apply(plan_remove(project, "both"))
    assert names(project) == ["two"]


@pytest.mark.parametrize(
    ("words", "options", "complaint"),
    [
        ([], {}, "URL, or the command"),
        (["run 'unclosed"], {}, "cannot be split"),
        (["ws://host"], {}, "must start with http"),
        (["http://[::1/mcp"], {}, "host or port"),
        (["http://host:99999"], {}, "host or port"),
        (["host/mcp"], {"transport": "http"}, "must start with http"),
        (["http://host"], {"env": ["A=b"]}, "takes no arguments"),
        (["http://host"], {"headers": ["no colon"]}, "Name: value"),
        (["http://host"], {"headers": ["A: b\r\nC: d"]}, "Name: value"),
        (["run"], {"headers": ["A: b"]}, "for a server with a URL"),
        (["run"], {"env": ["A"]}, "NAME=value"),
        (["run"], {"timeout": 0}, "1 to 3600"),
        (["run"], {"timeout": 3601}, "1 to 3600"),
    ],
)
def test_a_bad_entry_is_refused_with_its_cause(words, options, complaint):
    with pytest.raises(HandrailError, match=complaint):
        new_entry(words, **options)


@given(st.lists(st.text(st.sampled_from("a é'\"\\$"), min_size=1), max_size=4))
@example(["x" * 300])  # too long for a file's name
def test_a_whole_command_line_is_split_as_a_shell_would(words):
    assert new_entry([shlex.join(["serve", *words])]).get("args", []) == words


def test_nothing_is_overwritten_or_guessed(project):
    entry = new_entry(["uvx 'a server'"])
    assert entry == {"command": "uvx", "args": ["a server"]}
    plugin = {".plugin/plugin.json": {"name": "kit"}, ".mcp.json": {"mcpServers": {"kit": entry}}}
    write(project / ".agents/plugins/kit", plugin)
    apply(plan_add(project, "desk", entry))

    with pytest.raises(HandrailError, match="already has a server desk"):
        plan_add(project, "desk", entry)
    with pytest.raises(HandrailError, match="letters, digits"):
        plan_add(project, "two words", entry)
    with pytest.raises(HandrailError, match=r"comes with .*kit/\.mcp\.json"):
        plan_remove(project, "kit")
    with pytest.raises(HandrailError, match="no MCP server desk at user level"):
        plan_remove(project, "desk", "user")
    for text, complaint in (("{,", "not valid JSON"), ('{"mcpServers": []}', "should look like")):
        write(project, {".mcp.json": text})
        with pytest.raises(HandrailError, match=complaint):
            plan_add(project, "desk", entry)


def test_list_starts_only_what_is_trusted_and_shows_no_secret(handrail, mcp, project, home, site):
    leaky = {"command": "sh", "args": ["-c", 'echo "Error: bad $PASS" >&2']}
    ours = {
        "local": plain("echo"),
        "keyed": {"url": f"{site}/keyed/mcp?sig={KEY}", "api_key": KEY},
        "off": {"command": "never", "args": ["--token", "a-token-in-args"], "enabled": False},
        "typo": {"comand": "x"},
    }
    write(project, {".mcp.json": {"mcpServers": ours}})
    users = {"leaky": {**leaky, "env": {"PASS": "open-sesame"}}}
    write(home, {".openhands/mcp.json": {"mcpServers": users}})

    listed = handrail("mcp", "list", "--format", "json")

    servers = {each["name"]: each for each in json.loads(listed.stdout)["servers"]}
    states = {name: each["state"] for name, each in servers.items()}
    assert states == {"local": "untrusted", "keyed": "ready", "leaky": "failed", "off": "disabled"}
    assert "lookup_ticket" in servers["keyed"]["tools"]
    assert listed.returncode == 1 and not started(project)
    assert "`typo` is invalid" in listed.stderr
    for secret in (KEY, "open-sesame", "a-token-in-args"):
        assert secret not in listed.stdout + listed.stderr

    trusted = mcp("list", "local", "--trust")

    assert (trusted.exit_code, trusted.stdout.splitlines()[0]) == (0, "local: 1 tool")
    assert not psutil.pid_exists(*started(project))


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("https://me:hunter2@host/mcp?key=abc", "https://…@host/mcp?…"),
        ("https://host/s/ZmFrZS1mb3ItdGhlLXRlc3Rz0/mcp", "https://host/s/…/mcp"),
        ("serve postgres://me:hunter2@db/shop", "serve postgres://…@db/shop"),
        ("serve --pass ${DESK_PASS}", "serve --pass '${DESK_PASS}'"),
    ],
)
def test_credentials_in_a_url_or_from_the_environment_stay_hidden(
    project, monkeypatch, written, shown
):
    monkeypatch.setenv("DESK_PASS", "open-sesame")
    apply(plan_add(project, "desk", new_entry([written])))
    [server] = load_project(project).mcp_servers

    assert redact_server_text(server.target, server) == shown
    assert ("open-sesame" in redact_server_text("Bad open-sesame", server)) == ("$" not in written)
