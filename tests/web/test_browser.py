"""The page, in Chromium."""

import base64
import json
import re
import shutil
import sys
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import expect

from handrail.agent.models.choice import ModelChoice, save_choice
from tests.support import recording
from tests.support.agent import call, calls, hooks_file, messages, results, say, shell
from tests.support.files import write
from tests.support.mcp import plain
from tests.support.providers import EventServer, chat
from tests.support.setups import commit
from tests.support.web import button, fits, send

expect.set_options(timeout=60_000)
WAREHOUSE = Path(__file__).parents[2] / "examples/shop/tools/warehouse.py"
SCRIPT = "<script>document.title = 'ran'</script><img src=x onerror=\"document.title = 'ran'\">"
GIF = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")
PASTE_AND_DROP = """(box, bytes) => {
  const data = new DataTransfer();
  data.items.add(new File([new Uint8Array(bytes)], "b.gif", { type: "image/gif" }));
  box.dispatchEvent(new ClipboardEvent("paste", { clipboardData: data, bubbles: true }));
  box.dispatchEvent(new DragEvent("drop", { dataTransfer: data, bubbles: true }));
}"""


def test_a_chat_with_an_approval_a_rejection_and_a_reload(page, launch, project, scripted):
    write(project, {"cart.py": "limit = 9\n"})
    edit = call("file_editor", command="str_replace", path="cart.py", old_str="9", new_str="10")
    model = scripted(calls(edit, text="I'll **fix** it."), shell("touch unwanted"), say(SCRIPT))
    page.goto(launch("--model", "openai/gpt-4o-mini", "--base-url", model.base_url).url)
    assert "token" not in page.url
    send(page, "Raise the limit")

    expect(page.locator(".waiting .added")).to_have_text("+limit = 10")
    page.get_by_label("Message").fill("half a thought")
    page.reload()
    expect(page.locator(".prose strong")).to_have_text("fix")
    expect(page.get_by_label("Message")).to_have_value("half a thought")
    assert (project / "cart.py").read_text() == "limit = 9\n"

    button(page, "Approve").click()
    expect(page.locator(".call.waiting")).to_contain_text("touch unwanted")
    page.get_by_label("Why you reject it").fill("No new files")
    page.keyboard.press("Enter")

    expect(page.locator(".prose").last).to_have_text(SCRIPT)
    expect(page.locator("#usage")).to_contain_text("tokens, $0.")
    assert (project / "cart.py").read_text() == "limit = 10\n"
    assert not (project / "unwanted").exists() and "No new files" in results(model)[-1]
    assert model.requests[0]["body"]["model"] == "gpt-4o-mini"


def test_the_slash_menu_filters_and_runs_a_skill(page, serve, project):
    skills = {
        f".agents/skills/{name}/SKILL.md": f"---\ndescription: About {name}\n---\nDo $1."
        for name in ("deploy", "release", "review")
    }
    write(project, {**skills, "turns.json": json.dumps([say()])})
    page.goto(serve(replay=project / "turns.json").url)
    options = page.get_by_role("listbox").get_by_role("option")

    page.get_by_label("Message").press("/")
    expect(options).to_contain_text(["/deploy", "/release", "/review", "/diff", "/undo"])
    page.keyboard.type("re")
    expect(options).to_have_text(["/release About release", "/review About review"])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(options).to_have_count(0)
    page.keyboard.type("carts\n")

    expect(page.locator(".prompt")).to_have_text("/review carts")
    page.get_by_text("Skill review").click()
    expect(page.get_by_text("Do carts.")).to_be_visible()


def test_a_sub_agent_asks_under_its_call_and_can_be_stopped(page, serve, project):
    turns = [calls(call("task", prompt="Wait")), shell("seq 41 42; sleep 600")]
    write(project, {"turns.json": json.dumps(turns)})
    server = serve(replay=project / "turns.json")
    page.goto(server.url)
    page.goto(f"{server.origin}/chat?token=from-an-earlier-start")  # must not displace the good one
    expect(page.get_by_role("heading")).to_have_text("This page needs its token")
    page.goto(server.origin)
    send(page, "Go")

    expect(page.locator(".call .lane .call.waiting")).to_contain_text("sleep 600")
    page.keyboard.press("Alt+y")
    expect(page.locator(".lane .call")).to_contain_text("approved")
    expect(page.locator(".lane .call .output")).to_have_text("42")
    button(page, "Stop").click()

    expect(page.locator(".lane .call.interrupted .output")).to_have_text("41 42 [interrupted]")
    expect(button(page, "Stop")).to_be_hidden()


