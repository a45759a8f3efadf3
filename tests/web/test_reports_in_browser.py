"""Configuration, Activity and Overview in Chromium. Each test ends by trying a narrow window."""

import json
import re
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from playwright.sync_api import expect

from handrail.audit.install.hooks_file import Command
from handrail.check import baseline
from handrail.check.checker import check
from handrail.check.settings import Settings
from handrail.edits import apply
from handrail.record import events, merged, skills, tool_events
from handrail.record.recorder import Recorder
from tests.support.agent import hooks_file
from tests.support.files import write
from tests.support.recording import command, edit
from tests.support.web import fits

expect.set_options(timeout=60_000)
WAREHOUSE = Path(__file__).parents[2] / "examples/shop/tools/warehouse.py"
DENIED = events.blocked(command("echo refused"), "Not here.")


def click(page, name, role="link"):
    page.get_by_role(role, name=name, exact=True).click()


def skill(name, description="Helps.", text="Do it."):
    source = f"---\nname: {name}\ndescription: {description}\n---\n{text}\n"
    return {f".agents/skills/{name}/SKILL.md": source}


def test_overview_gives_the_costs_of_usage_and_filters_by_model(page, serve, handrail):
    for session, model, cost in (("one", "big", 1.2345), ("two", "local", None)):
        usage = events.usage(model, input_tokens=9000, output_tokens=100, cost_usd=cost)
        Recorder(session, f"/srv/{session}").write(
            skills.listed({"idle": "x" * 400, "used": "x" * 80}, {}),
            skills.activated({"used": "x" * 4000}),
            skills.carried_by(usage, 2),
            tool_events.invoked(command("echo refused")),
            DENIED,
            *tool_events.completed(edit("app/[id]/page.tsx", "a\n", "b\n")),
        )
    Recorder("three", "/srv/three").write(events.prompt("No usage."))
    server = serve()
    page.goto(server.link("/overview"))
    for by in ("model", "repository", "day", "skill"):
        costs = re.findall(
            r"\$[\d.]+|unknown", handrail("usage", "--by", by).stdout.split("\ntotal")[0]
        )
        shown = page.locator(f"#by-{by.replace('repository', 'project')}").inner_text()
        assert costs and re.findall(r"\$[\d.]+|unknown", shown) == costs
    expect(page.locator("#by-skill tr", has_text="idle")).to_contain_text("never")
    fits(page)

    page.get_by_label("Model").select_option("big")
    expect(page.locator(".calls b")).to_have_text("1")
    expect(page.locator(".event")).to_contain_text(["echo refused"])
    page.get_by_role("link", name="[id]/page.tsx").click()
    expect(page.locator(".event")).to_have_count(1)

    assert "Nothing recorded matches" in server.text("/overview", model="unused")
    page.goto(server.link("/overview?repository=/srv/three"))
    expect(page.locator("main")).to_contain_text("No usage was recorded")
    assert "$" not in page.locator("main").text_content()


def test_a_long_timeline_pages_both_ways_from_an_event(page, serve):
    start = datetime(2026, 9, 10, 12, tzinfo=UTC)
    steps = [DENIED if n == 300 else events.prompt(f"step {n}.") for n in range(800)]
    Recorder("9a6dbc0e-aef2", "/srv/demo").write(
        *(e | {"timestamp": str(start + timedelta(minutes=5 * n))} for n, e in enumerate(steps))
    )
    page.goto(serve().link("/activity?q=9a6dbc"))
    page.locator("#results a.row").click()
    expect(page.locator(".id")).to_have_text("9a6dbc0e-aef2")
    page.click("header a:text('1 denial')")  # by role is slow among so many rows
    page.locator(".event").click()
    expect(page.locator("#found")).to_be_in_viewport()
    expect(page.locator("#found + li")).to_contain_text("step 301.")
    expect(page.locator(".day").first).to_contain_text("September 2026")
    fits(page)
    page.click(".pager a:text('Later')")
    expect(page.locator(".gist").first).to_have_text("step 500.")
    page.click(".pager a:text('Earlier')")
    expect(page.locator(".gist").last).to_have_text("step 499.")
    expect(page.locator(".gist").last).to_be_in_viewport()


