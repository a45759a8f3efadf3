import signal
import subprocess

import pytest

from handrail import HandrailError
from handrail.agent.store import read_events, saved_conversations
from tests.support.agent import (
    alive,
    call,
    calls,
    eventually,
    hooks_file,
    json_lines,
    messages,
    of_type,
    results,
    say,
    sleeper,
)
from tests.support.files import write

HANGS = "echo once >> ran; (trap '' HUP; exec sleep 600) & wait"


@pytest.fixture
def hanging(project):
    """The installed command, in the middle of a call."""
    turn = calls(call("terminal", command=HANGS), call("terminal", command="touch next"))
    write(project, {"turns.json": [turn], **hooks_file(session_end="touch ended")})
    command = ["handrail", "run", "--json", "--trust", "--replay", "turns.json", "-t", "First."]
    with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE, text=True) as process:
        process.sleeper = sleeper(project)
        yield process
        process.kill()


def test_after_kill_9_no_process_is_left_and_no_call_runs_again(
    hanging, converse, scripted, project
):
    hanging.kill()
    hanging.wait()
    eventually(lambda: not alive(hanging.sleeper))
    model = scripted(say())
    assert converse(resume="last").run("Second.").status == "finished"

    sent = model.requests[0]["body"]["messages"]
    assert [m["role"] for m in sent] == ["system", "user", "assistant", "tool", "tool", "user"]
    assert [m["tool_call_id"] for m in sent[3:5]] == [c["id"] for c in sent[2]["tool_calls"]]
    assert "was interrupted and" in results(model)[0] and "never started" in results(model)[1]
    assert (project / "ran").read_text() == "once\n" and not (project / "next").exists()


def test_a_signal_ends_the_run_in_good_order(hanging, converse, project):
    with pytest.raises(HandrailError, match="open in another process"):
        converse(replay=project / "turns.json", resume="last")
    hanging.send_signal(signal.SIGTERM)
    assert json_lines(hanging.communicate()[0])[-1]["status"] == "interrupted"
    assert hanging.returncode == 1
    assert (project / "ended").exists() and not alive(hanging.sleeper)


def test_history_usage_skills_and_the_plan_come_back_past_a_torn_line(
    converse, scripted, project, home
):
    write(project, {".agents/skills/db.md": "---\ntriggers: [database]\n---\nCare.\nMIGRATE"})
    plan = call("task_tracker", command="plan", task_list=[{"title": "Índice"}, {"title": "Test"}])
    model = scripted(calls(plan), say("One."), calls(call("task_tracker")), say("Two."))
    with converse() as first:
        first.run("The database.")
    converse().close()  # opened and left, so not the last
    [path] = home.rglob("events.jsonl")
    assert path.stat().st_mode & 0o777 == 0o600
    path.write_bytes(path.read_bytes() + b'{"type": "pro')

    with converse(resume=first.id[:6]) as second:
        assert second.run("The database again.").usage.requests == 4
    assert messages(model, role="user")[1] == "The database again."
    assert results(model)[-1] == "[ ] Índice\n[ ] Test"
    assert read_events(first.id) == list(second.events)
    assert [saved.title for saved in saved_conversations(project)] == ["The database."]


def test_what_cannot_be_resumed_is_named_and_left_alone(converse, scripted, home, tmp_path):
    scripted(say())
    with converse() as first:
        first.run("Hi.")
    with pytest.raises(HandrailError, match="belongs to"):
        type(first)(tmp_path, resume=first.id)
    [path] = home.rglob("events.jsonl")
    good = path.read_text()
    for old, new, cause in [
        ('"version": 2', '"version": 3', "newer"),
        ('"reply"', "?", ":4 is damaged"),
    ]:
        path.write_text(good.replace(old, new))
        with pytest.raises(HandrailError, match=cause):
            converse(resume=first.id)
        assert path.read_text() == good.replace(old, new)


def test_when_saving_fails_the_user_is_told_and_it_catches_up(converse, scripted, home):
    write(home, {".handrail/conversations": "in the way"})
    scripted(say(), say())
    seen = []
    conversation = converse(on_event=seen.append)
    assert conversation.run("One.").status == "finished"
    assert ["not being saved" in notice.text for notice in of_type(seen, "notice")] == [True]
    (home / ".handrail/conversations").unlink()
    conversation.run("Two.")
    assert [e.text for e in of_type(read_events(conversation.id), "prompt")] == ["One.", "Two."]