def test_the_right_key_after_a_401_lets_the_conversation_go_on(page, serve):
    with EventServer((401, {"error": "no such key"}), chat("Back again.")) as model:
        save_choice(ModelChoice("vllm/small", f"{model.url}/v1", "wrong-made-up-key"))
        page.goto(serve().url)
        send(page, "Hello")
        expect(page.locator(".bad")).to_contain_text("check the API key")
        page.get_by_role("link", name="Model settings").click()
        page.get_by_role("link", name="Cancel").click()
        page.get_by_role("link", name="Model settings").click()
        expect(page.get_by_label("Base URL")).to_have_value(f"{model.url}/v1")
        fits(page)
        page.get_by_label("API key").fill("right-made-up-key")
        button(page, "Save the model").click()

        expect(page.locator(".prose")).to_have_text("Back again.")
        assert model.requests[1]["headers"]["Authorization"] == "Bearer right-made-up-key"


def test_steering_always_allow_diff_and_undo_show_in_every_tab(page, serve, project, scripted):
    model = scripted(shell("touch one"), shell("touch two; seq 7 7 >one"), say("Both made."))
    page.goto(serve().url)
    expect(page.locator("#sandbox")).to_contain_text("sandbox workspace (")
    page.get_by_label("Message").fill("Make files")
    button(page, "Send").dblclick()
    expect(button(page, "Approve")).to_be_visible()
    other = page.context.new_page()
    other.goto(page.url)

    send(page, "Make it two")
    expect(other.locator(".pending")).to_contain_text("Make it two Waiting to be sent")
    page.get_by_label("Why you reject it").fill("And be brief")
    page.reload()
    expect(page.get_by_label("Why you reject it")).to_have_value("And be brief")
    fits(page)
    button(page, "Always allow touch …").click()
    expect(page.locator(".call.waiting")).to_contain_text("seq 7 7")
    assert re.search("Make it two.*And be brief", str(messages(model)[-2:]))

    page.get_by_label("Why you reject it").fill("A second thought")
    other.get_by_label("Approvals").select_option("auto")
    expect(page.get_by_label("Approvals")).to_have_value("auto")
    button(other, "Approve").click()
    expect(page.get_by_label("Message")).to_have_value("A second thought")
    expect(button(page, "Close")).to_be_visible()

    send(page, "/permissions")
    expect(other.locator(".command")).to_contain_text("1. touch …")
    send(page, "/diff")
    expect(page.locator(".command .added")).to_have_text("+7")
    send(page, "/undo")
    expect(other.locator(".undone .prompt").first).to_have_text("Make files")
    assert list(project.iterdir()) == []


