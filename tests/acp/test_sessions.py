import asyncio
import base64
import json

import acp
import psutil
import pytest
from acp import schema
from acp.schema import McpServerStdio

from handrail.acp.updates import Translator
from handrail.agent.events import Delta, Retrying
from tests.support.agent import call, calls, hooks_file, messages, say, shell
from tests.support.files import write
from tests.support.mcp import KEY, plain, shared_site, started, until

GIF = base64.b64encode(b"GIF89a\x01\x00\x01\x00").decode()
SKILL = "---\nname: ship\ndescription: Ship it.\nargument-hint: VERSION\n---\nRelease $1 now."


def test_the_menu_follows_the_new_session_and_its_commands_run(attach, scripted, project):
    write(project, {".agents/skills/ship/SKILL.md": SKILL})
    model = scripted(say(), say("A summary."))
    editor = attach().new()

    editor.send("/ship 1.2")

    assert "sessionId" in editor.wire[0]["result"]
    [menu] = editor.of("available_commands_update")
    ship = next(command for command in menu.available_commands if command.name == "ship")
    assert (ship.description, ship.input.root.hint) == ("Ship it.", "VERSION")
    assert "Release 1.2 now." in messages(model)[-1]
    assert editor.calls[0]["title"] == "Skill ship (command /ship)"
    for command, reply in (
        ("/help", "/ship  Ship it."),
        ("/condense", "Condensed."),
        ("/mcp", "no"),
    ):
        editor.updates.clear()
        assert editor.send(command) == "end_turn" and reply in editor.text()


def test_mentions_attachments_and_images_reach_the_model(attach, scripted, project):
    model = scripted(say())
    editor = attach().new()
    linked, embedded = project / "a b.py", project / "c.py"
    selection = schema.TextResourceContents(uri=f"{embedded.as_uri()}#L1:2", text="unsaved")

    editor.send(
        "Compare ",
        schema.ResourceContentBlock(name="a b.py", uri=linked.as_uri()),
        " with ",
        schema.EmbeddedResourceContentBlock(resource=selection),
        ".",
        schema.ImageContentBlock(data=GIF, mime_type="image/png"),
        schema.EmbeddedResourceContentBlock(
            resource=schema.BlobResourceContents(uri="clip:1", blob="AAAA")
        ),
    )

    text, image = json.loads(messages(model, role="user")[0])
    assert text["text"].startswith(f"Compare {linked} with {embedded}#L1:2. clip:1\n\n")
    assert "\nunsaved\n" in text["text"]
    assert "clip:1 was attached, but cannot be shown" in text["text"]
    assert image["image_url"]["url"] == f"data:image/gif;base64,{GIF}"


def test_plans_thoughts_and_the_last_word_are_shown_and_load_alike(attach, project):
    steps = [{"title": "Read", "status": "done"}, {"title": "Write", "status": "in_progress"}]
    plan = call("task_tracker", command="plan", task_list=[*steps, {"title": "Test"}])
    last = calls(call("think", thought="Hm."), call("finish", message="All done."))
    editor = attach(calls(plan, text="First, a plan."), last).new()

    editor.send("Go.")

    assert [(entry.content, entry.status) for entry in editor.of("plan")[0].entries] == [
        ("Read", "completed"),
        ("Write", "in_progress"),
        ("Test", "pending"),
    ]
    assert editor.text() == "First, a plan.\n\nAll done."
    assert editor.text("agent_thought_chunk") == "Hm."

    live, editor.updates = editor.updates, []
    editor.run(editor.agent.load_session(cwd=str(project), session_id=editor.id))
    assert editor.updates.pop(1).content.text == "Go."
    assert editor.updates == live

    editor.updates.clear()
    editor.run(editor.agent.resume_session(cwd=str(project), session_id=editor.id))
    assert not editor.of("agent_message_chunk")


def test_a_session_that_is_still_empty_loads_too(attach, project):
    editor = attach(say("Here.")).new()

    editor.run(editor.agent.load_session(cwd=str(project), session_id=editor.id))

    assert (editor.send("Go."), editor.text()) == ("end_turn", "Here.")


def test_a_reply_that_starts_over_starts_a_paragraph(project):
    translator = Translator(project, notices=False)
    events = Delta("Half a"), Retrying("Cut.", 1), Delta("Whole")

    half, aside, whole = (update for event in events for update in translator.updates(event))

    assert (half.content.text, whole.content.text) == ("Half a", "\n\nWhole")
    assert aside.title == "Cut. Trying again in 1 s."


def test_cancel_ends_the_command_and_keeps_the_session(attach, project):
    editor = attach(shell("touch begun; sleep 600"), say("Next."), approvals="never").new()

    async def prompt_again_then_cancel():
        steering = asyncio.create_task(editor.sending("Me too."))
        await asyncio.sleep(0)
        await editor.sending("/mcp")  # requests are taken in order
        editor.updates.pop()
        await editor.cancel()
        assert (await steering).stop_reason == "cancelled"

    assert editor.send_then("Go.", (project / "begun").exists, prompt_again_then_cancel) == (
        "cancelled"
    )
    assert editor.calls[0]["status"] == "failed"
    editor.run(editor.cancel())  # with nothing under way, it must not hit the next turn
    assert (editor.send("Again."), editor.text()) == ("end_turn", "Next.")


