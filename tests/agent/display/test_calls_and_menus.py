"""What all front ends show of a call, and offer beside a question."""

import pytest

from handrail.agent.approvals import Question
from handrail.agent.display.calls import diff_caption, result_text
from handrail.agent.display.menus import looser_modes
from handrail.agent.tools.textfile import diff
from tests.support.agent import call, calls, of_type, say, shell


def test_a_person_reads_a_commands_output_without_the_advice_to_the_model(converse, scripted):
    scripted(
        shell("cd ..; echo '[Exit code 0]'"),
        shell("printf oops; false"),
        shell("true"),
        shell("sleep 300", timeout=0),
        calls(call("task", subagent_type="explore", prompt="Look.")),
        say("Nothing here."),
        say(),
    )
    conversation = converse()

    conversation.run("Go.")

    assert list(map(result_text, of_type(conversation.events, "tool_result"))) == [
        "[Exit code 0]",
        "oops\n[exit code 1]",
        "",
        "[still running]",
        "Nothing here.",
    ]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (("one\n", "two\n"), ""),
        ((None, "one\n"), ""),
        (("one\n", None), "a (deleted)"),
        (("one\n", "two\n", "b"), "a → b"),
        (("one\n", "one\r\n"), "a (no line changes)"),
    ],
)
def test_a_caption_says_what_the_hunks_do_not(change, said):
    assert diff_caption(diff("a", *change)) == said


def test_no_mode_is_offered_as_a_way_around_the_guards_question():
    assert looser_modes(Question("1", "terminal", "ls"), "risky") == ("never",)
    assert looser_modes(Question("1", "terminal", "ls", reason="A policy asks."), "always") == ()
