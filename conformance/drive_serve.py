"""Drives `handrail serve` with OpenHands' own client. Runs in the SDK's environment, offline.

    python -m conformance.drive_serve HANDRAIL FOLDER

Each scenario runs in a thread of its own. The last line maps their names to their failures.
"""

import json
import logging
import os
import subprocess
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
from openhands.sdk import LLM, Agent, AgentContext, RemoteConversation, RemoteWorkspace, Tool
from openhands.sdk.conversation.exceptions import ConversationRunError
from openhands.sdk.conversation.response_utils import get_agent_final_response
from openhands.sdk.conversation.state import ConversationState
from openhands.sdk.hooks import HookConfig, HookDefinition, HookMatcher
from openhands.sdk.plugin import PluginSource
from openhands.sdk.security import AlwaysConfirm, ConfirmRisky, LLMSecurityAnalyzer
from openhands.sdk.skills import KeywordTrigger, Skill
from openhands.tools.preset.default import get_default_agent, register_builtins_agents

from tests.support.loopback import bring_up_loopback
from tests.support.scripted_model import ScriptedModel
from tests.support.server import KEY, ServerProcess

PROGRAM, FOLDER = sys.argv[1], Path(sys.argv[2])
MODEL_KEY, SECRET = "made-up-key-of-the-client", "made-up-deploy-token"
DONE = {"text": "Done."}
SCENARIOS = []


def scenario(function):
    SCENARIOS.append(function)


def call(tool, **arguments):
    return {"tool_calls": [{"name": tool, "arguments": arguments}]}


def shell(command, **arguments):
    return call("terminal", command=command, **arguments)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def workspace_of(server, folder):
    return RemoteWorkspace(host=server.url, api_key=KEY, working_dir=str(folder))


def start(server, folder, turns, agent=get_default_agent, **options):
    model = ScriptedModel(turns).__enter__()
    llm = LLM(model="openai/gpt-4o", base_url=model.base_url, api_key=MODEL_KEY)
    workspace = workspace_of(server, folder)
    return RemoteConversation(agent(llm), workspace, visualizer=None, **options), model


def ask(conversation, text="Go."):
    conversation.send_message(text)
    conversation.run(timeout=60)


def status(conversation):
    return conversation.state.refresh_from_server()["execution_status"]


def of_kind(events, kind):
    return [event for event in events[:] if event.kind == kind]


def saved_ids(events):
    unsaved = ("ConversationStateUpdateEvent", "StreamingDeltaEvent")
    return [event.id for event in events[:] if event.kind not in unsaved]


def pending(conversation):
    return ConversationState.get_unmatched_actions(conversation.state.events[:])


def refusal(attempt):
    try:
        attempt()
    except httpx.HTTPStatusError as error:
        return error.response
    except ConversationRunError as error:
        return error.original_exception.response
    raise AssertionError("it was not refused")


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@scenario
def every_tool_gives_events_that_the_client_reads(server, folder):
    write(
        folder / ".agents/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidy.\n---\nTidy."
    )
    write(folder / ".agents/agents/helper.md", "---\ndescription: Helps.\n---\nYou help.")
    turns = [
        shell("echo one"),
        call("file_editor", command="create", path="a.txt", file_text="a\n"),
        call("file_editor", command="str_replace", path="a.txt", old_str="a", replace_all=True),
        call("task_tracker", command="plan", task_list=[{"title": "First"}]),
        call("glob", pattern="*.txt"),
        call("grep", pattern="a"),
        call("apply_patch", patch="*** Begin Patch\n*** Add File: b.txt\n+b\n*** End Patch"),
        call("invoke_skill", name="tidy"),
        call("task", subagent_type="helper", prompt="Help."),
        {"text": "Helped."},
        call("think", thought="Hm."),
        call("file_editor", command="shred"),
        call("unheard_of"),
        call("finish", message="All done."),
    ]

    def agent(llm):
        more = [Tool(name=name) for name in ("glob", "grep", "apply_patch")]
        return Agent(llm=llm, tools=[*get_default_agent(llm).tools, *more])

    live = []
    conversation, model = start(server, folder, turns, agent, callbacks=[live.append])
    ask(conversation)
    events = conversation.state.events
    assert get_agent_final_response(events[:]) == "All done."
    results = of_kind(events, "ObservationEvent")
    assert [each.observation.is_error for each in results] == [False] * 11, results
    assert "one" in results[0].observation.text and results[0].observation.exit_code == 0
    assert len(of_kind(events, "AgentErrorEvent")) == 2 and not pending(conversation)
    assert all(str(event.visualize) is not None for event in events[:])
    (patch,) = (e for e in of_kind(events, "ActionEvent") if e.tool_name == "apply_patch")
    assert all(text in str(patch.visualize) for text in ("Calls apply_patch", "Add File: b.txt"))
    assert "You help." in json.dumps(model.requests[9])
    again = RemoteConversation.attach(conversation.workspace, conversation.id, visualizer=None)
    assert saved_ids(again.state.events) == saved_ids(events) == saved_ids(live)
    assert again.conversation_stats.get_combined_metrics().accumulated_cost > 0
    assert again.state.agent.llm.model == "openai/gpt-4o"
    # A program that has imported no tool learns from these which kinds to expect.
    modules = again.state.refresh_from_server()["tool_module_qualnames"]
    assert modules["terminal"] == type(results[0].observation).__module__


