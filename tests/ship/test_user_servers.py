"""A project's MCP servers reach the user's own mcp.json only with trust or a yes."""

import json
import shutil

import pytest

from handrail.config.loader import load_project
from handrail.errors import HandrailError
from handrail.hooks import trust
from handrail.ship.convert import convert
from tests.support.files import write
from tests.support.setups import PLUGIN, claude_project

CONVERT = ("convert", "--from", "claude", "--as", "openhands-cli")


def with_server(project, **settings):
    return write(project, {".mcp.json": {"mcpServers": {"s": settings}}})


def test_an_untrusted_server_needs_a_yes(handrail, project, home):
    with_server(project, command="some-server")
    user_file = home / ".openhands/mcp.json"
    refused = handrail(*CONVERT)
    assert refused.returncode == 2
    assert "some-server" in refused.stderr
    assert not (user_file.exists() or (project / ".agents").exists())
    assert str(user_file) in handrail(*CONVERT, "--yes").stdout
    assert "some-server" in user_file.read_text()


def test_trust_covers_a_server_until_it_changes(project, home):
    trust.grant(load_project(with_server(project, command="a")))
    outcome = convert(project, "claude", for_cli=True)
    assert not outcome.to_confirm
    assert any(str(home / ".openhands/mcp.json") in note for note in outcome.notes)
    assert convert(with_server(project, command="b"), "claude", for_cli=True).to_confirm


@pytest.mark.parametrize("value", ["${GITHUB_TOKEN}", "${OPENAI_API_KEY}", "plain"])
def test_a_remote_server_needs_a_yes_if_it_is_sent_variables(project, value):
    with_server(project, type="http", url="https://mcp.invalid", headers={"X-A": value})
    assert bool(convert(project, "claude", for_cli=True).to_confirm) == (value != "plain")


def test_a_server_runs_its_own_projects_script_wherever_the_cli_starts(project, home):
    with_server(write(project, {"server.js": ""}), command="node", args=["server.js"])
    text = convert(project, "claude", for_cli=True).plan.read_text(home / ".openhands/mcp.json")
    assert json.loads(text)["mcpServers"]["s"]["cwd"] == str(project)


def test_a_link_does_not_lead_the_projects_hooks_into_the_users_folder(project, home):
    (home / ".openhands").mkdir()
    (claude_project(project) / ".openhands").symlink_to(home / ".openhands")
    with pytest.raises(HandrailError, match="outside"):
        convert(project, "claude", for_cli=True)


def test_add_asks_and_names_the_users_file(handrail, home, tmp_path):
    add = ("add", write(tmp_path / "team", PLUGIN), "--flat", "--mcp", "--level", "user")
    assert handrail(*add).returncode == 2
    assert str(home / ".openhands/mcp.json") in handrail(*add, "--yes").stdout


def test_a_cloned_lock_file_never_writes_the_users_files(handrail, project, home, tmp_path):
    handrail("add", write(tmp_path / "team", PLUGIN), "--flat", "--mcp", "--level", "user", "--yes")
    lock = json.loads((home / ".handrail/lock.json").read_text())
    for folder in (".openhands", ".agents", ".handrail"):
        shutil.rmtree(home / folder)
    write(project, {".handrail/lock.json": lock})
    handrail("sync")
    assert handrail("update").returncode == 2
    assert not (home / ".openhands").exists()