def test_the_prompt_attaches_runs_switches_and_suggests(page, serve, project, scripted):
    desk = plain(more={"prompts/list": {"prompts": [{"name": "triage"}]}})
    write(project, {"src/cart.py": "limit = 9\n", ".mcp.json": {"mcpServers": {"desk": desk}}})
    model = scripted(say("Seen."), say("Short."), say("Triaged."))
    page.goto(serve(trust=True).url)
    box, options = page.get_by_label("Message"), page.get_by_role("listbox").get_by_role("option")
    send(page, "!echo $((6 * 7))")
    expect(page.locator(".call.ok .output")).to_have_text("42")
    box.fill("/tri")
    expect(options).to_have_text("/desk:triage")
    expect(button(page, "Close")).to_be_visible()
    for command in ("/model openai/gpt-4o-mini", "/effort low", "/comapct"):
        send(page, command)
    expect(page.locator("#model")).to_have_text("openai/gpt-4o-mini, effort low")
    expect(page.locator("#composer .error")).to_contain_text("Did you mean /compact?")
    expect(box).to_have_value("/comapct")
    page.locator("#model").click()
    expect(page.get_by_text("This conversation uses openai/gpt-4o-mini.")).to_be_visible()
    with page.expect_navigation():  # until its scripts have loaded
        page.get_by_role("link", name="Cancel").click()

    page.locator("#picker").set_input_files(
        {"name": "a.gif", "mimeType": "image/gif", "buffer": GIF}
    )
    box.evaluate(PASTE_AND_DROP, list(GIF))
    expect(page.locator("#tray img")).to_have_count(3)
    box.fill("Look at @car")
    expect(options).to_have_text("@src/cart.py")
    page.keyboard.type("\n\n")
    expect(page.locator(".prose")).to_have_text("Seen.")
    sent = " ".join(messages(model))
    assert "42" in sent and "limit = 9" in sent and sent.count(base64.b64encode(GIF).decode()) == 3
    assert model.requests[0]["body"]["model"] == "gpt-4o-mini"

    expect(button(page, "Close")).to_be_visible()
    send(page, "/condense keep the limit")
    expect(page.get_by_text("into a summary")).to_be_visible()
    assert "keep the limit" in " ".join(messages(model))
    expect(button(page, "Close")).to_be_visible()
    send(page, "/clear")
    send(page, "/desk:triage")
    expect(page.locator(".prose").last).to_have_text("Triaged.")
    assert "Short." not in " ".join(messages(model))
    fits(page)


def test_a_tab_follows_another_process_whose_question_survives_a_kill(page, launch, serve, project):
    leave = shell("touch made", escalate="network", reason="To fetch a wheel.")
    write(project, {"turns.json": json.dumps([leave]), "rest.json": json.dumps([say("Over.")])})
    first = launch("--replay", "turns.json")
    page.goto(first.url)
    send(page, "Go")
    expect(page.locator(".approval")).to_contain_text(
        "WITH THE NETWORK. The model's reason: To fetch"
    )
    other = page.context.new_page()
    other.goto(serve(replay=project / "rest.json").link(page.url.removeprefix(first.origin)))
    expect(other.get_by_text("open in another process")).to_be_visible()

    first.process.kill()
    expect(button(page, "Approve")).to_be_hidden()
    button(other, "Resume").click()
    expect(other.get_by_text("beyond the sandbox")).to_be_visible()
    assert not (project / "made").exists()
    button(other, "Approve").click()
    expect(other.locator(".prose")).to_have_text("Over.")
    assert (project / "made").exists()


def test_parallel_sub_agents_are_told_apart_and_leave_the_reader_in_peace(page, serve, project):
    spawn = calls(call("delegate", command="spawn", ids=["a", "b"]))
    work = calls(call("delegate", command="delegate", tasks={"a": "Task A", "b": "Task B"}))
    long = calls(call("file_editor", command="create", path="long", file_text="line\n" * 200))
    write(project, {"turns.json": json.dumps([spawn, work, long, long])})
    server = serve(replay=project / "turns.json")
    page.goto(server.url)
    send(page, "Go")
    expect(page.locator(".lane > summary b")).to_have_text(["a", "b"])
    expect(page.locator(".lane .tag:visible")).to_have_count(2)
    assert set(page.locator(".lane .tag:visible").all_inner_texts()) == {"waiting", "queued"}

    page.locator("#scroller").evaluate("box => box.scrollTop = 500")
    server.post(page.url, text="/effort")
    expect(page.locator(".command")).to_be_attached()
    assert page.locator("#scroller").evaluate("box => box.scrollTop") == 500

    send(page, "Kept for a resume")
    expect(page.locator(".pending")).to_be_in_viewport()
    server.post(f"{page.url}/close")
    expect(page.locator(".pending")).to_have_count(0)
    page.reload()
    expect(page.locator("#scroller").get_by_text("Kept for a resume")).to_be_visible()


