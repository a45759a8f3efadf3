import asyncio
import json

import pytest

from handrail import Conversation
from tests.support.agent import (
    alive,
    call,
    calls,
    hooks_file,
    messages,
    of_type,
    pid_in,
    results,
    say,
    shell,
    sleeper,
)
from tests.support.files import write

KEY = "not-a-real-key-0123456789"


def test_mistakes_go_back_to_the_model_and_reach_no_hook(converse, scripted, project):
    write(project, hooks_file(pre_tool_use="echo $OPENHANDS_TOOL_NAME >> seen"))
    model = scripted(
        calls(
            call("teleport"),
            {"name": "terminal", "arguments": '{"command": "ls'},
            {"name": "terminal", "arguments": "[]"},
            call("terminal", cmd="ls"),
            call("execute_bash", command="echo hi", summary="x", security_risk="LOW", reset=None),
        ),
        say(),
    )
    assert converse().run("Go.").status == "finished"
    causes = [
        "no tool named teleport",
        "not valid JSON",
        "JSON object",
        "command: Field required",
        "hi",
    ]
    assert all(cause in text for cause, text in zip(causes, results(model), strict=True))
    assert (project / "seen").read_text() == "terminal\n"
    history = model.requests[-1]["body"]["messages"][2]["tool_calls"]
    assert all(isinstance(json.loads(each["function"]["arguments"]), dict) for each in history)


def test_an_empty_reply_is_nudged_but_not_for_ever(converse, scripted):
    model = scripted({}, say(), {}, {}, {})
    conversation = converse()
    assert conversation.run("One.").status == "finished"
    assert "empty" in messages(model)[-1] and messages(model, role="assistant") == []
    assert conversation.run("Two.").status == "stuck"


def test_going_back_and_forth_is_stuck_but_progress_and_waiting_are_not(converse, scripted):
    counting = [shell("echo $((++n))")] * 5
    waiting = [shell("sleep 600", timeout=0), *[shell("", timeout=0)] * 5, shell("", reset=True)]
    scripted(*counting, *waiting, *[shell("echo a"), shell("echo b")] * 4)
    result = converse().run("Go.")
    assert (result.status, result.steps) == ("stuck", 5 + 7 + 6)


def test_a_cost_limit_stops_the_run_and_an_unknown_price_is_never_zero(converse, scripted):
    dear = {"usage": {"prompt_tokens": 40_000, "completion_tokens": 0}}  # ten cents
    scripted(*({**shell(f"echo {n}"), **dear} for n in range(9)))
    result = converse(max_cost=0.25).run("Go.")
    assert (result.status, result.steps) == ("cost_limit", 3)
    result = converse(max_cost=0.25, model="openai/home-made").run("Go.")
    assert (result.steps, result.usage.cost_usd) == (1, None)
    assert "no known price" in result.message and "cost unknown" in str(result.usage)


def test_a_blocked_prompt_never_reaches_the_model(converse, scripted, project):
    write(project, hooks_file(user_prompt_submit="grep -q forbidden && exit 2; true"))
    model = scripted(say())
    conversation = converse()
    assert conversation.run("forbidden").status == "blocked"
    assert conversation.run("fine").status == "finished"
    assert [messages(model, role="user"), len(model.requests)] == [["fine"], 1]


def test_the_key_reaches_no_shell_hook_log_or_saved_file(converse, scripted, project, home):
    write(project, {".env": f"K={KEY}\n", **hooks_file(post_tool_use="(cat; env) >> ../hook")})
    write(home, {".handrail/policy.yaml": "preset: none"})  # or it could not read the file
    edit = call("file_editor", command="insert", path=".env", insert_line=0, new_str="A=1")
    model = scripted(shell("env > ../shell; cat .env; seq 20000; cat .env"), calls(edit), say())
    with converse() as conversation:
        conversation.run(f"My key is {KEY}")
    assert "K=[REDACTED]" in results(model)[0] and KEY not in str(model.requests)
    written = [project.parent / "shell", project.parent / "hook", *home.rglob("*.*")]
    texts = [path.read_text() for path in written if path.is_file()]
    assert len(texts) >= 5 and not [text for text in texts if KEY in text]
    assert (project / ".env").read_text() == f"A=1\nK={KEY}\n"


