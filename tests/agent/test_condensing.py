import asyncio

from hypothesis import given
from hypothesis import strategies as st

from handrail.agent.condensing import condense
from handrail.agent.events import Call, Prompted, Replied, ToolFinished, Usage
from handrail.agent.history import History
from tests.support.agent import hooks_file, messages, of_type, results, say, shell, system
from tests.support.files import write

TOO_LONG = {"status": 400, "error": "This model's maximum context length is 4096 tokens."}


def test_a_long_history_is_summarised_and_rules_skills_and_the_task_stay(
    converse, scripted, project
):
    files = {
        "AGENTS.md": "RULE",
        ".agents/skills/db.md": "---\ntriggers: [database]\n---\nA.\nSKILL",
    }
    write(project, files | hooks_file(session_start="""echo '{"additionalContext": "BRIEF"}'"""))
    full = {**shell("echo recent"), "usage": {"prompt_tokens": 9000}}
    model = scripted(shell("echo early; seq 3000"), full, say("SUMMARY"), say(), say())
    with converse(condense_at=8000) as conversation:
        assert conversation.run("Mend the database.").usage.requests == 4

    assert "early" in messages(model, 2)[1] and "tools" not in model.requests[2]["body"]
    [notes] = messages(model, 3, "user")
    assert all(text in notes for text in ("SUMMARY", "SKILL", "BRIEF", "Mend the database."))
    assert "RULE" in system(model, 3) and results(model, 3) == ["recent\n[Exit code 0]"]
    converse(resume="last").run("More.")
    assert messages(model, 4)[:4] == messages(model, 3)


def test_a_context_window_error_condenses_and_tries_again(converse, scripted):
    model = scripted(shell("seq 3000"), TOO_LONG, TOO_LONG, say("SUMMARY"), say())
    conversation = converse()
    assert conversation.run("Go.").status == "finished"
    assert len(of_type(conversation.events, "condensed")) == 1
    assert model.requests[3]["bytes"] < model.requests[2]["bytes"]


def test_a_prompt_that_can_never_fit_is_an_error_and_does_not_spoil_the_next(converse, scripted):
    model = scripted(TOO_LONG, TOO_LONG, say("SUMMARY"), say())
    conversation = converse()
    result = conversation.run("Huge. " * 5000)
    assert result.status == "error" and "maximum context length" in result.message
    assert conversation.run("Small.").status == "finished"
    assert len("".join(messages(model, role="user"))) < 1000


STEPS = st.lists(st.lists(st.integers(0, 4000), max_size=3), min_size=1, max_size=10)


@given(STEPS)
def test_no_call_is_parted_from_its_result(steps):
    history = History([Prompted("Go.")])
    for step, sizes in enumerate(steps):
        made = tuple(Call(f"{step}.{n}", "terminal", "{}") for n in range(len(sizes)))
        history.add(Replied(made, "m", Usage()) if made else Prompted("More."))
        for each, size in zip(made, sizes, strict=True):
            history.add(ToolFinished(each.id, "terminal", "ok", "x" * size))

    async def ask(instructions, transcript):
        return "Notes."

    if condensed := asyncio.run(condense(history, ask)):
        history.add(condensed)
    made = [c.id for m in history.messages if isinstance(m, Replied) for c in m.calls]
    assert made == [m.call_id for m in history.messages if isinstance(m, ToolFinished)]
