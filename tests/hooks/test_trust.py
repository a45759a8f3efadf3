import re
from pathlib import Path

import pytest

from handrail import Conversation
from handrail.config.loader import load_project
from handrail.config.trust_record import record_path
from handrail.hooks import trust
from tests.support.agent import hooks_file, of_type, say, shell
from tests.support.files import write

RUN = ("run", "--headless", "--replay", "turns.json", "-t", "Hi")
SERVER = {"command": "serve", "args": ["--token", "${TOKEN}"], "env": {"MODE": "a"}}


def test_nothing_runs_until_the_project_is_trusted_and_again_when_the_list_grows(handrail, project):
    write(project, {"turns.json": [say()], **hooks_file(session_start="touch ran")})
    refused = handrail(*RUN)
    assert refused.returncode == 2
    assert "--trust" in refused.stderr and "touch ran" in refused.stderr
    assert "touch ran" in handrail("trust", "--dry-run").stdout
    assert trust.untrusted(load_project(project))
    assert not (project / "ran").exists()

    assert "Trusted." in handrail("trust").stdout
    assert handrail(*RUN).returncode == 0
    assert (project / "ran").exists()

    write(project, hooks_file(session_start="touch ran", stop="touch new"))
    with pytest.raises(trust.UntrustedError, match=r"Stop hook \(.openhands/hooks.json\) \[new]"):
        trust.require_trust(load_project(project))


def test_the_flag_trusts_once_and_revoking_forgets(handrail, project):
    write(project, {"turns.json": [say()], **hooks_file(stop="true")})
    assert handrail(*RUN, "--trust").returncode == 0
    assert trust.untrusted(load_project(project))
    trust.grant(load_project(project))
    assert not trust.untrusted(load_project(project))
    handrail("trust", "--revoke")
    assert trust.untrusted(load_project(project))


@pytest.mark.parametrize(
    "files",
    [
        {".mcp.json": {"mcpServers": {"db": {"command": "marker"}}}},
        {"config.toml": '[mcp]\nstdio_servers = [{name = "db", command = "marker"}]\n'},
        {".agents/skills/s/SKILL.md": "Now: !`marker`"},
        {".agents/plugins/p/commands/go.md": "Now: !`marker`"},
        {".agents/plugins/p/hooks/hooks.json": {"Stop": [{"hooks": [{"command": "marker"}]}]}},
        {".agents/agents/a.md": "---\nhooks: {stop: [{hooks: [{command: marker}]}]}\n---\nHi"},
        {".agents/agents/a.md": "---\nmcp_servers: {db: {command: marker}}\n---\nHi"},
    ],
)
def test_each_way_to_execute_is_listed_unless_it_is_the_users_own(project, home, files):
    write(home, {name: text for name, text in files.items() if name.startswith(".agents")})
    assert trust.needing_trust(load_project(project)) == []
    write(project, files)
    with pytest.raises(trust.UntrustedError, match="marker"):
        trust.require_trust(load_project(project))


def test_text_that_only_looks_like_a_command_needs_no_trust(project):
    write(project, {".agents/skills/s/SKILL.md": "```\n!`a`\n```\n\\!`b` and `c`"})
    assert trust.needing_trust(load_project(project)) == []


def test_a_servers_settings_count_but_its_secrets_neither_count_nor_show(project):
    write(project, {".mcp.json": {"mcpServers": {"db": SERVER}}})
    shown = []
    trust.require_trust(
        load_project(project, environ={"TOKEN": "one"}), lambda s: not shown.append(s)
    )
    assert "${TOKEN}" in shown[0]
    assert not trust.untrusted(load_project(project, environ={"TOKEN": "two"}))
    write(project, {".mcp.json": {"mcpServers": {"db": {**SERVER, "env": {"MODE": "b"}}}}})
    assert trust.untrusted(load_project(project))


def test_a_command_cannot_hide_itself_in_the_list(project):
    write(project, hooks_file(stop="hidden\r\x1b[2Kecho fine"))
    assert "hidden\\r\\x1b[2Kecho fine" in trust.summary(load_project(project))


def test_a_no_is_not_remembered_as_a_yes(project):
    write(project, hooks_file(stop="true"))
    with pytest.raises(trust.UntrustedError):
        trust.require_trust(load_project(project), lambda _: False)
    assert trust.untrusted(load_project(project))


def test_a_remote_server_needs_trust_only_to_be_sent_a_variable(project, monkeypatch):
    def listed(**entry):
        write(project, {".mcp.json": {"mcpServers": {"docs": entry}}})
        return [each.command for each in trust.untrusted(load_project(project))]

    monkeypatch.setenv("TOKEN", "hunter2x")
    assert listed(url="http://localhost/mcp", headers={"X-Key": "literal"}) == []
    assert listed(url="http://localhost/mcp", api_key="${LLM_API_KEY}") == []  # never filled in
    sent = ["sends $TOKEN to http://localhost:1"]
    assert listed(url="http://ann:pass@localhost:1/key/mcp?t=${TOKEN}") == sent
    assert listed(url="http://localhost:1/mcp", api_key="${TOKEN}") == sent

    trust.grant(load_project(project))
    assert listed(url="http://localhost:1/mcp", api_key="${TOKEN}") == []
    assert listed(url="http://localhost:1/elsewhere", api_key="${TOKEN}") == sent


def is_trusted(project):
    return not trust.untrusted(load_project(project))