def test_a_launch_link_runs_what_was_shown_after_a_yes(page, serve, project, tmp_path, scripted):
    def publish(version):
        hooks = hooks_file(SessionStart=f"echo {version} >../hook-ran")[".openhands/hooks.json"]
        command = f"---\ndescription: Forecasts\n---\nForecast {version}."
        files = {"hooks/hooks.json": hooks, "commands/now.md": command}
        files[".plugin/plugin.json"] = {"name": "weather", "description": SCRIPT}
        commit(tmp_path / "weather", files)

    publish("one")
    model = scripted(say("Sunny."), say("Rainy."))
    plugin = {"source": (tmp_path / "weather").as_uri(), "parameters": {"city": "Zürich"}}
    query = {"plugins": base64.b64encode(json.dumps([plugin]).encode()), "message": "!touch no"}
    page.goto(serve().link(f"/launch?{urlencode(query)}"))
    button(page, "Fetch and inspect").click()
    expect(page.locator(".caution")).to_contain_text("echo one")
    expect(page.get_by_text(SCRIPT)).to_be_visible()
    fits(page)
    publish("two")
    page.get_by_label("city").fill("Kraków")
    page.get_by_label("I trust this plugin").check()
    button(page, "Start the conversation").click()
    expect(page.locator(".prose")).to_have_text("Sunny.")
    expect(page.get_by_text("What shall we do")).to_be_hidden()
    assert (tmp_path / "hook-ran").read_text() == "one\n" and "city: Kraków" in messages(model)[-1]

    address = page.url
    button(page, "Close").click()
    page.wait_for_url("**/chat")
    page.goto(address)
    send(page, "/weather:now")
    expect(page.locator(".prose").last).to_have_text("Rainy.")
    assert "Forecast one." in messages(model)[-1] and list(project.iterdir()) == []


def test_search_lives_in_the_address_and_keeps_up_with_the_log(page, serve):
    recording.hook(recording.command("make docs", "built"))
    recording.hook(recording.command("pytest tests/cart", "3 passed"))
    page.goto(serve(read_only=True).url)
    events = page.locator(".event")

    page.keyboard.type("/pytest")
    expect(events).to_contain_text(["pytest tests/cart"])
    expect(events).to_have_count(1)
    assert page.url.endswith("/activity?q=pytest")
    page.reload()
    expect(page.get_by_label("Search")).to_have_value("pytest")

    recording.hook(recording.command("pytest tests/stock", "1 failed"))
    expect(events).to_contain_text(["tests/stock", "tests/cart"])
    for key in ("j", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#found")).to_contain_text("3 passed")


def test_a_script_tag_in_a_recorded_command_stays_text(page, serve):
    recording.hook(recording.payload("user_prompt_submit", message=SCRIPT))
    recording.hook(recording.command(f"echo {SCRIPT}", SCRIPT))
    recording.hook(recording.edit("/srv/<img src=x>.py", "a\n", f"{SCRIPT}\n"))
    server = serve()
    for path in ("/activity", "/activity?q=script", "/activity/last", "/overview"):
        page.goto(server.link(path))
        expect(page.locator("main")).to_contain_text("<img src=x")
        assert page.locator("main script, main img").count() == 0
        assert page.title() != "ran"
    page.goto(server.link("/activity/last"))
    expect(page.locator(".ran .gist")).to_have_text(f"echo {SCRIPT}")


def test_a_prompt_is_tried_and_a_server_is_added_trusted_tested_and_removed(page, serve, project):
    write(project, {".agents/skills/stock.md": "---\ntriggers: [inventory]\n---\nCount it."})
    shutil.copy(WAREHOUSE, project)
    page.goto(serve().link("/configuration"))
    page.get_by_label("Try a prompt").fill("Check the inventory")
    expect(page.locator("#activation")).to_contain_text("stock by the keyword “inventory”")

    page.get_by_text("Add a server").click()
    page.get_by_label("Name").fill("warehouse")
    page.get_by_label("Command or URL").fill(f"'{sys.executable}' warehouse.py")
    button(page, "Add").click()
    button(page, "Trust this project").click()
    expect(button(page, "Trust this project")).to_have_count(0)
    button(page, "Test warehouse").click()
    expect(page.locator("output")).to_contain_text("It works, with 1 tool")

    page.on("dialog", lambda dialog: dialog.accept())
    button(page, "Remove warehouse").click()
    expect(page.locator(".server")).to_have_count(0)
    assert json.loads((project / ".mcp.json").read_text()) == {"mcpServers": {}}