@scenario
def long_history_is_paged_and_condensed(server, folder):
    turns = [call("think", thought=f"Thought {number}.") for number in range(55)]
    conversation, model = start(server, folder, [*turns, DONE, {"text": "A summary."}, DONE])
    ask(conversation)
    again = RemoteConversation.attach(conversation.workspace, conversation.id, visualizer=None)
    assert len(saved_ids(again.state.events)) == 112
    assert saved_ids(again.state.events) == saved_ids(conversation.state.events)
    conversation.condense()
    ask(conversation, "More.")
    (condensation,) = of_kind(conversation.state.events, "Condensation")
    assert "A summary." in condensation.summary and condensation.forgotten_event_ids
    assert "Thought 3." not in json.dumps(model.requests[-1])


@scenario
def calls_are_confirmed_and_rejected(server, folder):
    risky = [shell(f"touch {risk}", security_risk=risk) for risk in ("LOW", "HIGH")]
    turns = [shell("touch no"), shell("touch yes"), DONE, *risky, DONE]
    conversation, model = start(server, folder, turns)
    conversation.set_confirmation_policy(AlwaysConfirm())
    ask(conversation)
    assert conversation.state.execution_status == "waiting_for_confirmation"
    assert [each.action.command for each in pending(conversation)] == ["touch no"]
    conversation.reject_pending_actions("Not that.")
    assert status(conversation) == "idle" and len(model.requests) == 1
    conversation.run(timeout=60)
    assert "Not that." in json.dumps(model.requests[1]) and not (folder / "yes").exists()
    conversation.run(timeout=60)
    assert status(conversation) == "finished"
    conversation.set_security_analyzer(LLMSecurityAnalyzer())
    conversation.set_confirmation_policy(ConfirmRisky())
    ask(conversation)
    assert [each.action.command for each in pending(conversation)] == ["touch HIGH"]
    assert sorted(os.listdir(folder)) == ["LOW", "yes"]


@scenario
def a_run_is_paused_and_interrupted(server, folder):
    waits = shell("touch waiting; until [ -e go ]; do sleep 0.05; done")
    conversation, model = start(server, folder, [waits, shell("touch hangs; sleep 600"), DONE])
    conversation.send_message("Go.")
    conversation.run(blocking=False)
    eventually((folder / "waiting").exists)
    conversation.pause()
    (folder / "go").touch()
    eventually(lambda: of_kind(conversation.state.events, "PauseEvent"))
    eventually(lambda: status(conversation) == "paused")
    assert len(model.requests) == 1
    conversation.run(blocking=False)
    eventually((folder / "hangs").exists)
    conversation.interrupt()
    assert status(conversation) == "paused"
    eventually(lambda: of_kind(conversation.state.events, "InterruptEvent"))
    ask(conversation, "Now finish.")
    eventually(lambda: status(conversation) == "finished")


@scenario
def secrets_reach_the_shell_and_nothing_else(server, folder):
    turns = [shell('echo "$DEPLOY"; printf %s "$DEPLOY" | wc -c'), DONE, shell("echo ${#DEPLOY}")]
    conversation, model = start(server, folder, [*turns, DONE], secrets={"DEPLOY": SECRET})
    ask(conversation)
    conversation.update_secrets({"DEPLOY": f"{SECRET}-2"})
    ask(conversation)
    first, second = (
        e.observation.text for e in of_kind(conversation.state.events, "ObservationEvent")
    )
    assert first.split()[:2] == ["[REDACTED]", "20"] and second.split()[0] == "22"
    assert SECRET not in json.dumps(model.requests)


@scenario
def plugins_and_context_reach_the_model(server, folder):
    plugin = folder.with_name("plugins") / "greeter"
    write(plugin / ".plugin/plugin.json", '{"name": "greeter"}')
    write(plugin / "commands/greet.md", "---\ndescription: Greet.\n---\nGreet in Welsh.")
    skill = Skill(name="tea", content="Tea is at four.", trigger=KeywordTrigger(keywords=["tea"]))
    context = AgentContext(skills=[skill], system_message_suffix="Be brief.")

    def agent(llm):
        return Agent(llm=llm, tools=[], agent_context=context)

    plugins = [PluginSource(source=str(plugin))]
    conversation, model = start(server, folder, [DONE, DONE], agent, plugins=plugins)
    ask(conversation, "/greeter:greet")
    ask(conversation, "When is tea?")
    sent = json.dumps(model.requests[-1])
    assert all(text in sent for text in ("Greet in Welsh.", "Tea is at four.", "Be brief."))
    assert os.listdir(folder) == [] and '"terminal"' not in sent


