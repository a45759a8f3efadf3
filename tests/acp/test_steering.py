"""Steering, the prompt's commands, remembered answers, and questions that outlast a process."""

import asyncio
import contextlib

import acp
import pytest

from tests.support.agent import messages, say, shell
from tests.support.files import write
from tests.support.mcp import until

WAIT = shell("touch begun; until [ -e go ]; do sleep 0.05; done")


def test_a_prompt_during_a_turn_steers_it_and_ends_with_it(attach, scripted, project):
    model = scripted(WAIT, say("Both."))
    editor = attach(approvals="never").new()

    async def steer():
        steering = asyncio.create_task(editor.sending("In blue."))
        await asyncio.sleep(0)
        assert (await editor.sending("/model")).stop_reason == "end_turn"
        (project / "go").touch()
        assert (await steering).stop_reason == "end_turn"

    assert editor.send_then("Paint.", (project / "begun").exists, steer) == "end_turn"
    assert len(model.requests) == 2 and messages(model)[-1] == "In blue."
    assert editor.text() == "The model is openai/gpt-4o.\n\nBoth."


def test_a_prompt_during_the_users_own_command_is_sent_after_it(attach, scripted, project):
    model = scripted(say("Seen."))
    editor = attach().new()

    async def steer():
        steering = asyncio.create_task(editor.sending("What did it say?"))
        await asyncio.sleep(0)
        await editor.sending("/mcp")
        (project / "go").touch()
        await steering

    command = "!touch begun; until [ -e go ]; do sleep 0.05; done; echo $((6*7))"
    editor.send_then(command, (project / "begun").exists, steer)

    assert not editor.questions and "42" in str(editor.calls[0]["content"])
    assert "\n42\n" in messages(model)[-1] and messages(model)[-1].endswith("What did it say?")


def test_diff_undo_and_a_mistyped_command(attach, project):
    write(project, {"a.txt": "old\n"})
    editor = attach(shell("echo new > a.txt"), say(), approvals="never").new()
    editor.send("Change it.")

    editor.send("/diff")
    [diff] = editor.calls[-1]["content"]
    assert (diff["type"], diff["path"]) == ("diff", str(project / "a.txt"))
    assert (diff["old_text"], diff["new_text"]) == ("old\n", "new\n")

    assert editor.send("/unod") == "end_turn" and "Did you mean /undo?" in editor.text()
    editor.send("/undo")
    assert "Undid “Change it.”" in editor.text() and (project / "a.txt").read_text() == "old\n"
    with pytest.raises(acp.RequestError, match="no turn to undo"):
        editor.send("/undo")

    editor.updates.clear()
    editor.run(editor.agent.load_session(cwd=str(project), session_id=editor.id))
    assert not editor.calls and not editor.text("user_message_chunk")


def test_always_allow_is_the_first_lasting_option_and_can_be_revoked(attach):
    editor = attach(shell("touch a"), shell("touch b"), say(), shell("touch c"), say()).new()
    editor.answers = [
        lambda options: next(o for o in options if o.kind == "allow_always"),
        "reject",
    ]

    editor.send("Go.")
    editor.send("/permissions")
    editor.send("/permissions revoke 1")
    editor.send("Again.")

    assert "1. `touch …`" in editor.text()
    assert [asked.title for asked, _ in editor.questions] == ["touch a", "touch c"]


def test_leaving_the_sandbox_is_asked_plainly_and_only_once(attach, tmp_path):
    outside = tmp_path / "outside"
    turn = shell(f"touch {outside}", escalate="outside", reason="It is not in the project.")
    editor = attach(turn, say(), approvals="auto").new()
    editor.answers = ["accept"]

    editor.send("Go.")

    [(asked, options)] = editor.questions
    assert asked.title.startswith("Beyond the sandbox: touch") and options == ["accept", "reject"]
    assert "OUTSIDE" in str(asked.content) and "It is not in the project." in str(asked.content)
    assert outside.exists()
    assert "sandbox workspace (" in editor.session.modes.available_modes[0].description


def test_an_editor_without_notices_is_told_that_there_is_no_sandbox(attach):
    editor = attach(say(), sandbox="off").new()

    editor.send("Go.")

    assert [call["title"] for call in editor.calls] == ["In force: no sandbox."]


@pytest.mark.parametrize(
    ("ending", "method"), [("end of input", "load_session"), ("close", "resume_session")]
)
def test_an_open_question_is_asked_again_at_once(attach, project, ending, method):
    first = attach(shell("echo once >> made")).new()
    first.answers = ["wait"]

    async def leave():
        if ending == "close":
            await first.agent.close_session(session_id=first.id)
        else:
            await first.leave()

    with contextlib.suppress(ConnectionError):
        first.send_then("Go.", lambda: first.questions, leave)

    second = attach(say("Made."))
    second.answers = ["accept"]
    second.run(getattr(second.agent, method)(cwd=str(project), session_id=first.id))
    second.run(until(lambda: second.text() == "Made."))

    assert second.questions == first.questions
    assert second.of("tool_call_update")[-1].status == "completed"
    assert (project / "made").read_text() == "once\n"