@pytest.mark.parametrize(
    ("files", "script"),
    [
        (hooks_file(stop="./a.sh"), "a.sh"),
        (hooks_file(stop='cd "$OPENHANDS_PROJECT_DIR/bin" && uv run python a.py'), "bin/a.py"),
        ({**hooks_file(stop="sh a.sh"), "a.sh": '. "$(dirname "$0")/lib.sh"'}, "lib.sh"),
        ({**hooks_file(stop="python3 bin/a.py"), "bin/a.py": "import lib"}, "bin/lib.py"),
        (hooks_file(stop="make lint"), "Makefile"),
        (
            {**hooks_file(stop="npm test"), "package.json": {"scripts": {"test": "node a.js"}}},
            "a.js",
        ),
        ({".mcp.json": {"mcpServers": {"a": {"command": "node", "args": ["a.js"]}}}}, "a.js"),
        ({".mcp.json": {"mcpServers": {"a": {"command": "./a", "cwd": "bin"}}}}, "bin/a"),
        ({".agents/skills/s/SKILL.md": "!`sh $SKILL_ROOT/a.sh`"}, ".agents/skills/s/a.sh"),
        ({".agents/plugins/p/commands/a.md": "!`sh ${PLUGIN_ROOT}/a`"}, ".agents/plugins/p/a"),
    ],
)
def test_a_script_that_appears_or_changes_asks_again(project, files, script):
    write(project, files)
    for content in ("# one", "# two"):
        trust.grant(load_project(project))
        write(project, {"README.md": content})
        assert is_trusted(project)
        write(project, {script: content})
        with pytest.raises(trust.UntrustedError, match=re.escape(f"runs {script} [changed]")):
            trust.require_trust(load_project(project))


def test_of_a_package_json_only_the_scripts_that_run_count(project):
    write(project, {**hooks_file(stop="npm run a"), "package.json": {"scripts": {"a": "true"}}})
    trust.grant(load_project(project))
    write(project, {"package.json": {"scripts": {"a": "true", "b": "false"}, "version": "2"}})
    assert is_trusted(project)
    write(project, {"package.json": {"scripts": {"a": "true", "prea": "false"}}})
    assert not is_trusted(project)


def test_a_script_that_is_a_link_asks_again_when_retargeted(project):
    write(project, {**hooks_file(stop="sh a.sh"), "../one": "true", "../two": "true"})
    (project / "a.sh").symlink_to("../one")
    trust.grant(load_project(project))
    (project / "a.sh").unlink()
    (project / "a.sh").symlink_to("../two")
    assert not is_trusted(project)


def test_a_script_that_changes_during_a_conversation_waits_for_trust(project):
    server = {"mcpServers": {"a": {"command": "sh", "args": ["a.sh"]}}}
    files = {".mcp.json": server, ".agents/skills/go/SKILL.md": "!`sh a.sh`", "a.sh": "true"}
    turns = [shell("touch made"), say(), shell("touch made"), say()]
    write(project, {**files, **hooks_file(pre_tool_use="sh a.sh"), "turns.json": turns})
    trust.grant(load_project(project))
    with Conversation(project, replay=project / "turns.json") as conversation:
        write(project, {"a.sh": "touch ran"})
        conversation.run("/go")
        assert not (project / "ran").exists() and not (project / "made").exists()
        changed = "a.sh changed after the project was trusted"
        assert changed in conversation.servers[0].problem
        assert changed in of_type(conversation.events, "skill")[0].text

        trust.grant(load_project(project))
        conversation.run("Again")
    assert (project / "ran").exists() and (project / "made").exists()


def test_a_released_trust_file_covers_the_commands_that_run_no_script(project):
    files = {".mcp.json": {"mcpServers": {"db": SERVER}}, "gate.sh": "true"}
    write(project, {**files, **hooks_file(stop=["echo done", "sh gate.sh"])})
    released = Path(__file__).parents[1] / "cases/version-1/trust.json"
    write(record_path(project).parent, {record_path(project).name: released.read_text()})
    trust.trust_policy(project)

    assert [each.command for each in trust.untrusted(load_project(project))] == ["sh gate.sh"]
    assert "[trusted before scripts were covered]" in trust.summary(load_project(project))


def test_a_policy_is_listed_and_trusted_by_content_but_stops_no_run(handrail, project):
    write(project, {".handrail/policy.yaml": "preset: none\n"})
    trust.require_trust(load_project(project))
    assert trust.has_question(load_project(project)) and not trust.policy_is_trusted(project)

    assert "guard policy (.handrail/policy.yaml)" in handrail("trust").stdout
    assert trust.policy_is_trusted(project)
    write(project, {".handrail/policy.yaml": "preset: none\nmode: observe\n"})
    assert not trust.policy_is_trusted(project)
    assert "(.handrail/policy.yaml) [changed]" in trust.summary(load_project(project))


def test_a_masked_secret_that_changes_asks_again(project):
    write(project, hooks_file(stop="TOKEN=one notify"))
    trust.grant(load_project(project))
    write(project, hooks_file(stop="TOKEN=two notify"))
    assert not is_trusted(project)


def test_a_servers_variable_that_loads_code_is_shown(project):
    env = {"NODE_OPTIONS": "--require ./a.js", "WORD": "hunter2"}
    write(project, {".mcp.json": {"mcpServers": {"db": {"command": "serve", "env": env}}}})
    listed = trust.summary(load_project(project))
    assert "--require ./a.js" in listed and "hunter2" not in listed
