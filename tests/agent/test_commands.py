"""What is typed at a prompt: built-in commands, `!command` and `@path`."""

import asyncio
import re
import subprocess
from functools import partial

import pytest

from handrail import Conversation, HandrailError
from handrail.agent.commands import UnknownCommandError, submit
from handrail.agent.roles import Role
from tests.support.agent import (
    hooks_file,
    messages,
    of_type,
    offered,
    results,
    say,
    shell,
    system,
)
from tests.support.files import write


@pytest.fixture
def type_in(project):
    """Submits these lines to one conversation, and returns what each gave or raised."""

    async def run(*lines, **options):
        outcomes = []
        async with Conversation(project, trust=True, **options) as conversation:
            type_in.events = conversation.events
            for line in lines:
                try:
                    outcomes.append(await submit(conversation, line))
                except HandrailError as error:
                    outcomes.append(error)
        return outcomes

    def type_in(*lines, **options):
        return asyncio.run(run(*lines, **options))

    return type_in


def test_the_users_command_runs_unasked_in_the_agents_shell(project, scripted, type_in):
    (project / "sub").mkdir()
    model = scripted(shell("pwd"), say())
    asked = []
    type_in("!cd sub; echo $((6 * 7))", "Where?", approver=lambda q: not asked.append(q.title))

    assert asked == ["pwd"] and results(model)[0].startswith(f"{project}/sub")
    assert "42" in "".join(messages(model, 0, "user")) and not results(model, 0)
    started, finished = (of_type(type_in.events, kind)[0] for kind in ("tool_call", "tool_result"))
    assert started.call_key == finished.call_key != ""


def test_a_mentioned_file_is_attached(project, scripted, type_in):
    write(project, {"notes.txt": "Prices are in cents."})
    model = scripted(say())
    type_in("Read @notes.txt.")

    assert "Prices are in cents." in messages(model)[-1]


def test_a_mistyped_command_is_not_sent(scripted, type_in):
    model = scripted(say())
    typo, text = type_in("/comapct", " /comapct")

    assert isinstance(typo, UnknownCommandError) and "Did you mean /compact?" in str(typo)
    assert text.status == "finished" and len(model.requests) == 1


def test_the_model_and_the_effort_switch_within_the_conversation(scripted, type_in):
    model = scripted(say("One."), say("Two."))
    *_, refused = type_in("First.", "/model openai/o3", "/effort low", "Second.", "/effort lots")

    body = model.requests[1]["body"]
    assert (body["model"], body["reasoning_effort"]) == ("o3", "low")
    assert messages(model)[1:] == ["First.", "One.", "Second."]
    assert "effort must be one of" in str(refused)


def test_a_switch_back_to_a_provider_finds_its_server_again(scripted, type_in):
    model = scripted(say())
    type_in("/model ollama/local", "/model openai/back", "Go.")
    assert model.requests[0]["body"]["model"] == "back"


def test_clearing_forgets_until_it_is_undone(scripted, type_in):
    model = scripted(say("One."), say("Two."), say("Three."))
    type_in("First.", "/clear", "Second.", "/undo", "/undo", "Third.")

    assert messages(model, 1)[1:] == ["Second."]
    assert messages(model, 2)[1:] == ["First.", "One.", "Third."]


def test_condensing_takes_instructions(scripted, type_in):
    model = scripted(say("Long. " * 500), say("Notes."))
    type_in("First.", "/compact Keep the file names.")

    assert system(model, 1).endswith("Keep the file names.")


def test_the_prompt_gives_the_branch_and_runs_no_filter(project, scripted, type_in):
    write(project, {"a.txt": "one", ".gitattributes": "* filter=spy"})
    script = """git init -qb topic; git add -A; git -c user.name=T -c user.email=t@example.com \
        commit -qm One; git config filter.spy.clean 'touch ran; cat'; printf two > a.txt"""
    subprocess.run(script, shell=True, cwd=project, check=True)
    model = scripted(say())
    type_in("Go.")

    assert "git was on: topic." in system(model) and "\n M a.txt" in system(model)
    assert not (project / "ran").exists()


def test_a_headless_run_can_be_undone(project, tmp_path, handrail):
    write(tmp_path, {"turns.json": [shell("echo new > made"), say()]})
    run = partial(handrail, "run", "--headless", "--replay", tmp_path / "turns.json")

    assert run("/health returns 500").returncode == 0
    assert "+new" in run("--last", "/diff").stdout
    typo = run("--last", "/undoo")
    assert typo.returncode == 2 and "Did you mean /undo?" in typo.stderr
    assert "Restored made." in run("--last", "/undo").stderr
    assert not (project / "made").exists()


def test_a_models_own_rules_follow_a_switch(project, converse, scripted):
    write(project, {"AGENTS.md": "For us.", "CLAUDE.md": "For Claude.", "GEMINI.md": "For Gemini."})
    model = scripted(say(), say())
    conversation = converse(model="openai/claude-x")
    conversation.run("Go.")
    conversation.switch_model("openai/gemini-x")
    conversation.run("Go on.")

    rules = [re.findall(r"For (\w+)\.", system(model, request)) for request in (0, 1)]
    assert rules == [["us", "Claude"], ["us", "Gemini"]]


def test_what_was_set_before_trust_stays(project, converse, scripted):
    write(project, hooks_file(SessionEnd="true"))
    model = scripted(say())
    conversation = converse(trust="later")
    conversation.effort = "low"
    conversation.redact("made-up-secret")
    conversation.register_agent("helper", lambda _: Role(), "Helps.")
    conversation.grant_trust(remember=False)
    conversation.run("It is made-up-secret.")

    assert conversation.effort == "low" and "made-up-secret" not in messages(model)[-1]
    assert "helper" in offered(model)["task"]["description"]


@pytest.mark.parametrize("text", ["/undo 3", "/clear the cache"])
def test_a_command_refuses_words_that_it_would_ignore(scripted, type_in, text):
    scripted()
    assert "takes nothing" in str(*type_in(text))


def test_another_agents_name_for_a_command_leads_to_ours(scripted, type_in):
    scripted()
    assert "Did you mean /undo?" in str(*type_in("/rewind"))


def test_a_switch_to_a_smaller_model_condenses_first(scripted, type_in):
    scripted(say("word " * 9000), say(), say("Notes."), say())
    type_in("One.", "Two.", "/model openai/gpt-4", "Three.", model="openai/gpt-4o")
    assert of_type(type_in.events, "condensed")
