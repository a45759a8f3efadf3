"""Remembered approvals, questions that outlive a restart, and the modes of the sandbox."""

import asyncio

import pytest

from handrail import Answer, Conversation
from handrail.agent.commands import submit
from handrail.agent.permissions import Permissions, needed_for_command
from tests.support.agent import call, calls, hooks_file, of_type, say, shell
from tests.support.files import write


def run(command):
    return call("terminal", command=command)


def create(path):
    return call("file_editor", command="create", path=path, file_text="x")


def always(asked):
    return lambda question: asked.append(question) or Answer(True, remember=True)


@pytest.mark.parametrize(
    ("command", "offers"),
    [
        ("git commit -m 'a; b'", "`git commit …`"),
        ("cd src && pytest -q 2>&1 | tail -5", "`cd …` `pytest …` `tail …`"),
        ("uv run pytest -x", "`uv run pytest …`"),
        ("npm run build -- --watch", "`npm run build …`"),
        ("python -m pip install x", "`python -m pip install …`"),
        ("python tools/gen.py 3", "`python tools/gen.py …`"),
        ("python -c 'print(1)'", "`python -c 'print(1)'`"),
        ("uv run python", "`uv run python`"),
        ("git -C sub status", "`git -C sub status`"),
        ("sudo make install", "`sudo make install`"),
        ("gh pr view 3", "`gh pr view …`"),
        ("git stash list", "`git stash list …`"),
        ("rm build", "`rm build`"),
        ("ls > listing", ""),
    ],
)
def test_what_is_offered(project, command, offers):
    missing = Permissions(project).missing(needed_for_command(command))
    assert " ".join(map(str, missing)) == offers


@pytest.mark.parametrize(
    "command",
    [
        *("git push", "git statusx", "git status; touch x", "git status && touch x"),
        *("git status | sh", "git status\ntouch x", "git status & touch x", "git status > x"),
        *("git status $(touch x)", "git status `touch x`", 'git status "$(touch x)"'),
        *("git status <(touch x)", "PATH=. git status", "git status ${x@P}", "./git status"),
        *("git status \\\n; touch x", "git status # \ntouch x", "git status 2>&1 >x", "git $X"),
        *("git status 2>/dev/null x; touch x", "git() { touch x; }; git status", "git status '"),
    ],
)
def test_a_prefix_covers_nothing_else(project, command):
    permissions = Permissions(project)
    permissions.grant(permissions.missing(needed_for_command("git status")))
    assert not permissions.missing(needed_for_command("git 'status' -s $X >/dev/null; git status"))

    needs = needed_for_command(command)
    assert not needs or permissions.missing(needs)


def test_a_yes_is_remembered_for_the_project_until_it_is_revoked(project, use, converse, tmp_path):
    asked = []
    use(run("touch a"), create("b"), approver=always(asked))
    use(run("touch c"), create("d"), run("touch e && ls"), approver=always(asked))
    assert [str(q.offers[0]) for q in asked] == ["`touch …`", "edits in this project", "`ls …`"]
    assert not Permissions(tmp_path).all() and not list(project.glob(".*"))

    conversation = converse(replay=tmp_path / "turns.json")
    assert "1. `touch …`" in asyncio.run(submit(conversation, "/permissions")).text
    asyncio.run(submit(conversation, "/permissions revoke 1"))
    use(run("touch f"), run("ls"), approver=always(asked))
    use(run("ls"), approver=always(asked), use_permissions=False)
    assert [q.title for q in asked[3:]] == ["touch f", "ls"]


def test_nothing_remembered_overrides_the_guard_or_a_hook(project, use):
    rules = [{"id": "look", "command": "touch asked", "action": "ask"}]
    write(project, {".handrail/policy.yaml": {"version": 1, "rules": rules}})
    write(project, hooks_file(PreToolUse="! grep -q denied || exit 2"))
    asked = []
    made = map(run, ["touch a", "touch asked", "touch asked", "touch denied"])

    assert [r.outcome for r in use(*made, approver=always(asked))] == ["ok", "ok", "ok", "denied"]
    assert [bool(q.offers) for q in asked] == [True, False, False]


def test_plan_mode_changes_nothing_and_asks_nothing(project, use):
    asked = []
    made = run("echo looked"), create("a"), run("touch b")
    looked, edit, _ = use(*made, approvals="plan", approver=always(asked))

    assert looked.text.startswith("looked") and edit.outcome == "denied" and "Plan" in edit.text
    assert not asked and not list(project.iterdir())


def test_auto_mode_asks_only_about_what_leaves_the_sandbox(use, home):
    def lookup() -> str:
        """Runs in the program itself."""
        return "found"

    asked = []
    made = run("touch a"), create("b"), create(str(home / "c")), call("lookup")
    use(*made, approvals="auto", approver=always(asked), tools=[lookup])
    assert [q.tool for q in asked] == ["file_editor", "lookup"] and str(home) in asked[0].title

    use(run("true"), approvals="auto", sandbox="off", approver=always(asked))
    assert asked[-1].title == "true"


@pytest.mark.parametrize("by_sub_agent", [False, True])
def test_an_open_question_is_asked_again_after_a_restart(project, scripted, by_sub_agent):
    own = [calls(run("echo 1 >> runs"), run("echo 2 >> runs"), run("echo 3 >> runs")), say()]
    model = scripted(
        *([calls(call("task", prompt="Do it.")), *own, say()] if by_sub_agent else own)
    )

    async def main():
        waiting = asyncio.Event()

        async def leave_at_the_second(question):
            if "2" in question.title:
                waiting.set()
                await asyncio.Future()
            return True

        async with Conversation(project, approver=leave_at_the_second) as first:
            turn = asyncio.create_task(first.send("Go."))
            await waiting.wait()
        assert (await turn).status == "paused"

        async with Conversation(project, resume="last", approver=always(asked)) as second:
            assert second.has_open_question
            assert (await second.proceed()).status == "finished"
            assert not second.has_open_question
            return second.events

    asked = []
    events = asyncio.run(main())

    assert [question.title for question in asked] == ["echo 2 >> runs", "echo 3 >> runs"]
    assert (project / "runs").read_text().split() == ["1", "2", "3"]
    assert (
        len(of_type(events, "tool_call")) == len(of_type(events, "tool_result")) == 3 + by_sub_agent
    )
    assert len(model.requests) == 2 + 2 * by_sub_agent


def test_an_interrupt_closes_the_question(converse, scripted):
    scripted(shell("true"))

    async def stop(question):
        conversation.interrupt()
        await asyncio.Future()

    conversation = converse(approver=stop)
    assert conversation.run("Go.").status == "interrupted" and not conversation.has_open_question
