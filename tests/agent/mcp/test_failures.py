import asyncio
import os
import signal

import psutil
import pytest

from handrail.agent.tools.base import ToolError
from tests.support.mcp import http_site, plain, started, until


def test_servers_start_together_and_a_slow_one_joins_later(connect, project):
    held = connect(timeout=0, slow=plain("late", gate="open"), quick=plain("early"))
    held.until(lambda: "early" in held.tools and len(started(project)) == 2)

    held.ready(timeout=600)  # it has been waited for once
    assert list(held.tools) == ["early"]
    assert "The MCP server slow is slow to start" in held.notices[0]

    (project / "open").touch()
    held.until(lambda: "late" in held.tools)
    assert held.notices[-1] == "The MCP server slow is connected."


def test_closing_ends_a_server_that_never_answered(connect, project):
    held = connect(timeout=0, mute=plain(gate="never"))
    held.until(lambda: started(project))

    held.run(held.pool.close())

    assert not psutil.pid_exists(*started(project))


def test_a_crash_fails_one_call_and_the_next_starts_the_server_again(connect, project):
    held = connect(desk=plain("ticket"), other=plain("echo"))

    with pytest.raises(ToolError, match=r"lost during the call.*out of tickets.*may or may not"):
        held.call("ticket", die="FatalError: out of tickets")

    assert held.notices == ["The MCP server desk was lost: it exited: FatalError: out of tickets."]
    assert held.statuses["desk"].state == "failed"
    assert not held.call("echo").is_error
    assert not held.call("ticket").is_error
    assert len(started(project)) == 3


def test_a_server_that_dies_while_idle_costs_no_call(connect, project):
    held = connect(old=plain("echo"))

    os.kill(*started(project), signal.SIGKILL)
    held.until(lambda: held.notices)

    assert held.call("echo").text == '["echo", {}]'


def test_remote_servers_die_in_mid_call_and_come_back(connect, project):
    with http_site() as base:
        urls = {"a": "/mcp", "b": "/sse", "c": "/modern/mcp", "idle": "/mcp"}
        held = connect(**{name: {"url": base + path} for name, path in urls.items()})

        async def die_during_calls():
            tools = held.tools
            calls = [
                asyncio.create_task(tool.run(tool.parse({"mark": str(project / tool.name)})))
                for tool in (tools["a_linger"], tools["b_linger"], tools["c_linger"])
            ]
            await until(lambda: len(list(project.glob("*_linger"))) == 3)
            crash = tools["a_crash"].run(tools["a_crash"].parse({}))
            return await asyncio.gather(*calls, crash, return_exceptions=True)

        for outcome in held.run(die_during_calls()):
            assert "was lost during the call" in str(outcome)
    with pytest.raises(ToolError, match="nothing was done: it cannot be reached"):
        held.call("a_lookup_ticket", ticket_id="T-1")

    with http_site(base.rpartition(":")[2]):
        for name in urls:  # the idle one still holds a session that the new process never knew
            assert held.call(f"{name}_lookup_ticket", ticket_id="T-1").text == "T-1: open"


@pytest.mark.parametrize("path", ["/mcp", "/sse"])
def test_a_call_past_the_timeout_fails_and_the_server_stays(connect, project, site, path):
    held = connect(desk={"url": site + path, "timeout": 1}, patient={"url": site + path})
    mark = project / "mark"

    with pytest.raises(ToolError, match="desk did not answer within 1 s"):
        held.call("desk_linger", mark=str(mark))

    assert held.notices == ["The MCP server desk did not answer a call of linger within 1 s."]
    assert held.statuses["desk"].state == "ready"


@pytest.mark.parametrize("path", ["/mcp", "/sse", "/modern/mcp"])
def test_an_interrupted_call_is_cancelled_at_the_server(connect, project, site, path):
    held = connect(desk={"url": site + path})
    linger, mark = held.tools["linger"], project / "mark"

    async def interrupt():
        call = asyncio.create_task(linger.run(linger.parse({"mark": str(mark)})))
        await until(mark.exists)
        call.cancel()
        await until(lambda: mark.read_text() == "cancelled")

    held.run(interrupt())
    assert held.call("lookup_ticket", ticket_id="T-1").text == "T-1: open"


def test_an_error_or_a_malformed_answer_fails_only_the_call(connect, project):
    held = connect(old=plain("echo"))

    with pytest.raises(ToolError, match="no such shelf"):
        held.call("echo", error={"code": -32602, "message": "no such shelf"})
    with pytest.raises(ToolError, match="its answer is not MCP: content"):
        held.call("echo", result={"content": "text"})
    with pytest.raises(ToolError, match="cannot be sent as JSON"):
        held.call("echo", text="half a pair: \ud83d")

    assert not held.call("echo").is_error
    assert len(started(project)) == 1
