"""`diff` and `undo`, in a tree that has the user's own work."""

import asyncio
import time

import pytest

from handrail import Conversation, HandrailError
from handrail.agent.store import events_path
from tests.support.agent import (
    call,
    calls,
    hooks_file,
    messages,
    say,
    shell,
)
from tests.support.files import write


def test_turns_are_undone_one_by_one_also_after_a_resume(project, converse, scripted):
    write(project, {"a.txt": "one\n", "mine.txt": "uncommitted\n"})
    create = calls(call("file_editor", command="create", path="b.txt", file_text="new\n"))
    model = scripted(shell("echo two >> a.txt"), say(), create, say(), say())
    first = converse()
    first.run("Append.")
    write(project, {"mine.txt": "between the turns\n"})
    first.run("Create.")
    assert [diff.path for diff in first.diff()] == ["a.txt", "b.txt"]
    assert first.undo().restored == ("b.txt",)
    first.close()

    second = converse(resume="last")
    assert [diff.path for diff in second.diff()] == ["a.txt"]
    assert second.undo().prompt == "Append."
    with pytest.raises(HandrailError, match="no turn to undo"):
        second.undo()
    second.run("Anew.")

    files = {path.name: path.read_text() for path in project.iterdir()}
    assert files == {"a.txt": "one\n", "mine.txt": "between the turns\n"}
    assert messages(model)[1:] == ["Anew."]


def test_a_later_edit_is_kept(project, converse, scripted):
    scripted(shell("echo agent > a.txt"), say())
    conversation = converse()
    conversation.run("Write.")
    write(project, {"a.txt": "mine\n"})

    assert conversation.undo().kept == ("a.txt",)
    assert (project / "a.txt").read_text() == "mine\n"


def test_an_edit_made_while_a_question_waits_is_the_users(project, converse, scripted, home):
    scripted(shell("touch first"), shell("touch second"), say())

    async def approver(question):
        if question.title == "touch second":
            deadline = time.monotonic() + 30
            while not list(home.rglob("checkpoints.jsonl")) and time.monotonic() < deadline:
                await asyncio.sleep(0.02)
            write(project, {"mine.txt": "typed meanwhile"})
        return True

    conversation = converse(approver=approver)
    conversation.run("Go.")

    assert conversation.undo().restored == ("first", "second")
    assert [path.name for path in project.iterdir()] == ["mine.txt"]


def test_a_turn_without_a_checkpoint_is_not_undone(project, converse, scripted, home):
    scripted(shell("touch made"), say())
    conversation = converse()
    conversation.run("Go.")
    next(home.rglob("checkpoints.jsonl")).unlink()

    with pytest.raises(HandrailError, match="no checkpoint"):
        conversation.undo()


def test_the_task_list_follows_undo_and_clear(converse, scripted):
    view = [calls(call("task_tracker", command="view")), say()]
    first, second = (call("task_tracker", command="plan", task_list=[{"title": t}]) for t in "ab")
    scripted(calls(first), say(), calls(second), say(), *view, *view)
    conversation = converse()
    for then in (None, conversation.undo, conversation.clear, None):
        conversation.run("Go.")
        if then:
            then()
    shown = [event.text for event in conversation.events if event.type == "tool_result"]
    assert shown == ["[ ] a", "[ ] b", "[ ] a", "The list is empty."]


def test_what_follows_an_undo_is_not_undone_with_it(project, converse, scripted):
    write(project, hooks_file(SessionStart="""echo '{"additionalContext": "Hello."}'"""))
    model = scripted(
        *(shell("touch a"), say(), say("Two."), say("Three.")),
        *(say("The notes."), shell("touch b"), say(), say()),
    )
    first = converse()
    first.run("One.")
    first.undo()
    assert not first.diff()
    first.run("Second " * 50)
    first.run("Third.")
    first.undo()

    first.close()

    async def go_on():
        async with Conversation(project, trust=True, resume="last") as resumed:
            assert await resumed.condense()
            await resumed.proceed()

    asyncio.run(go_on())

    second = converse(resume="last")
    assert [diff.path for diff in second.diff()] == ["b"]
    second.run("Fourth.")
    assert "The notes." in messages(model)[1]
    second.undo()
    assert second.undo().restored == ("b",) and not second.diff()


def test_an_undo_says_when_a_kill_cut_the_turn_off(converse, scripted):
    scripted(shell("touch a"), say())
    first = converse()
    first.run("Go.")
    first.close()
    saved = events_path(first.id)
    saved.with_name("checkpoints.jsonl").unlink()
    text = saved.read_text()
    saved.write_text(text[: text.index("tool_result")])

    assert "no checkpoint" in converse(resume="last").undo().notes[0]
