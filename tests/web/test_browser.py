"""The page, in Chromium."""

import json
import shutil
import sys
from pathlib import Path

from playwright.sync_api import expect

from tests.support import recording
from tests.support.agent import call, calls, results, say, shell
from tests.support.files import write

expect.set_options(timeout=60_000)
WAREHOUSE = Path(__file__).parents[2] / "examples/shop/tools/warehouse.py"
SCRIPT = "<script>document.title = 'ran'</script><img src=x onerror=\"document.title = 'ran'\">"


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def send(page, text):
    page.get_by_label("Message").fill(text)
    page.keyboard.press("Enter")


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
    expect(options).to_have_count(3)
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

    expect(page.locator(".lane .call.interrupted")).to_be_visible()
    expect(button(page, "Send")).to_be_visible()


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