def test_sessions_run_side_by_side(attach, project):
    meet = "mktemp here.XXXXXX; until [ $(ls here.* | wc -l) = 2 ]; do sleep 0.05; done"
    editor = attach(shell(meet), say(), approvals="never")
    turns = [editor.new().sending("Go.") for _ in range(2)]

    async def both():
        return await asyncio.gather(*turns)

    assert [response.stop_reason for response in editor.run(both())] == ["end_turn"] * 2
    assert len(list(project.glob("here.*"))) == 2


def test_the_editors_servers_need_no_trust_and_end_with_the_session(attach, project):
    made = [call("echo"), call("http_header", name="authorization"), call("sse_screenshot")]
    editor = attach(calls(*made), say(), approvals="never")
    key = [schema.HttpHeader(name="Authorization", value=f"Bearer {KEY}")]
    site = shared_site()
    servers = [
        schema.McpServerStdio(name="local", env=[], **plain("echo")),
        schema.McpServerStdio(name="dead", env=[], command="false", args=[]),
        schema.HttpMcpServer(type="http", name="http", url=f"{site}/keyed/mcp", headers=key),
        schema.SseMcpServer(type="sse", name="sse", url=f"{site}/keyed/sse", headers=key),
    ]
    editor.new(mcp_servers=servers).send("Go.")
    editor.run(editor.agent.close_session(session_id=editor.id))

    assert [shown["status"] for shown in editor.calls] == ["completed"] * 3
    assert editor.calls[2]["content"][1]["content"]["mime_type"] == "image/png"
    assert "Warning: The MCP server dead is not available" in editor.text()
    assert not psutil.pid_exists(*started(project))


@pytest.mark.parametrize(
    ("hooks", "options", "reason", "said"),
    [
        ({"user_prompt_submit": "echo No secrets >&2; exit 2"}, {}, "refusal", "No secrets"),
        ({}, {"max_steps": 1}, "max_turn_requests", "limit of 1 step"),
    ],
)
def test_a_turn_that_does_not_finish_says_why(attach, project, hooks, options, reason, said):
    write(project, hooks_file(**hooks) if hooks else {})
    editor = attach(calls(call("glob", pattern="*")), trust=True, **options).new()

    assert editor.send("Go.") == reason and said in editor.text()


def test_an_editor_that_shows_notices_gets_warnings_apart_from_the_answer(attach, project):
    write(project, {".mcp.json": "{"})
    editor = attach(say())
    able = schema.ClientCapabilities.model_validate({"session": {"notices": {}}})
    editor.run(editor.agent.initialize(protocol_version=1, client_capabilities=able))

    editor.new().send("Go.")

    sandbox, warning = (notice.title for notice in editor.of("notice"))
    assert sandbox.startswith("In force: sandbox workspace (")
    assert warning.startswith(".mcp.json:1:") and editor.text() == "Done."


def test_text_that_cannot_be_encoded_is_still_shown(attach):
    editor = attach(shell("echo \ud83d"), say("Half \ud83d")).new()
    editor.answers = ["reject"]

    editor.send("Go.")

    assert editor.calls[0]["title"].startswith("echo ") and editor.text().startswith("Half ")


def test_bad_requests_get_errors_that_name_the_cause(attach, project):
    unconfigured, editor = attach(), attach(say()).new()
    agent, cwd = editor.agent, str(project)
    editor.send("Use up the replay.")
    requests = [
        (unconfigured.agent.new_session(cwd=cwd), -32000, "LLM_MODEL"),
        (agent.new_session(cwd=f"{cwd}/gone"), -32602, "not a folder"),
        (agent.load_session(cwd=cwd, session_id="last"), -32002, "No session last"),
        (agent.list_sessions(cursor="next"), -32602, "no such cursor"),
        (agent.prompt(session_id="other", prompt=[]), -32002, "No session other"),
        (agent.set_session_mode(session_id=editor.id, mode_id="x"), -32602, "always-ask"),
        (editor.sending(" "), -32602, "empty"),
        (
            editor.sending(schema.ImageContentBlock(data="AAAA", mime_type="image/png")),
            -32602,
            "PNG",
        ),
        (editor.sending("More."), -32603, "ran out"),
    ]
    for request, code, cause in requests:
        with pytest.raises(acp.RequestError, match=cause) as refusal:
            editor.run(request)
        assert refusal.value.code == code

    write(project, {".openhands/hooks.json": "{"})
    with pytest.raises(acp.RequestError, match=r"hooks\.json"):
        editor.new()


def test_a_servers_prompts_join_the_menu_once_it_connects(attach):
    server = plain(more={"prompts/list": {"prompts": [{"name": "triage"}]}})
    editor = attach(say()).new(mcp_servers=[McpServerStdio(name="desk", env=[], **server)])

    editor.run(until(lambda: len(editor.of("available_commands_update")) == 2))

    menu = editor.of("available_commands_update")[-1]
    assert "desk:triage" in [command.name for command in menu.available_commands]
