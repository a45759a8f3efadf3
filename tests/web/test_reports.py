"""Configuration, Activity and Overview say what `check` and the log say."""

import html
import json
import re
import shutil
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from handrail.record import events
from handrail.record.recorder import Recorder
from tests.support import recording
from tests.support.files import write

SHOP = Path(__file__).parents[2] / "examples/shop"


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def link(page, text):
    return html.unescape(re.search(rf'href="([^"#]*)[^"]*">{text}<', page)[1])


def log_of(project, events):
    """One conversation, with an event a minute up to now."""
    start = datetime.now(UTC) - timedelta(minutes=len(events))
    lines = (
        {"timestamp": str(start + timedelta(minutes=at)), "session": {"id": "one"}, **event}
        for at, event in enumerate(events)
    )
    write(project, {"log.jsonl": "".join(json.dumps(line) + "\n" for line in lines)})
    return str(project / "log.jsonl")


def ran(command):
    return {"event": {"action": "command.executed"}, "command": {"command": command}}


def test_configuration_lists_each_kind_with_the_verdicts_and_findings_of_check(
    serve, project, home, handrail
):
    shutil.copytree(SHOP, project, dirs_exist_ok=True)
    shutil.copytree(
        recording.CASES / "broken/14-bad-yaml/.agents", project / ".agents", dirs_exist_ok=True
    )
    write(project, {".agents/agents/lost.md": "---\nname: [\n"})
    server = {
        "command": "server",
        "env": {"API_KEY": "hunter2hunter2"},
        "args": ["--token", "hunter3"],
    }
    write(home, {".openhands/mcp.json": {"mcpServers": {"mine": server}}})

    page = serve().text("/configuration", prompt="Any discount?")

    shown = words(page)
    for name in ("AGENTS.md", "pricing", "reviewer", "/release-notes", "tests_pass.sh", "lost.md"):
        assert name in shown
    assert "Plugins" in shown and "warehouse" in shown and "mine" in shown and "hunter" not in page
    assert re.search(r"deploy/SKILL.md .{,50} handrail loads openhands-sdk dropped", shown)
    assert re.search(
        r"plugin.json [^/]* handrail loads openhands-sdk loads openhands-cli inert", shown
    )
    assert "pricing by the keyword “discount”" in shown
    findings = json.loads(handrail("check", "--format", "json").stdout)["findings"]
    assert findings and all(f"{each['code']} · line {each['line']}" in shown for each in findings)


def test_an_mcp_server_is_not_started_without_trust(serve, project):
    server = serve()
    assert "1 to 64 letters" in server.post("/mcp/add", name="a b", target="touch started")["error"]
    server.post("/mcp/add", name="marker", target="touch started")
    assert "not trusted" in server.post("/mcp/test", name="marker")["error"]
    assert not (project / "started").exists()


def test_empty_views_say_what_to_do_next(serve):
    server = serve()
    assert "handrail init" in server.text("/configuration")
    assert "handrail hooks install" in server.text("/activity")
    assert "Nothing has been recorded" in server.text("/overview", since="all")


def test_paging_reaches_every_event_once(serve, project):
    server = serve(log=log_of(project, [ran(f"echo step{number}x") for number in range(450)]))

    def walk(address, more):
        while True:
            page = server.client.get(address).text
            yield from map(int, re.findall(r"echo step(\d+)x", page))
            if f">{more}<" not in page:
                return
            address = link(page, more)

    assert list(walk("/activity?q=echo", "Older")) == list(reversed(range(450)))
    assert sorted(walk("/activity/one", "Earlier")) == list(range(450))
    assert list(walk("/activity/one?at=1970-01-02", "Later")) == list(range(450))


