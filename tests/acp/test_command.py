"""The real command, on stdio."""

import contextlib
import json
import subprocess

import pytest

from tests.support.agent import alive, call, calls, messages, results, say, shell
from tests.support.files import write
from tests.support.mcp import until
from tests.support.sleepers import sleepers


def test_a_session_streams_asks_survives_a_kill_and_loads(spawn, attach, scripted, project):
    answer = "The shelf is empty, as the listing shows."
    model = scripted(
        shell("echo shelf > made"),
        say(answer),
        shell("sleep 600"),
        say("Back."),
    )
    first = spawn().new()
    capabilities = first.about.agent_capabilities
    assert capabilities.load_session and capabilities.mcp_capabilities.sse
    assert first.session.modes.current_mode_id == "always-ask"
    first.answers = ["accept", "accept"]

    response = first.run(first.sending("Look."))

    assert response.stop_reason == "end_turn" and response.usage.total_tokens > 0
    assert (project / "made").read_text() == "shelf\n"
    assert first.text() == answer and len(first.of("agent_message_chunk")) > 1

    [usage] = first.of("usage_update")
    assert 0 < usage.used < usage.size and usage.cost.amount > 0

    async def kill():
        first.process.kill()

    with pytest.raises(ConnectionError):
        first.send_then("Wait.", lambda: sleepers(first.process.pid), kill)

    second = attach()
    [listed] = second.run(second.agent.list_sessions(cwd=str(project))).sessions
    assert (listed.session_id, listed.title) == (first.id, "Look.")
    second.id = first.id
    second.run(second.agent.load_session(cwd=str(project), session_id=first.id))
    assert second.text("user_message_chunk") == "Look.Wait."
    assert second.text() == answer
    assert [call["status"] for call in second.calls] == ["completed", "failed"]

    assert second.send("Go on.") == "end_turn"
    assert answer in messages(model) and "was interrupted" in results(model)[-1]


@pytest.mark.parametrize("ending", ["end of input", "signal"])
def test_leaving_in_mid_turn_runs_the_last_hook_and_ends_every_process(
    spawn, project, tmp_path, ending
):
    hooks = {"session_end": [{"hooks": [{"command": "touch ended"}]}]}
    write(project, {".openhands/hooks.json": hooks})
    write(tmp_path, {"turns.json": [shell("sleep 600")]})
    editor = spawn("--trust", "--yolo", "--replay", tmp_path / "turns.json").new()
    running = []

    async def leave():
        running.extend(sleepers(editor.process.pid))
        editor.process.terminate() if ending == "signal" else editor.process.stdin.close()

    with contextlib.suppress(ConnectionError):  # the prompt may or may not get its answer
        editor.send_then("Wait.", lambda: sleepers(editor.process.pid), leave)

    assert editor.run(editor.process.wait()) == 0
    assert editor.run(editor.process.stderr.read()) == b""
    assert (project / "ended").exists()
    editor.run(until(lambda: not alive(*running)))


def test_a_sub_agents_question_outlasts_a_signal(spawn, attach, project, tmp_path):
    task = calls(call("task", subagent_type="general-purpose", prompt="Make it."))
    write(tmp_path, {"first.json": [task, shell("touch made")]})
    first = spawn("--replay", tmp_path / "first.json").new()
    first.answers = ["wait"]

    async def terminate():
        first.process.terminate()

    with contextlib.suppress(ConnectionError):
        first.send_then("Go.", lambda: first.questions, terminate)
    assert first.run(first.process.wait()) == 0

    second = attach(shell("touch made"), say("Made."), say("Over."))
    second.answers = ["accept", "accept"]
    second.run(second.agent.load_session(cwd=str(project), session_id=first.id))
    second.run(until(lambda: second.text() == "Over."))
    assert second.questions[0][0].title == "[general-purpose] touch made"
    assert (project / "made").exists()
    second.run(until(lambda: all(c["status"] in ("completed", "failed") for c in second.calls)))


def test_bad_lines_get_errors_and_stdout_holds_only_json():
    hello = {"jsonrpc": "2.0", "id": 2, "method": "initialize", "params": {"protocolVersion": 99}}
    lines = ["{oops", json.dumps({**hello, "id": 1, "method": "no/such"}), json.dumps(hello)]

    done = subprocess.run(
        ["handrail", "acp"], input="\n".join(lines) + "\n", capture_output=True, text=True
    )

    replies = {reply["id"]: reply for reply in map(json.loads, done.stdout.splitlines())}
    assert (replies[None]["error"]["code"], replies[1]["error"]["code"]) == (-32700, -32601)
    assert replies[2]["result"]["protocolVersion"] == 1
