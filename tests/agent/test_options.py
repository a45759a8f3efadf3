import os

import pytest

from handrail import Conversation, HandrailError, load_project
from handrail.agent.options import ConversationOptions
from tests.support.agent import call, hooks_file, results, say, shell
from tests.support.files import write


def test_options_survive_json_and_open_the_same_conversation(project, scripted):
    write(
        project, {"../other/.mcp.json": {"mcpServers": {"a": {"command": "a", "enabled": False}}}}
    )
    servers = load_project(project.parent / "other").disabled_servers
    scripted(shell("true"), say())
    with Conversation(project, max_steps=1, mcp_servers=servers, trust=True) as first:
        sent = first.options.to_json()
    assert os.environ["LLM_API_KEY"] not in sent
    options = ConversationOptions.from_json(sent)
    assert (options, len(options.mcp_servers)) == (first.options, 1)
    seen = []
    with Conversation.from_options(options, on_event=seen.append) as second:
        assert second.run("Go.").status == seen[-1].status == "step_limit"


def test_options_do_not_depend_on_the_folder_or_environment_of_their_process(project, monkeypatch):
    write(project, {"replay.json": "[]"})
    monkeypatch.chdir(project)
    with Conversation(".", replay="replay.json", environment=os.environ) as conversation:
        monkeypatch.setenv("LATER", "1")
        options = ConversationOptions.from_json(conversation.options.to_json())
    assert (options.project, options.replay) == (project, project / "replay.json")
    assert "LATER" not in options.environment


def test_unknown_options_are_refused_by_name():
    with pytest.raises(HandrailError, match="max_step"):
        ConversationOptions.from_json('{"project": ".", "max_step": 1}')


def test_the_model_the_shell_and_hooks_get_the_given_environment(
    converse, scripted, project, monkeypatch
):
    write(project, hooks_file(session_start='echo "$TEAM$OURS" > team'))
    model = scripted(shell('echo "[$TEAM$OURS$LLM_API_KEY]"'), say())
    environment = {**os.environ, "TEAM": "blue"}
    monkeypatch.setenv("OURS", "x")
    monkeypatch.delenv("LLM_MODEL")
    assert converse(environment=environment).run("Go.").status == "finished"
    assert results(model)[0].startswith("[blue]")
    assert (project / "team").read_text() == "blue\n"


def test_the_guard_expands_the_variables_of_the_given_environment(use, project):
    write(project, {".handrail/policy.yaml": "rules: [{path: locked}]"})
    environment = {**os.environ, "TARGET": "locked"}
    [result] = use(call("terminal", command="touch $TARGET"), environment=environment)
    assert result.outcome == "denied"
