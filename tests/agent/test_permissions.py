"""Remembered approvals, questions that outlive a restart, and the modes of the sandbox."""

import asyncio

import pytest

from handrail import Answer, Conversation
from handrail.agent.commands import submit
from handrail.agent.permissions import Permissions
from tests.support.agent import (
    call,
    calls,
    hooks_file,
    messages,
    of_type,
    say,
    shell,
)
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
    permissions = Permissions(project)
    missing = permissions.missing(permissions.needed_for(command, project))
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
    permissions.grant(permissions.missing(permissions.needed_for("git status", project)))
    covered = permissions.needed_for("git 'status' -s $X >/dev/null; git status", project)
    assert covered and not permissions.missing(covered)

    needs = permissions.needed_for(command, project)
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


@pytest.mark.parametrize(
    ("allowed", "command"),
    [
        ("rm '*'", "rm *"),
        ("rm '$X'", "rm $X"),
        ("rm -r $X", "rm -r $X"),
        ("cd build && rm -r *", "rm -r *"),
        ("cd build; rm -r out", "cd src; rm -r out"),
        ("cd src && git clean -fd", "cd ../other && git clean -fd"),
        ("cd src && git clean -fd", "cd && git clean -fd"),
        ("cd src && git clean -fd", "cd $X && git clean -fd"),
        ("/bin/rm build", "/bin/rm build src"),
        ("/usr/bin/env python x.py", "/usr/bin/env python -c 1"),
        ("git rebase main", "git rebase main -x 'touch x'"),
        ("git rebase main", "git rebase --exe='touch x' main"),
        ("git fetch", "git fetch '--upload-pack=touch x' ."),
        ("git grep a", "git grep -nOtouch a"),
        ("git clone a", "git clone -c core.sshCommand=touch a"),
        ("git diff", "git diff --output=x"),
        ("git push", "git push --force"),
        ("git bisect start", "git bisect run touch x"),
        ("git submodule foreach ls", "git submodule foreach touch x"),
        ("docker exec db ls", "docker exec db touch x"),
        ("go test ./...", "go test -exec touch ./..."),
        ("uv run rg word", "uv run rg word --pre touch"),
        ("make test", "make test SHELL=touch"),
        ("watch ls", "watch ls '; touch x'"),
    ],
)
def test_a_yes_covers_no_more_than_it_showed(project, allowed, command):
    permissions = Permissions(project)
    permissions.grant(permissions.missing(permissions.needed_for(allowed, project)))

    needs = permissions.needed_for(command, project)
    assert not needs or permissions.missing(needs)


def test_nothing_is_remembered_for_a_shell_in_another_folder(use, home):
    asked = []
    use(run("ls"), run(f"cd {home}"), run("ls"), approver=always(asked), sandbox="off")
    assert [bool(question.offers) for question in asked] == [True, False, False]


def test_a_model_cannot_pass_its_call_off_as_the_users(use):
    (result,) = use({**run("true"), "id": "user"}, approver=lambda _: False)
    assert result.outcome == "rejected"


def test_in_plan_mode_neither_a_skill_nor_setup_writes(project, use):
    skill = "---\nname: look\ndescription: Looks.\n---\nSaw !`touch inline; echo $((6 * 7))`"
    write(project, {".agents/skills/look/SKILL.md": skill, ".openhands/setup.sh": "touch set-up"})
    (result,) = use(call("invoke_skill", name="look"), approvals="plan", setup=True)

    assert "Saw 42" in result.text and not list(project.glob("[a-z]*"))


def test_a_new_message_closes_an_open_question_and_none_is_lost(project, scripted):
    model = scripted(shell("touch never"), say())

    async def main():
        waiting = asyncio.Event()

        async def leave(question):
            first.steer("Typed meanwhile.")
            waiting.set()
            await asyncio.Future()

        async with Conversation(project, approver=leave) as first:
            turn = asyncio.create_task(first.send("Go."))
            await waiting.wait()
        await turn
        async with Conversation(project, resume="last") as second:
            await second.send("Do something else.")

    asyncio.run(main())
    assert not (project / "never").exists()
    assert messages(model)[-1] == "Typed meanwhile.\n\nDo something else."


def test_without_a_sandbox_remembered_edits_leave_out_settings(use):
    asked = []
    use(create("a"), create("b"), create(".mcp.json"), approver=always(asked), sandbox="off")
    assert [bool(question.offers) for question in asked] == [True, False]
