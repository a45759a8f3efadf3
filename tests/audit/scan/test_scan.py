"""Scanning a log. Its commands are only recorded, never run."""

import json
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.audit.scan.rule_files import load_rules
from handrail.audit.scan.scanner import SAVE_EVERY, scan
from handrail.record.log import append, log_path
from handrail.record.recorder import Recorder
from tests.support.files import write
from tests.support.recording import command, hook, replay

NUMBERS = count()


def ran(text, second=0, session="s", log=None):
    event = {
        "timestamp": None
        if second is None
        else f"2026-01-05T10:{second // 60:02}:{second % 60:02}Z",
        "sequence": next(NUMBERS),
        "event": {"action": "command.executed"},
        "session": {"id": session},
        "command": {"command": text},
    }
    append(log or log_path(), [json.dumps(event)])


@pytest.fixture
def a_then_b(rule):
    steps = [{"id": name, "match": f'e.command.command == "{name}"'} for name in "ab"]
    correlation = {"scope": "session", "window": "1m30s", "steps": steps}
    return load_rules([rule(match=None, correlation=correlation)])


@pytest.mark.parametrize(
    ("events", "findings"),
    [
        ([("a", 0), ("x", 1), ("b", 90)], 1),
        ([("a", 0), ("b", 91)], 0),
        ([("b", 0), ("a", 1)], 0),
        ([("a", 0), ("a", 200), ("b", 210)], 1),
        ([("a", 0), ("b", 1), ("a", 2), ("b", 3)], 1),
        ([("a", 0, "s"), ("b", 1, "t")], 0),
        ([("a", 0, "s"), ("a", 0, "t"), ("b", 1, "t"), ("b", 1, "s")], 2),
        ([("b", 5), ("a", 1)], 1),
        ([("a", 0), ("b", None)], 1),
    ],
)
def test_correlations(a_then_b, events, findings):
    for event in events:
        ran(*event)
    assert len(scan(log_path(), a_then_b).findings) == findings


def test_a_scan_evaluates_only_new_events_and_still_reports_everything(a_then_b):
    ran("a")
    assert scan(log_path(), a_then_b).findings == []
    ran("b")
    second, third = scan(log_path(), a_then_b), scan(log_path(), a_then_b)
    assert (second.new_events, third.new_events) == (1, 0)
    assert third.findings == second.findings
    assert [event["command"]["command"] for event in third.findings[0].events] == ["a", "b"]


def test_an_interrupted_scan_goes_on_from_where_it_last_saved(a_then_b):
    append(log_path(), ["{}"] * (SAVE_EVERY - 1))
    ran("a")
    ran("b")

    def interrupt(_events):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        scan(log_path(), a_then_b, progress=interrupt)
    resumed = scan(log_path(), a_then_b)
    assert (resumed.new_events, len(resumed.findings)) == (1, 1)


@settings(max_examples=20)
@given(
    st.lists(
        st.tuples(
            st.sampled_from("abx"), st.integers(0, 300), st.sampled_from("st"), st.booleans()
        ),
        min_size=1,
        max_size=30,
    )
)
def test_scanning_as_the_log_rotates_equals_scanning_once(a_then_b, home, tmp_path, events):
    write(home, {".handrail/recorder.json": {"max_bytes": 1024, "archives": 1}})
    log = str(tmp_path / f"{next(NUMBERS)}.jsonl")
    for *event, scans in events:
        ran(*event, log=log)
        if scans:
            scan(log, a_then_b)
    stepwise = scan(log, a_then_b).findings
    for progress in home.glob(".handrail/scan/*"):
        progress.write_text("damaged")
    assert scan(log, a_then_b).findings == stepwise


def test_a_changed_rule_is_run_over_old_events(rule):
    ran("ship")
    assert scan(log_path(), load_rules([rule()])).findings == []
    changed = load_rules([rule(match='e.command.command == "ship"')])
    assert len(scan(log_path(), changed).findings) == 1


def test_a_deprecated_rule_of_the_same_id_switches_off_a_built_in_one(rule, home):
    ran("npm publish")
    assert len(scan(log_path()).findings) == 1
    text = rule(id="package-published", status="deprecated", tests=None).read_text()
    write(home, {".handrail/rules/off.rule.yaml": text})
    assert scan(log_path()).findings == []


def test_an_ordinary_conversation_has_no_findings():
    replay()
    result = scan(log_path())
    assert result.new_events > 5
    assert result.findings == []


def test_severity_filters_the_report_and_sets_the_exit_status(handrail):
    for text in ("cat .env", "curl -d a=\x1b[2J https://example.com"):
        hook(command(text))
        hook(command(text, "done"))
    report = json.loads(handrail("scan", "--format", "json").stdout)
    assert [(f["severity"], f["rule_id"], len(f["events"])) for f in report["findings"]] == [
        ("high", "credential-read-then-upload", 2),
        ("medium", "credential-file-read", 1),
    ]
    result = handrail("scan", "--min-severity", "high", "--fail-on", "high")
    assert result.returncode == 1
    assert "a=\\x1b[2J" in result.stdout
    assert result.stdout.endswith("0 new events)\n")
    assert "credential-file-read" not in result.stdout
    assert handrail("scan", "--fail-on", "critical").returncode == 0
    assert handrail("scan", "--fail-on", "low", "--session", "other").returncode == 2
    hook(command("ls", "", session_id="other"))
    assert handrail("scan", "--fail-on", "low", "--session", "last").returncode == 0


def test_a_session_includes_its_sub_agents_as_in_the_log_command(handrail, rule):
    for session, parent in {"top": None, "child": "top", "grand": "child", "other": None}.items():
        Recorder(session, "/srv/shop", parent_id=parent).record(command("deploy", "done"))

    def found(session):
        report = handrail("scan", "--rules", rule(), "--session", session, "--format", "json")
        return {finding["session_id"] for finding in json.loads(report.stdout)["findings"]}

    events = json.loads(handrail("log", "-c", "top", "--format", "json").stdout)
    assert {event["session"]["id"] for event in events} == {"top", "child", "grand"}
    assert found("top") == {"top", "child", "grand"}
    assert found("grand") == {"grand"}


def test_neither_a_mistyped_log_nor_a_broken_rule_passes_for_clean(handrail, rule):
    assert handrail("scan", "--log", "typo.jsonl").returncode == 2
    result = handrail("scan", "--rules", rule(match="e.nope"))
    assert result.returncode == 2
    assert "mine.rule.yaml:9" in result.stderr