@scenario
def hooks_need_the_operators_trust(server, folder):
    hook = HookDefinition(command="echo 'Not today.' >&2; exit 2")
    hooks = HookConfig(pre_tool_use=[HookMatcher(matcher="terminal", hooks=[hook])])
    refused = refusal(lambda: start(server, folder, [], hook_config=hooks))
    assert refused.status_code == 403 and "hook_config" in refused.text
    root = FOLDER / "trusted"
    root.mkdir()
    with ServerProcess(PROGRAM, root, "--trust") as trusting:
        conversation, _ = start(trusting, root / "a", [shell("touch ran"), DONE], hook_config=hooks)
        ask(conversation)
    (denial,) = of_kind(conversation.state.events, "UserRejectObservation")
    assert denial.rejection_source == "hook" and "Not today." in denial.rejection_reason
    assert of_kind(conversation.state.events, "HookExecutionEvent")[0].blocked


@scenario
def a_failed_run_raises(server, folder):
    conversation, _ = start(server, folder, [shell("true"), DONE], max_iteration_per_run=1)
    try:
        ask(conversation)
    except ConversationRunError as error:
        assert error.conversation_error.code == "step_limit"
    else:
        raise AssertionError("it finished")


@scenario
def conversations_are_listed_and_deleted(server, folder):
    conversation, _ = start(server, folder, [], delete_on_close=True, tags={"team": "blue"})
    conversation.set_title("Mine")

    def listed():
        items = conversation.workspace.client.get("/api/conversations/search").json()["items"]
        return [(e["title"], e["tags"]) for e in items if e["id"] == str(conversation.id)]

    assert listed() == [("Mine", {"team": "blue"})]
    conversation.close()
    assert listed() == []


@scenario
def the_workspace_runs_commands_and_moves_files(server, folder):
    write(folder / "a.txt", "one\n")
    write(folder / "gone.txt", "gone\n")
    git = "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a"
    subprocess.run(git, shell=True, cwd=folder, check=True)
    workspace = workspace_of(server, folder)
    assert workspace.alive
    done = workspace.execute_command("rm gone.txt; echo out; echo err >&2; exit 3", cwd=folder)
    assert (done.exit_code, done.stdout, done.stderr) == (3, "out\n", "err\n")
    assert workspace.execute_command("echo hi").stdout == "hi\n"
    assert workspace.file_upload(b"two\n", folder / "a.txt").file_size == 4
    assert workspace.file_upload(bytes(range(256)), folder / "new/b.bin").success
    assert workspace.file_download(folder / "new/b.bin", FOLDER / "b.bin").success
    assert (FOLDER / "b.bin").read_bytes() == bytes(range(256))
    changes = [(str(each.path), each.status.value) for each in workspace.git_changes(".")]
    assert changes == [("a.txt", "UPDATED"), ("gone.txt", "DELETED"), ("new/b.bin", "ADDED")]
    diff = workspace.git_diff("a.txt")
    assert (diff.original, diff.modified) == ("one", "two")
    assert not workspace.file_upload(b"x", FOLDER / "outside.txt").success


@scenario
def a_killed_server_keeps_its_question_and_the_socket_catches_up(_, folder):
    root, live = FOLDER / "killed", []
    root.mkdir()
    turns = [shell("echo ran >> count"), DONE]
    with ServerProcess(PROGRAM, root) as server:
        options = {"callbacks": [live.append], "secrets": {"DEPLOY": SECRET}}
        conversation, _ = start(server, root / "a", turns, **options)
        conversation.set_confirmation_policy(AlwaysConfirm())
        ask(conversation)
        server.kill()
        server.start()
        again = RemoteConversation.attach(conversation.workspace, conversation.id, visualizer=None)
        assert again.state.execution_status == "waiting_for_confirmation" and pending(again)
        assert "DEPLOY" in refusal(again.run).text
        again.update_secrets({"DEPLOY": SECRET, "LLM_API_KEY": MODEL_KEY})
        again.run(timeout=60)
        assert (root / "a/count").read_text() == "ran\n"
        eventually(lambda: saved_ids(live) == saved_ids(again.state.events))
        assert server.stop() == 0


def attempt(function, server):
    folder = FOLDER / "root" / function.__name__
    folder.mkdir()
    try:
        function(server, folder)
    except Exception as error:  # noqa: BLE001 (reported to the test)
        return traceback.format_exc() + getattr(getattr(error, "response", None), "text", "")
    return ""


def main():
    bring_up_loopback()
    logging.disable()
    register_builtins_agents()  # as programs do; the client then sends them with each request
    (FOLDER / "root").mkdir()
    with ServerProcess(PROGRAM, FOLDER / "root") as server, ThreadPoolExecutor(20) as threads:
        running = {each.__name__: threads.submit(attempt, each, server) for each in SCENARIOS}
        failures = {name: future.result() for name, future in running.items()}
    print(json.dumps(failures), flush=True)
    os._exit(0)  # closing a client takes five seconds


if __name__ == "__main__":
    main()
