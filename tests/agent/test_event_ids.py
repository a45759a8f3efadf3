import json
from collections import Counter
from pathlib import Path

import pytest

from handrail.agent.events import CallEvent, to_json
from handrail.agent.store import read_events
from tests.support.agent import call, calls, json_lines, messages, of_type, say
from tests.support.files import write

# Written by Handrail 0.1.0 in /tmp/project. Every call has the id `call_1`. The second turn has two
# parallel sub-agents, and the process was killed in the third, with two calls unanswered.
VERSION_1 = Path(__file__).parents[1] / "cases/version-1/conversation.jsonl"


def same_id(tool, **arguments):
    return {**call(tool, **arguments), "id": "call_1"}


def assert_identified(events):
    """Ids count up, and each call has one key, which its events and its sub-agents' have too."""
    assert [event.id for event in events] == list(range(1, len(events) + 1))
    made = [(r.conversation, each) for r in of_type(events, "reply") for each in r.calls]
    by_key = {each.key: (agent, each.tool) for agent, each in made}
    assert len(by_key) == len(made)
    assert Counter(event.call_key for event in of_type(events, "tool_result")) == Counter([*by_key])
    for event in events:
        if isinstance(event, CallEvent):
            agent, tool = by_key[event.call_key]
            assert (event.conversation, getattr(event, "tool", tool)) == (agent, tool)
        if event.agent:
            assert by_key[event.parent_call_key][1] in ("task", "delegate")


@pytest.fixture
def version_1(home, project):
    text = VERSION_1.read_text().replace("/tmp/project", str(project))
    path = home / ".handrail/conversations" / json_lines(text)[1]["conversation"] / "events.jsonl"
    write(path.parent, {path.name: text})
    return path


def test_calls_that_share_a_providers_id_get_keys_of_their_own(converse, project):
    look = calls(same_id("think", thought="Hm."))
    turns = [calls(same_id("think", thought="A."), same_id("terminal", command="true"))]
    turns += [calls(same_id("task", prompt="Look.")), look, say(), say(), look, say()]
    write(project, {"turns.json": turns})
    asked = []
    options = {"approvals": "always", "approver": lambda question: not asked.append(question)}
    conversation = converse(replay=project / "turns.json", **options)
    conversation.run("One.")
    conversation.run("Two.")
    events = conversation.events
    assert_identified(events)
    assert [q.call_key for q in asked] == [of_type(events, "tool_call")[1].call_key]
    assert [e.turn for e in events if e.type in ("started", "prompt")] == [0, 1, 1, 1, 2]
    assert read_events(conversation.id) == list(events)


def test_a_version_1_file_is_read_whole_and_left_as_it_is(version_1):
    before = version_1.read_text()
    events = read_events(version_1.parent.name)
    for old, event in zip(json_lines(before)[1:], events, strict=True):
        new = json.loads(to_json(event))
        for part in new.get("parts", ()):
            part.pop("key", None)
        assert {name: new[name] for name in old} == old
    assert [e.turn for e in of_type(events, "result") if not e.agent] == [1, 2]
    assert version_1.read_text() == before


def test_a_version_1_conversation_resumes(version_1, converse, scripted, project):
    read = read_events(version_1.parent.name)
    again = call("delegate", command="delegate", tasks={"b": "And now?"})
    model = scripted(calls(again), say("Still fine."), say())
    with converse(resume="last") as conversation:
        assert conversation.run("Go on.").turn == 4
    remembered = "\n".join(messages(model, 0))
    for text in ("which is in price.txt", "in cents", "Both are fine.", "result is lost"):
        assert text in remembered
    assert messages(model, 1, "user") == ["Look at B.", "And now?"]
    assert not (project / "never").exists()
    assert_identified(conversation.events)
    assert list(conversation.events[: len(read)]) == read
    assert read_events(conversation.id) == list(conversation.events)
    assert json_lines(version_1.read_text())[0]["version"] == 2
