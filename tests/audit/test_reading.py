import json
import shutil
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest

from handrail.audit.index.search import Filter, latest_seq, search
from handrail.audit.index.store import open_index, refresh
from handrail.audit.index.totals import Scope, conversations, most_edited, totals
from handrail.record import events, merged, tool_events
from handrail.record.log import append, log_path
from handrail.record.recorder import Recorder
from tests.support.files import write
from tests.support.recording import SAVED, SESSION, command, edit, logged, replay


def at(minute):
    return datetime(2026, 9, 10, 8, minute, tzinfo=UTC)


def put(event, minute=0, session="one", **keywords):
    stamped = merged(event, {"timestamp": at(minute).isoformat()})
    assert Recorder(session, "/srv/demo", **keywords).write(stamped)


def found(limit=None, **criteria):
    with open_index(log_path()) as db:
        return [hit.time.minute for hit in search(db, Filter(**criteria), limit)]


@pytest.fixture
def history():
    put(events.prompt("Fix the Café greeting, 挨拶を直す"), 1)
    put(tool_events.completed(edit("/srv/demo/src/app.py", "a\n", "greeting\n"))[0], 16)
    put(tool_events.completed(edit("src/app.py", "a\n", "b\n"))[0], 17, "kid", parent_id="one")
    put(tool_events.completed(edit("/srv/demo/src/myapp.js", "a\n", "b\n"))[0], 31, "two")
    put(events.rejected(command('make test && echo "ok"')), 46, "two")
    put(events.usage("paid", input_tokens=10, output_tokens=1, cost_usd=0.5), 14)
    put(events.usage("free", input_tokens=5, output_tokens=2), 20, "kid", parent_id="one")


@pytest.mark.parametrize(
    ("criteria", "minutes"),
    [
        ({}, [1, 14, 16, 17, 20, 31, 46]),
        ({"limit": 2}, [31, 46]),
        ({"conversation": "one"}, [1, 14, 16, 17, 20]),
        ({"conversation": "kid"}, [17, 20]),
        ({"actions": ["file.modified", "approval"]}, [16, 17, 31, 46]),
        ({"severities": ["medium"]}, [46]),
        ({"path": "app.py"}, [16, 17]),
        ({"path": "./src/"}, [16, 17, 31]),
        ({"path": "*.js"}, [31]),
        ({"since": at(16), "until": at(20)}, [16, 17]),
        ({"text": "greet"}, [1, 16]),
        ({"text": "cafe GREETING"}, [1]),
        ({"text": "直す"}, [1]),
        ({"text": 'echo "ok'}, [46]),
        ({"text": "&&"}, [46]),
        ({"text": "greeting OR make"}, []),
        ({"text": "greeting", "actions": ["file.*"], "since": at(2)}, [16]),
    ],
)
def test_filters(history, criteria, minutes):
    assert found(**criteria) == minutes


@pytest.mark.parametrize(
    ("path", "minutes"),
    [
        ("app/[id]/page.tsx", [1]),
        ("/srv/demo/app/[id]/page.tsx", [1]),
        ("app/[id]/*.tsx", [1]),
        ("app/[[...slug]]", [3]),
        ("app/[a-j]/page.tsx", [2]),
        ("src/**/*.py", [4, 5, 7]),
        ("./src/*.py", [4, 7]),
        ("src/*", [4, 5, 7]),
        ("*.{md,tsx}", [1, 2, 3, 6]),
        ("~/notes.md", [6]),
        ("~/*.md", [6]),
        ("src/old.py", [7]),
        ("lib/new.py", [7]),
        ("[", []),
        ("app/[id]/*.[jt]sx", [1]),
        ("app/[[...slug]]/*.[jt]s?", [3]),
        ("docs/{a,b}.txt", [8]),
        ("~\0", []),
    ],
)
def test_paths(home, path, minutes):
    names = ["app/[id]/page.tsx", "app/i/page.tsx", "app/[[...slug]]/page.tsx", "src/auth.py"]
    for minute, name in enumerate([*names, "src/deep/er.py", f"{home}/notes.md"], 1):
        put(tool_events.completed(edit(name, "a\n", "b\n"))[0], minute)
    moved = {"file": {"path": "lib/new.py", "previous_path": "src/old.py"}}
    put(tool_events.event("file.modified", "Moved") | moved, 7)
    put(tool_events.completed(edit("docs/{a,b}.txt", "a\n", "b\n"))[0], 8)
    assert found(path=path) == minutes


def test_a_model_takes_in_the_conversations_that_used_it(history):
    assert found(model="paid") == [1, 14, 16, 17]
    assert found(model="free", actions=["file"]) == [16, 17]
    assert found(model="unused") == []


def test_a_subagent_joins_its_parent_once_that_is_known():
    put(events.prompt("Delegate."), 1)
    put(events.reply("Logged by its hooks."), 2, "kid")
    assert found(conversation="one") == [1]
    put(events.subagent_stopped("finished"), 3, "kid", parent_id="one")
    put(events.reply("And again."), 4, "kid")
    assert found(conversation="one") == [1, 2, 3, 4]
    with open_index(log_path()) as db:
        [whole] = conversations(db, Scope(), None)
    assert (whole.id, whole.totals.events) == ("one", 4)