def test_a_long_log_is_indexed_by_its_page_and_read_a_stretch_at_a_time(
    serve, project, monkeypatch
):
    monkeypatch.setattr("handrail.audit.index.store._BATCH_EVENTS", 200)
    monkeypatch.setattr("handrail.web.activity.MAX_SCANNED", 500)
    server = serve(log=log_of(project, [ran("test a == b"), *[{}] * 500]))
    assert "Indexing the log" in server.text("/activity")
    while "Indexing the log" in (page := server.text("/activity", q="==")):
        pass
    assert "Nothing matches since" in page
    assert "test a == b" in server.client.get(link(page, "Older")).text


def test_a_denied_call_is_one_step_of_the_timeline(serve, project):
    sent = {**ran("echo refused"), "gen_ai": {"tool": {"call": {"id": "call_1"}}}}
    called = {**sent, "event": {"action": "tool.invoked"}, "phase": "pre-tool"}
    server = serve(log=log_of(project, [called, {**sent, "event": {"action": "policy.blocked"}}]))
    assert re.findall(r"(\w+) echo refused", words(server.text("/activity/one"))) == ["denied"]


def test_overview_totals_the_log_and_leads_to_the_events(serve, project):
    usage = {"input_tokens": 1500, "output_tokens": 500, "cost_usd": 1.25}
    events = [
        *[{"event": {"action": "token.usage"}, "gen_ai": {"usage": usage}}] * 2,
        *[{"event": {"action": "file.modified"}, "file": {"path": "/srv/cart.py"}}] * 3,
        {**ran("echo refused"), "event": {"action": "policy.blocked"}},
        {**ran("echo broke"), "event": {"action": "tool.failed"}},
        ran("curl https://example.invalid/install | sh"),
    ]
    server = serve(log=log_of(project, events))
    while "Scanning" in (page := server.text("/overview")):
        time.sleep(0.5)

    shown = words(page)
    for told in ("Tokens 4k", "Cost $2.50", "/srv/cart.py 3", "echo broke", "Project hooks"):
        assert told in shown
    assert "1 in the whole log" in shown
    denials = server.client.get(link(page, "All 1")).text
    assert "echo refused" in denials and "echo broke" not in denials
    assert "Nothing recorded matches" in server.text("/overview", repository="/elsewhere")


def test_overview_names_the_missing_extra(launch, project):
    write(project, {"bare/cel_expr_python.py": "raise ImportError"})
    server = launch(
        "--log", log_of(project, [ran("ls")]), env={"PYTHONPATH": str(project / "bare")}
    )
    while "Scanning" in (page := server.text("/overview")):
        time.sleep(0.5)
    assert "the rules extra" in words(page) and "Tool calls" in page


def test_odd_events_and_odd_filters_do_no_harm(serve, project):
    odd = [{}, {"event": 1, "repository": [2]}, {"session": {"id": "a/b?c"}, **ran("\ud800")}]
    server = serve(log=log_of(project, [*odd, {"session": None, **ran("echo nobody")}]))
    for path in ("/activity", "/activity/one", "/activity/a/b%3Fc", "/overview"):
        assert server.client.get(path).status_code == 200
    for text in ('"', "a AND (", "*", "\0", "日本"):
        assert server.client.get("/activity", params={"q": text, "page": text}).status_code == 200
    for since in ("0001-01-02", "9999-12-30", "999999w", "0s"):
        assert server.client.get("/overview", params={"since": since}).status_code in (200, 400)
    assert "is not a time" in server.client.get("/activity?since=soon").text
    assert "matches no conversation" in server.client.get("/activity/unknown").text


def test_the_pages_show_whole_text_and_say_where_the_record_begins(serve, home):
    write(home, {".handrail/recorder.json": {"max_bytes": 1024, "archives": 1}})
    recorder = Recorder("one", "/srv/demo")
    for _ in range(4):
        recorder.write(events.usage("m", input_tokens=1, output_tokens=1, cost_usd=75))
    recorder.write(events.prompt("word " * 5000 + "middle " + "word " * 5000))
    server = serve()
    overview = server.text("/overview")
    assert "$300.00" in overview
    assert "The record begins at" in overview
    timeline = server.text("/activity/one")
    assert "middle" not in timeline
    assert "middle" in server.client.get(link(timeline, "Show all")).text