def test_a_new_rule_finds_one_file_of_a_subagents_patch(page, serve, home):
    Recorder("parent", "/srv/demo").write(events.prompt("Tidy up."))
    when = {"timestamp": datetime.now(UTC).isoformat()}
    edits = [tool_events.completed(edit(f"{name}.py", "a\n", "b\n"))[0] for name in "abc"]
    Recorder("kid", "/srv/demo", parent_id="parent").write(*(merged(e, when) for e in edits))
    page.goto(serve().link("/overview"))
    expect(page.locator("main")).to_contain_text("No detection rule matched")
    rule = {"id": "b", "version": 1, "title": "Edited b", "severity": "high", "posture": "detect"}
    rule |= {"status": "experimental", "match": 'e.file.path == "b.py"', "emit": {"reason": "No."}}
    rule["tests"] = [{"name": "b", "verdict": "match", "events": [{"file": {"path": "b.py"}}]}]
    write(home, {".handrail/rules/b.rule.yaml": json.dumps(rule)})
    page.get_by_role("link", name="Edited b").click()
    expect(page.locator("#found .gist")).to_have_text("b.py")
    expect(page.locator("h1")).to_have_text("Tidy up.")
    fits(page)


def test_the_hooks_own_log_is_shown_also_from_a_link_on_another_site(page, serve, project):
    write(project, hooks_file(PreToolUse=str(Command("pre-tool", log="./audit.jsonl"))))
    Recorder("hooked", "/srv", log=str(project / "audit.jsonl")).write(events.prompt("By hook"))
    Recorder("own", "/srv").write(events.prompt("By the agent"))
    server = serve()
    page.goto(server.url)
    page.route(
        "http://wiki.test/",
        lambda route: route.fulfill(
            content_type="text/html", body=f'<a href="{server.origin}/activity">Saved</a>'
        ),
    )
    page.goto("http://wiki.test/")
    click(page, "Saved")
    expect(page.locator("#results a.row")).to_contain_text(["By hook"])
    fits(page)
    page.get_by_role("link", name="runtime.jsonl").click()
    page.get_by_role("link", name="By the agent").click()
    expect(page.locator("h1")).to_have_text("By the agent")


@pytest.mark.parametrize(
    "broken",
    [{".agents/skills/mine/SKILL.md": "---\nname: [\n---\n"}, {".openhands/mcp.json": "{"}],
)
def test_the_users_own_files_count(page, serve, project, home, broken):
    agent = "---\nname: critic\ndescription: Finds fault\n---\nRead it."
    write(project, {"AGENTS.md": "Be brief.", ".agents/agents/critic.md": agent})
    write(home, broken)
    page.goto(serve().link("/configuration"))
    expect(page.locator("#summary")).to_contain_text("error")
    expect(page.locator(".file[open]")).to_contain_text([f"~/{name}" for name in broken])


def test_the_summary_follows_the_settings_and_the_baseline(page, serve, project):
    write(
        project, {"AGENTS.md": "Be brief.", ".agents/skills/py.md": "---\npaths: ['*.py']\n---\nx"}
    )
    page.goto(serve().link("/configuration"))
    summary = page.locator("#summary")
    expect(summary.locator(".tag")).to_have_count(1)  # the CLI has no path rules

    write(project, {".handrail/check.yaml": "runtimes: [openhands-sdk]\n"})
    page.reload()
    expect(summary).to_contain_text("Nothing is wrong")

    write(project, {**hooks_file(PreToolUse="./gone.sh"), ".handrail/check.yaml": "runtime: x\n"})
    apply(baseline.plan(check(project, Settings()), project / baseline.NAME))
    page.reload()
    expect(summary).to_contain_text("accepted in the baseline")
    expect(summary).not_to_contain_text("Nothing is wrong")
    expect(page.get_by_role("alert").filter(has_text="check.yaml")).to_be_visible()
    expect(page.locator("#files")).to_contain_text("gone.sh")
    fits(page)


