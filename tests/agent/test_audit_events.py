from tests.support.agent import call, calls, hooks_file, say, shell
from tests.support.files import write
from tests.support.recording import logged


def test_a_run_is_logged_whole_and_once_even_with_the_hook_installed(converse, scripted, project):
    recorder = "handrail-hook --platform openhands pre-tool"
    write(project, hooks_file(pre_tool_use=[recorder, "grep -q nope && exit 2; true"]))
    scripted(
        shell("echo hi"), shell("echo nope"), calls(call("task", prompt="Help.")), say(), say()
    )
    with converse() as conversation:
        usage = conversation.run("Go.").usage

    events = logged()
    assert {event["harness"]["name"] for event in events} == {"handrail"}
    assert [e["event"]["action"] for e in events if "usage" not in e.get("gen_ai", {})] == [
        *("session.started", "prompt.submitted", "tool.invoked", "command.executed"),
        *("tool.invoked", "policy.blocked"),
        *("tool.invoked", "subagent.started", "agent.response", "subagent.stopped", "tool.invoked"),
        *("agent.response", "tool.completed", "session.ended"),
    ]
    assert logged("command.executed")[0]["gen_ai"]["tool"]["call"]["id"] == "call_0_0"
    assert logged("subagent.started")[0]["session"]["parent_id"] == conversation.id
    counted = [event["gen_ai"]["usage"] for event in logged("token.usage")]
    assert sum(each["input_tokens"] + each["output_tokens"] for each in counted) == usage.tokens


def test_an_answer_given_through_finish_is_logged(converse, scripted):
    scripted(calls(call("finish", message="All done.")))
    converse().run("Go.")
    assert "All done." in str(logged("agent.response"))
