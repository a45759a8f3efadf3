import pytest

from tests.support.agent import call, hooks_file, of_type, results, say, shell
from tests.support.files import write
from tests.support.recording import logged

TOUCH = call("terminal", command="touch ran")
NO_VERDICT = {
    "no script for Python": "python3 gone.py",
    "no script for node": "node() { echo Cannot find module $1 >&2; return 1; }; node gone.js",
    "timed out": {"command": "sleep 30", "timeout": 1},
    "killed": "kill -9 $$",
    "its child killed": "sh -c 'kill -TERM $$'; exit $?",
    "missing": "./missing.sh",
    "missing behind bash": "bash missing.sh",
    "not executable": "./plain.sh",
    "malformed deny": """echo 'Checking {"decision": "deny"}'""",
}


def failures():
    return [each["message"] for each in logged() if each["event"]["action"] == "hook.failed"]


@pytest.mark.parametrize("hook", NO_VERDICT.values(), ids=NO_VERDICT)
def test_no_verdict_is_a_denial_with_nobody_to_ask(use, project, hook):
    write(project, {"plain.sh": "exit 0", **hooks_file(pre_tool_use=[hook, "true"])})
    (project / "plain.sh").chmod(0o644)
    [result] = use(TOUCH)
    assert (result.outcome, (project / "ran").exists()) == ("denied", False)
    assert "gave no verdict" in result.text
    assert len(failures()) == 1


@pytest.mark.parametrize("approved", [True, False])
def test_no_verdict_is_put_to_the_user_in_any_mode(use, project, approved):
    write(project, hooks_file(pre_tool_use="./missing.sh --token s3cr3t-value-123"))
    asked = []
    use(TOUCH, approvals="never", approver=lambda question: asked.append(question) or approved)
    assert (project / "ran").exists() == approved
    [question] = asked
    assert "missing.sh" in question.reason and "s3cr3t" not in question.reason


def test_a_model_hook_with_no_decision_gives_no_verdict(converse, scripted, project):
    write(project, hooks_file(pre_tool_use={"type": "prompt", "prompt": "Allow only reading."}))
    model = scripted(shell("touch ran"), say("Perhaps."), say())
    converse().run("Go.")
    assert "gave no verdict" in results(model)[0] and not (project / "ran").exists()


def test_exit_status_1_allows_and_is_logged(use, project):
    write(project, hooks_file(pre_tool_use="echo oops >&2; exit 1"))
    assert use(TOUCH)[0].outcome == "ok"
    assert failures() == ["The PreToolUse hook `echo oops >&2; exit 1` exited with 1: oops"]


def test_failures_at_every_event_and_in_the_background_are_logged(converse, scripted, project):
    events = ("session_start", "user_prompt_submit", "post_tool_use", "stop", "session_end")
    background = [{"command": each, "async": True} for each in ("exit 3", "sleep 30")]
    write(project, hooks_file(**dict.fromkeys(events, "exit 1"), pre_tool_use=background))
    scripted(shell("true"), say())
    with converse() as conversation:
        assert conversation.run("Go.").status == "finished"
    assert of_type(conversation.events, "tool_result")[0].outcome == "ok"
    assert len(failures()) == 7
    assert "was still running" in failures()[-1]