def test_skills_are_searched_sorted_read_and_repaired(page, serve, project):
    write(project, skill("alpha", "Rotates keys.") | skill("beta", text="Long. " * 99))
    agent = "---\nname: critic\ndescription: Finds fault\n---\nRead it."
    write(project, {"AGENTS.md": "Be brief.", ".agents/agents/critic.md": agent})
    write(project, {path: "\ufeff" + text for path, text in skill("marked", text="Mine.").items()})
    write(project, skill("linked", text="Read [this](gone.md) first."))
    page.goto(serve().link("/configuration"))
    expect(page.locator(".file", has_text="linked").locator(".output")).to_be_visible()
    total = re.search(r"about (\d+)", page.locator("#summary").inner_text())[1]
    assert sum(map(int, page.locator("#every-request .number").all_text_contents())) == int(total)
    expect(page.locator("#every-request")).to_contain_text("critic")
    fits(page)

    names = page.locator("#section-Skills summary b")
    page.get_by_label("Sort").select_option("tokens")
    expect(names.first).to_have_text("beta")
    page.get_by_label("Search").fill("rotates")
    expect(names).to_have_text(["alpha"])
    expect(page.locator(".description")).to_have_text("Rotates keys.")

    marked = project / ".agents/skills/marked/SKILL.md"
    expect(page.locator("#repairs .diff")).to_contain_text("marked/SKILL.md")
    marked.write_text(marked.read_text().replace("name: marked", "name: Marked"))
    click(page, "Apply these repairs", "button")
    expect(page.locator("#repairs .error")).to_contain_text("have changed")
    page.reload()
    click(page, "Apply these repairs", "button")
    expect(page.locator("#repairs")).to_have_count(0)
    assert marked.read_text().startswith("---")


def test_servers_with_one_name_are_told_apart(page, serve, project, home):
    def servers(name, *words):
        return {"mcpServers": {name: {"command": words[0], "args": words[1:]}}}

    agent = (
        "---\nname: dba\ndescription: Tunes.\nmcp_servers:\n  db: {command: 'false'}\n---\nTune."
    )
    write(project, {".mcp.json": servers("db", sys.executable, str(WAREHOUSE)), **skill("stock")})
    write(project, {".agents/agents/dba.md": agent})
    write(project, {".agents/skills/stock/.mcp.json": servers("shelf", "false")})
    write(home, {".openhands/mcp.json": servers("db", "false")})
    plugin = {".plugin/plugin.json": {"name": "kit"}, ".mcp.json": servers("db", "touch", "ran")}
    write(project / ".agents/plugins/kit", plugin)
    assert "of the sub-agent dba" in serve(read_only=True).text("/configuration")
    server = serve(trust=True)
    page.goto(server.link("/configuration"))
    expect(page.locator(".server", has_text="plugin kit")).to_contain_text("hidden here")
    refused = server.post("/mcp/test", name="db", file=".agents/plugins/kit/.mcp.json")
    assert "not started" in refused["error"] and not (project / "ran").exists()
    page.on("dialog", lambda dialog: dialog.accept())
    own, agents = (page.locator(".server", has_text=text) for text in ("project's", "sub-agent"))
    for row in (own, agents):
        row.get_by_text("Test", exact=True).click()
    expect(own).to_contain_text("It works")
    expect(agents.locator(".error")).not_to_be_empty()
    fits(page)

    held = []
    page.route("**/mcp/*", lambda route: held.append(route))
    with page.expect_request("**/mcp/test"):
        own.get_by_text("Test", exact=True).click()
    expect(own.locator("output")).to_have_text("Testing…")
    held.pop().abort()
    expect(own).to_contain_text("Handrail is not answering")
    expect(own.locator(".error").first).to_be_in_viewport()
    page.unroute("**/mcp/*")

    for name, left in (("db in ~/.openhands/mcp.json", 4), ("shelf", 3)):
        click(page, f"Remove {name}", "button")
        expect(page.locator(".server")).to_have_count(left)
    assert "db" in (project / ".mcp.json").read_text()
    assert "db" not in (home / ".openhands/mcp.json").read_text()