def test_the_last_release_s_index_is_replaced(history, home):
    write(home, {".handrail/index/0123.v2.sqlite": "old"})
    assert len(found()) == 7
    assert not list(home.glob(".handrail/index/*.v2.*"))


def test_totals_are_exact_for_any_period(history):
    with open_index(log_path()) as db:
        for start, end in [(0, 59), (14, 32), (16, 17), (15, 45), (2, 15)]:
            period = {"since": at(start), "until": at(end)}
            assert totals(db, "all", Scope(**period))[""].events == len(found(**period))
        two, one = conversations(db, Scope(), None)
        assert (two.id, two.totals.denials) == ("two", 1)
        assert (one.title[:7], one.totals.edits, one.totals.tokens) == ("Fix the", 2, 18)
        assert most_edited(db, Scope(), 1) == [("/srv/demo/src/app.py", 2)]


def test_an_unknown_price_is_never_zero(history, handrail):
    report = json.loads(handrail("usage", "--format", "json").stdout)
    costs = [(row["model"], row["cost_usd"]) for row in report["by_model"]]
    assert costs == [("paid", 0.5), ("free", None)]
    assert [row["total_tokens"] for row in report["by_conversation"]] == [18]
    assert [row["repository"] for row in report["by_repository"]] == ["/srv/demo"]
    text = handrail("usage", env={"TZ": "WEST+9"}).stdout
    assert all(part in text for part in ("unknown", "≥ $0.5000", "2026-09-09"))


def test_the_index_follows_rotation_and_forgets_what_retention_drops(home):
    write(home, {".handrail/recorder.json": {"max_bytes": 2048, "archives": 2}})
    with open_index(log_path()) as db:
        for minute in range(40):
            put(events.prompt(f"word{minute}"), minute)
            if minute % 20 < 8:  # in between, rotation overtakes the index
                refresh(db, log_path())
                kept = logged()
                assert [hit.event for hit in search(db, Filter(text="word"))] == kept
                assert totals(db, "all", Scope())[""].events == len(kept)
        assert db.execute("SELECT count(*) FROM words('word20')").fetchone() == (0,)


def test_late_arrivals_are_found_after_a_mark():
    put(events.prompt("first"), 30)
    with open_index(log_path()) as db:
        mark = latest_seq(db)
        put(events.reply("from the transcript"), 10)
        refresh(db, log_path())
        assert [hit.time.minute for hit in search(db, Filter(), after=mark)] == [10]


def test_odd_lines_and_a_damaged_index_do_no_harm(home, handrail):
    odd = (
        '{"timestamp":7,"event":[],"session":{"id":"\\ud800"},"gen_ai":{"usage":{"cost_usd":"x"}}}'
    )
    append(log_path(), ["not json", "[]", *[odd] * 30])
    assert len(found()) == 30
    next(home.glob(".handrail/index/*.sqlite")).write_text("damaged" * 999)
    assert len(handrail("log").stdout.splitlines()) == 30
    Path(log_path()).unlink()
    assert found() == []


def test_odd_events_and_options_give_no_traceback(handrail):
    linked = {"event": {"action": "tool.linked"}, "links": ["a"], "mcp": {"server": "tickets"}}
    append(log_path(), [json.dumps({"event": {"id": "a"}, "mcp": 5}), json.dumps(linked)])
    with open_index(log_path()) as db:
        assert search(db, Filter())[0].event["mcp"] == {"server": "tickets"}
        assert totals(db, "all", Scope(model="\udcff")) == {}
    assert handrail("log", "-n", "9" * 30).returncode == 2


def test_a_real_conversation_reads_as_a_timeline(home, handrail):
    shutil.copytree(SAVED, home / ".openhands/conversations" / SAVED.name)
    replay()
    text = handrail("log", "--conversation", SESSION[:6]).stdout
    assert '+    return "Hi " + name' in text
    assert "[reviewer] cat app.py" in text
    assert "Deleting files is not allowed." in text
    assert text.count("echo two") == 1
    pair = json.loads(handrail("log", "--text", "echo two", "--format", "json").stdout)
    assert [event["gen_ai"]["tool"]["call"]["id"] for event in pair] == ["call_3_1"] * 2


def test_control_characters_stay_text(handrail):
    nasty = "\x1b]0;title\x07\rfake\x9b\u202e"
    put(events.prompt(nasty), session=nasty)
    put(tool_events.completed(edit(nasty, "", nasty))[0], session=nasty)
    for options in ([], ["--list"], ["-c", "last"]):
        text = handrail("log", *options).stdout
        assert "\\x1b]0;title\\x07\\rfake" in text
        assert text.replace("\n", "").isprintable()


def test_follow_shows_what_arrives(home):
    write(home, {".handrail/recorder.json": {"max_bytes": 1024}})
    put(events.prompt("before"))
    following = ["handrail", "log", "--follow", "--action", "prompt"]
    with subprocess.Popen(following, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert "before" in process.stdout.readline()
            put(events.reply("unwanted"))
            put(events.prompt("after"))
            assert "after" in process.stdout.readline()
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--since", "soon"], "not a time"),
        (["-c", "zz"], "no conversation"),
        (["--log", "x"], "no log"),
    ],
)
def test_mistakes_are_named(handrail, options, cause):
    result = handrail("log", *options)
    assert result.returncode == 2
    assert cause in result.stderr
