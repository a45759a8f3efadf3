"""MCP and ACP against programs that we did not write, in releases other than ours."""

import subprocess

from conformance.reference import SDK, Reference, isolated
from tests.support.agent import call, calls, hooks_file, json_lines, say, shell
from tests.support.files import write
from tests.support.loopback import UNSHARE
from tests.support.recording import logged

OLD_MCP = Reference("old-mcp", ("mcp==1.6.0", "pydantic==2.11.10"))
OLD_SERVER = """
from mcp.server.fastmcp import FastMCP

server = FastMCP("old")

@server.tool()
def add(a: int, b: int) -> int:
    return a + b

server.run()
"""
DELEGATOR = """
import sys
from openhands.sdk import Conversation
from openhands.sdk.agent import ACPAgent
from openhands.sdk.conversation.response_utils import get_agent_final_response

agent = ACPAgent(acp_command=["handrail", "acp", "--replay", sys.argv[1]])
conversation = Conversation(agent=agent, workspace=".", visualizer=None)
conversation.send_message("Make it.")
conversation.run()
print(get_agent_final_response(conversation.state.events))
conversation.close()
"""


def test_a_server_built_on_mcp_1_6_works(handrail, project):
    entry = {"command": str(OLD_MCP.program()), "args": ["-c", OLD_SERVER]}
    turns = [calls(call("add", a=40, b=2)), say()]
    write(project, {".mcp.json": {"mcpServers": {"old": entry}}, "turns.json": turns})

    run = handrail("run", "--json", "--trust", "--replay", "turns.json", "-t", "Add.")

    assert [e["text"] for e in json_lines(run.stdout) if e["type"] == "tool_result"] == ["42"]


def delegate(project, home, turns):
    """Return the answer that the SDK gets. It takes the first option of every question."""
    replay = write(home, {"turns.json": turns}) / "turns.json"
    run = subprocess.run(
        [*UNSHARE, SDK.program(), "-P", "-c", DELEGATOR, replay],
        cwd=project,
        env={**isolated(home), "LOG_LEVEL": "WARNING"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr[-4000:]
    return run.stdout


def test_the_openhands_sdk_delegates_to_handrail_but_approves_nothing(handrail, project, home):
    write(project, hooks_file(stop="touch hooked"))
    asks = "rules:\n  - {id: ask, command: touch asked, action: ask}\n"
    write(home, {".handrail/policy.yaml": asks})
    leaving = shell("touch left", escalate="outside", reason="Why not.")
    turns = [shell("touch made"), shell("touch asked"), leaving, say("It is made.")]

    assert "handrail trust" in delegate(project, home, turns)
    assert [path.name for path in project.iterdir()] == [".openhands"]

    assert handrail("trust").returncode == 0
    assert delegate(project, home, turns).splitlines()[-1] == "It is made."
    assert sorted(path.name for path in project.iterdir()) == [".openhands", "hooked", "made"]
    assert len(logged("policy.blocked")) == 2 and not logged("approval.allowed")
