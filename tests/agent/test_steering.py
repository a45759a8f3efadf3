"""Messages typed during a turn, requests that are withdrawn, and the user's own commands."""

import asyncio
import threading

import pytest

from handrail import Conversation, HandrailError
from tests.support.agent import hooks_file, messages, of_type, say, shell
from tests.support.files import write


def on(conversation, kind, action):
    """Call `action` at the first event of this type."""

    def watch(event):
        if event.type == kind:
            stop()
            action()

    stop = conversation.subscribe(watch)


def test_a_message_from_another_thread_follows_the_calls_result(project, converse, scripted):
    skill = "---\ntriggers: [tabs]\n---\nA tab is 4 wide."
    write(project, {".openhands/microagents/style.md": skill})
    write(project, hooks_file(UserPromptSubmit="""echo '{"additionalContext": "Seen."}'"""))
    model = scripted(shell("echo one"), say())
    conversation = converse()
    typing = threading.Thread(target=conversation.steer, args=["Use tabs."])
    on(conversation, "tool_call", lambda: (typing.start(), typing.join()))

    assert conversation.run("Go.").steps == 2

    result, steered = messages(model)[-2:]
    assert result.startswith("one")
    assert steered.startswith("Use tabs.") and "4 wide" in steered and steered.endswith("Seen.")
    assert {event.turn for event in of_type(conversation.events, "prompt")} == {1}


def test_a_message_during_the_last_reply_keeps_the_turn_going(converse, scripted):
    scripted(say("First."), say("Second."))
    conversation = converse()
    on(conversation, "reply", lambda: conversation.steer("And the docs."))

    assert conversation.run("Go.").message == "Second."


def test_a_blocked_message_is_reported_and_the_turn_goes_on(project, converse, scripted):
    write(project, hooks_file(UserPromptSubmit="! grep -q hunter2 || { echo No. >&2; exit 2; }"))
    model = scripted(shell("true"), say())
    conversation = converse()
    on(conversation, "tool_call", lambda: conversation.steer("It is hunter2."))

    assert conversation.run("Go.").status == "finished"
    assert "hunter2" not in str(model.requests)
    assert of_type(conversation.events, "notice")[0].text == "A hook blocked the prompt: No."


def test_a_message_between_turns_comes_before_the_next(converse, scripted):
    model = scripted(say())
    conversation = converse()
    conversation.steer("Taken back.")
    assert conversation.take_steering() == ["Taken back."]
    conversation.steer("First.")
    conversation.run("Second.")

    assert "\n".join(messages(model, role="user")).split() == ["First.", "Second."]


def test_an_unanswered_request_is_withdrawn_also_after_a_resume(converse, scripted):
    model = scripted(say())
    first = converse()
    on(first, "prompt", lambda: (first.steer("And push."), first.interrupt()))
    assert first.run("Delete the tests.").status == "interrupted"
    first.close()
    converse(resume="last").run("List the files.")

    sent = "\n".join(messages(model, role="user"))
    assert sent.count("withdrawn") == 2 and sent.endswith("List the files.")
    assert sent.index("Delete the tests.") < sent.index("withdrawn")


@pytest.mark.parametrize("has_prompt_hook", [False, True])
def test_a_request_stopped_in_a_start_up_hook_is_saved(project, scripted, has_prompt_hook):
    prompt_hook = {"UserPromptSubmit": "true"} if has_prompt_hook else {}
    write(project, hooks_file(SessionStart="touch began; sleep 60", **prompt_hook))
    model = scripted(say())

    async def main():
        async with Conversation(project, trust=True) as conversation:
            turn = asyncio.create_task(conversation.send("Early."))
            while not (project / "began").exists():
                await asyncio.sleep(0.01)
            conversation.interrupt()
            await turn
            await conversation.send("Later.")
            return conversation.events

    assert [event.text for event in of_type(asyncio.run(main()), "prompt")] == ["Early.", "Later."]
    sent = "\n".join(messages(model, role="user"))
    assert ("Early." in sent) == ("withdrawn" in sent) == (not has_prompt_hook)


def test_a_stopped_commands_output_reaches_the_user_and_the_model(converse, scripted):
    model = scripted(shell("echo so far; sleep 60"), say())
    conversation = converse()
    on(conversation, "progress", conversation.interrupt)
    conversation.run("Go.")
    conversation.run("What happened?")

    [result] = of_type(conversation.events, "tool_result")
    assert result.outcome == "interrupted" and result.text.startswith("so far\n")
    assert messages(model, role="tool") == [result.text]


def test_posting_pausing_and_proceeding_are_separate(project, scripted):
    model = scripted(shell("touch made"), say())

    async def main():
        async with Conversation(project) as conversation:
            with pytest.raises(HandrailError, match="nothing to go on with"):
                await conversation.proceed()
            await conversation.post("Go.")
            assert not model.requests
            on(conversation, "reply", conversation.pause)
            assert (await conversation.proceed()).status == "paused"
            assert (project / "made").exists() and len(model.requests) == 1
            assert (await conversation.proceed()).status == "finished"

    asyncio.run(main())
    assert messages(model, role="user") == ["Go."]


def test_a_request_behind_a_stopped_message_is_saved(project, converse, scripted):
    write(project, hooks_file(SessionStart="true", UserPromptSubmit="sleep 30"))
    scripted()
    conversation = converse()
    conversation.steer("First.")
    on(conversation, "hook", conversation.interrupt)

    assert conversation.run("Second.").status == "interrupted"
    assert [event.text for event in of_type(conversation.events, "prompt")] == ["First.", "Second."]
