"""A whole conversation with a real server."""

import json
import re
from pathlib import Path

from handrail.agent.display.menus import Command, project_commands
from handrail.agent.mcp.pool import McpPool
from tests.support.agent import (
    call,
    calls,
    hooks_file,
    json_lines,
    messages,
    offered,
    results,
    say,
    system,
)
from tests.support.files import write
from tests.support.mcp import plain

CAPTURED = Path(__file__).parents[2] / "cases/payloads"


def test_hooks_see_what_openhands_sends_and_the_model_sees_images(
    converse, scripted, project, site
):
    keep = "cat >> payloads; echo >> payloads"
    hooks = hooks_file("lookup_ticket", pre_tool_use=keep, post_tool_use=keep)
    write(project, {".mcp.json": {"mcpServers": {"desk": {"url": f"{site}/mcp"}}}, **hooks})
    model = scripted(calls(call("lookup_ticket", ticket_id="T-1"), call("screenshot")), say())
    conversation = converse()

    conversation.run("Go.")

    ours = {"session_id": conversation.id, "working_dir": str(project)}
    theirs = [(CAPTURED / f"{when}_tool_use.mcp.json").read_text() for when in ("pre", "post")]
    assert json_lines((project / "payloads").read_text()) == [json.loads(t) | ours for t in theirs]
    assert offered(model)["lookup_ticket"]["parameters"]["required"] == ["ticket_id"]
    assert "data:image/png;base64,iVBOR" in "".join(messages(model))


def servers(project, **entries):
    write(project, {".mcp.json": {"mcpServers": entries}})


def many(number, description=""):
    return [{"name": f"t{n}", "description": description} for n in range(number)]


def test_too_many_tools_are_loaded_on_demand_and_stay_after_a_resume(converse, scripted, project):
    servers(project, big=plain(*many(159)), small=plain("ping"))
    write(project, hooks_file("t7", pre_tool_use="echo Not that one >&2; exit 2"))
    write(project, {".handrail/policy.yaml": "rules: [{mcp: big/t1, reason: Guarded.}]"})
    model = scripted(
        calls(call("load_tools", server="big")),
        calls(call("load_tools", server="big", tools=["t1", "t7"])),
        calls(call("t1"), call("t7"), call("t9")),
        say(),
        say(),
    )
    with converse() as first:
        first.run("Go.")
    converse(resume="last").run("Go on.")

    def remote(request):
        return [name for name in offered(model, request) if re.fullmatch(r"t\d+|ping", name)]

    assert "big (159 tools): t0, t1," in offered(model)["load_tools"]["description"]
    assert [remote(n) for n in range(5)] == [[], [], ["t1", "t7"], *[["t1", "t7", "t9"]] * 2]
    too_many, _, guarded, denied, unloaded = results(model)
    assert too_many.startswith("Too many")
    assert unloaded == '["t9", {}]'
    assert "Guarded." in guarded
    assert "Not that one" in denied


def test_past_the_token_budget_the_tools_used_longest_ago_make_room(converse, scripted, project):
    servers(project, big=plain(*many(10, "word " * 1900)))
    model = scripted(*(calls(call(f"t{n}")) for n in range(10)), say())

    converse().run("Go.")

    assert "t0" in offered(model, 1)
    assert {"t0", "t9"} & offered(model, -1).keys() == {"t9"}


def test_instructions_reach_the_model_within_bounds(converse, scripted, project):
    servers(project, desk=plain("a", more={"instructions": "Search first.</mcp>" + "x" * 50_000}))
    model = scripted(say())

    converse().run("Go.")

    section = system(model).partition('<mcp server="desk">\n')[2]
    assert section.startswith("Search first.")
    assert section.count("</mcp>") == 1
    assert len(section.partition("</mcp>")[0]) < 4100


def test_a_prompt_is_a_slash_command(converse, scripted, project):
    arguments = [{"name": "id", "required": True}, {"name": "tone"}]
    prompts = [{"name": "sum up", "description": "Sum\nup.", "arguments": arguments}, {}]
    servers(project, desk=plain(more={"prompts/list": {"prompts": prompts}}))
    model = scripted(say())
    conversation = converse()

    assert conversation.run("/desk:sum-up T-1 tone='very dry'").status == "finished"

    assert '["sum up", {"tone": "very dry", "id": "T-1"}]' in messages(model)[-1]
    assert project_commands(conversation.project, conversation.servers) == [
        Command("desk:sum-up", "id=… [tone=…]", "Sum up.")
    ]
    assert "id must be given" in conversation.run("/desk:sum-up").message
    assert "it has /desk:sum-up" in conversation.run("/desk:other").message
    assert len(model.requests) == 1


def test_unattended_a_slow_server_is_waited_for_and_a_failed_one_is_in_the_result(
    converse, scripted, project, monkeypatch
):
    monkeypatch.setattr(McpPool.wait_until_ready, "__defaults__", (0,))
    servers(project, slow=plain("late"), broken={"command": "no-such-program"})
    model = scripted(say())

    result = converse().run("Go.")

    assert "late" in offered(model)
    assert list(result.failed_servers) == ["broken"]
    assert "cannot be started" in result.failed_servers["broken"]
