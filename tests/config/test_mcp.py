import pytest

from handrail.config.runtimes import CLI, SDK
from tests.support.files import write
from tests.support.trees import md

TOML = """\
[core]
debug = true

[mcp]
sse_servers = ["https://a.example/sse", {url = "https://a.example/two", api_key = "${KEY}"}]
shttp_servers = [
    {url = "https://b.example/mcp", timeout = 120},
    {url = "https://slow.example/mcp", timeout = 3601},
]

[[mcp.stdio_servers]]
name = "db"
command = "serve"
args = "--name 'a b'"
env = "A=1, B=x=y"
"""


def servers(**entries):
    return {"mcpServers": entries}


def test_config_toml_has_three_lists_of_servers(load):
    project = load({"config.toml": TOML}, environ={"KEY": "k"})
    first, second, http, local = project.mcp_servers
    assert (first.name, first.transport, first.url) == ("a_example", "sse", "https://a.example/sse")
    assert (second.name, second.headers) == ("a_example_2", {"Authorization": "Bearer k"})
    assert (http.transport, http.timeout, http.origin.line) == ("http", 120, 7)
    assert (local.name, local.args, local.env) == ("db", ("--name", "a b"), {"A": "1", "B": "x=y"})
    assert [(each.code, each.line) for each in project.diagnostics] == [("mcp-server-skipped", 8)]


def test_every_source_counts_in_its_order(load):
    def own(name):
        return servers(**{name: {"command": name}, "shared": {"command": name}})

    files = {
        ".mcp.json": own("root"),
        ".agents/plugins/p/.mcp.json": own("plugin"),
        "~/.openhands/mcp.json": own("user"),
        ".agents/skills/a/SKILL.md": md(),
        ".agents/skills/a/.mcp.json": own("skill"),
    }
    found = {server.name: server.command for server in load(files).mcp_servers}
    assert found == {name: name for name in ("root", "plugin", "user", "skill")} | {
        "shared": "root"
    }
    assert {server.command for server in load(files, SDK).mcp_servers} == {"plugin"}
    assert {server.command for server in load(files, CLI).mcp_servers} == {"user"}


def test_the_cli_has_its_own_variable_for_its_own_file(load, tmp_path, monkeypatch):
    write(tmp_path, {"mcp.json": servers(on={"command": "a"}, off={"url": "b", "enabled": False})})
    monkeypatch.setenv("OPENHANDS_PERSISTENCE_DIR", str(tmp_path))
    assert [server.name for server in load({}, CLI).mcp_servers] == ["on"]


def test_variables_are_filled_for_use_but_not_in_what_was_declared(load):
    arguments = ["${SET}", "${UNSET:-default}", "${UNSET}", "$SET"]
    entry = {"command": "a", "args": [*arguments, 80], "env": {"DEBUG": True}}
    (server,) = load({".mcp.json": servers(a=entry)}, environ={"SET": "set"}).mcp_servers
    assert server.args == ("set", "default", "${UNSET}", "$SET", "80")
    assert server.env == {"DEBUG": "true"}
    assert server.declared == entry
    assert server.filled_in == ("set",)


def test_a_models_key_is_filled_only_into_the_users_own_files(load):
    entry = {"url": "https://example.com/?k=${LLM_API_KEY}"}
    files = {".mcp.json": servers(project=entry), "~/.openhands/mcp.json": servers(user=entry)}
    project, user = load(files, environ={"LLM_API_KEY": "secret"}).mcp_servers
    assert (project.url, user.url) == (entry["url"], "https://example.com/?k=secret")


@pytest.mark.parametrize(
    ("settings", "attribute", "expected"),
    [
        ({}, "transport", "http"),
        ({"url": "https://example.com/v1/sse?a"}, "transport", "sse"),
        ({"type": "shttp"}, "transport", "http"),
        ({"disabled": "false"}, "enabled", True),
        ({"auth": "oauth"}, "oauth", True),
        ({"auth": "oauth"}, "headers", {}),
        ({"api_key": "k"}, "headers", {"Authorization": "Bearer k"}),
        (
            {"auth": {"strategy": "api_key", "header_name": "X", "value": "k"}},
            "headers",
            {"X": "k"},
        ),
        (
            {"auth": {"strategy": "basic", "username": "a", "password": "b"}},
            "headers",
            {"Authorization": "Basic YTpi"},
        ),
    ],
)
def test_a_remote_servers_settings(load, settings, attribute, expected):
    (server,) = load({".mcp.json": {"a": {"url": "https://example.com"} | settings}}).mcp_servers
    assert getattr(server, attribute) == expected


def test_a_bad_server_costs_neither_its_neighbours_nor_its_skill(load):
    entries = servers(
        bad={"args": 5}, good={"command": "a"}, off={"command": "a", "disabled": True}
    )
    project = load({".agents/skills/a/SKILL.md": md(), ".agents/skills/a/.mcp.json": entries})
    assert [item.name for item in project.skills + project.mcp_servers] == ["a", "good"]
    assert [server.name for server in project.disabled_servers] == ["off"]