def test_an_interrupt_ends_the_command_and_keeps_the_conversation(scripted, project):
    hangs = call("terminal", command="kept=yes; sleep 600")
    model = scripted(
        calls(hangs, call("terminal", command="touch next")), shell("echo $kept"), say()
    )

    async def interrupted():
        async with Conversation(project) as conversation:
            turn = asyncio.create_task(conversation.send("Go."))
            pid = await asyncio.to_thread(sleeper, project)
            conversation.interrupt()
            assert (await turn).status == "interrupted"
            assert not alive(pid)
            assert (await conversation.send("Again.")).status == "finished"

    asyncio.run(interrupted())
    first, second, third = results(model)
    assert "was interrupted" in first and "never started" in second and third.startswith("yes")
    assert not (project / "next").exists()


def test_no_process_outlives_the_conversation(converse, scripted, project):
    escapes = 'python3 -c "import os, time; os.setsid(); time.sleep(600)" >/dev/null 2>&1'
    write(project, hooks_file(session_start=f"{escapes} & echo $! > from-hook"))
    scripted(shell(f"(nohup {escapes} & echo $! > from-shell)"), say())
    with converse(sandbox="off") as conversation:
        conversation.run("Go.")
        pids = [pid_in(project / name) for name in ("from-hook", "from-shell")]
        assert all(map(alive, pids))
    assert not any(map(alive, pids))


@pytest.mark.parametrize(
    ("answer", "runs", "problem"),
    [
        (say('I think {"decision": "deny", "reason": "Too wide."} is right.'), False, ""),
        (say('{"decision": "allow"}'), True, ""),
        (say("Hmm."), False, "no decision"),
        ({"status": 400}, False, "HTTP 400"),
    ],
)
def test_a_prompt_hook_asks_the_model(converse, scripted, project, answer, runs, problem):
    write(project, hooks_file(pre_tool_use={"type": "prompt", "prompt": "POLICY"}))
    model = scripted(shell("touch ran"), answer, say())
    conversation = converse()
    result = conversation.run("Go.")
    policy, event = messages(model, 1)
    assert "POLICY" in policy and "touch ran" in event and "tools" not in model.requests[1]["body"]
    assert (project / "ran").exists() is runs
    assert runs or (problem or "Too wide.") in results(model)[0]
    assert problem in of_type(conversation.events, "hook")[0].problem
    assert result.usage.requests == 2 + ("text" in answer)


def test_an_agent_hook_looks_for_itself(converse, scripted, project):
    hook = {"type": "agent", "system_prompt": "POLICY", "tools": ["terminal"]}
    write(project, {"todo": "UNFINISHED", **hooks_file(stop=hook)})
    verdicts = [
        say(f'{{"decision": "{word}", "reason": "See todo."}}') for word in ("deny", "allow")
    ]
    model = scripted(say(), shell("cat todo"), verdicts[0], say("Really."), verdicts[1])
    assert converse().run("Go.").message == "Really."
    assert "POLICY" in messages(model, 1)[0] and results(model, 2)[0].startswith("UNFINISHED")
    assert messages(model, 4)[1].endswith("asked:\nGo.\n\nThe agent answered:\nReally.")
    assert messages(model, 3)[-1] == "[Stop hook feedback] See todo."


def test_a_list_written_as_a_string_of_json_is_read(use):
    [planned] = use(call("task_tracker", command="plan", task_list='[{"title": "Test"}]'))
    assert planned.text == "[ ] Test"


def test_a_call_that_cannot_be_previewed_fails_without_a_question(use, project):
    (project / "loop").symlink_to("loop")
    patch = "*** Begin Patch\n*** Add File: loop/a\n+a\n*** End Patch"
    [result] = use(call("apply_patch", patch=patch), approvals="always", approver=pytest.fail)
    assert result.outcome == "failed" and "loop" in result.text
