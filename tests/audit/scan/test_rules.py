"""The rule format, its conditions, and `handrail rules`."""

import json

import pytest

from handrail.audit.scan.conditions import Condition, Fields
from handrail.audit.scan.lint import lint
from handrail.audit.scan.rule_files import user_folder
from tests.support.extras import run_without

STEPS = [{"id": "a", "match": "true"}, {"id": "b", "match": "true"}]


def test_the_built_in_rules_pass_their_tests_of_both_kinds():
    result = lint()
    assert result.problems == []
    assert len(result.rules) >= 20
    assert all({test.should_match for test in rule.tests} == {True, False} for rule in result.rules)


@pytest.mark.parametrize(
    ("condition", "event", "holds"),
    [
        ('e.file.path == "" && e.command.exit_code == 0 && !e.approval.required', {}, True),
        ('e.file.path.contains("a")', {"file": "a"}, False),
        ("e.command.exit_code == 0", {"command": {"exit_code": "x"}}, True),
        ("e.gen_ai.usage.cost_usd > 1.5", {"gen_ai": {"usage": {"cost_usd": 2}}}, True),
        ("has(e.command.exit_code)", {"command": {"exit_code": 0}}, True),
        ("has(e.file)", {"command": {}}, False),
        ("1 / e.command.exit_code == 1", {}, False),
        (r'e.message.matches("b\\d$")', {"message": "a\0\ud800b1"}, True),
        ('matches(e.message, "^a")', {"message": "ab"}, True),
        (
            'e.message == ".matches(has(e.x))" // .matches("(")',
            {"message": ".matches(has(e.x))"},
            True,
        ),
        ('e.message.lowerAscii() in ["a"]', {"message": "A"}, True),
        ('e.message.matches("(a+)+$")', {"message": "a" * 4000 + "!"}, False),
        (
            '"x" in e.gen_ai.response.finish_reasons',
            {"gen_ai": {"response": {"finish_reasons": ["x"]}}},
            True,
        ),
        (
            'e.gen_ai.tool.call.arguments.contains("Zoë")',
            {"gen_ai": {"tool": {"call": {"arguments": {"name": "Zoë"}}}}},
            True,
        ),
    ],
)
def test_conditions(condition, event, holds):
    assert Condition(condition).holds(Fields(event)) is holds


def correlation(**changes):
    fields = {"scope": "session", "window": "1m", "steps": STEPS, **changes}
    return {"match": None, "correlation": fields}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"match": 'e.fil.path == "a"'}, "did you mean `e.file.path`"),
        ({"match": "has(e.fil)"}, "`e.fil` is not a field"),
        ({"match": "e.file.path"}, "true or false"),
        ({"match": "e.file.path =="}, "Syntax error"),
        ({"match": 'false && e.file.path.matches("(?=a)")'}, "RE2 rejects"),
        ({"match": "false"}, "`t` should match"),
        ({"match": None}, "exactly one of"),
        ({"id": "../up"}, "lowercase"),
        ({"version": "1"}, "whole number"),
        ({"severity": "urgent"}, "info, low"),
        ({"title": None}, "`title` is missing"),
        ({"status": "stable"}, "both a `match` and a `no_match`"),
        ({"tests": None}, "at least one"),
        ({"tset": 1}, "unknown key `tset`"),
        (correlation(window=120), "a duration"),
        (correlation(steps=STEPS[:1]), "2 or more"),
        (correlation(scope="host"), "session"),
    ],
)
def test_a_mistake_is_named(rule, changes, cause):
    (problem,) = lint([rule(**changes)]).problems
    assert cause in problem.message


def test_two_rules_cannot_share_an_id(rule, project):
    (project / "other.rule.yaml").write_bytes(rule().read_text().encode("utf-16"))
    (problem,) = lint([project]).problems
    assert "has the id `mine` too" in problem.message


def test_a_rule_is_added_only_if_it_passes(handrail, rule):
    def listed():
        return [file.name for file in user_folder().glob("*")]

    failing = rule(match="false")
    linted = handrail("rules", "lint", failing.name)
    assert (linted.returncode, linted.stdout.split(": ")[0]) == (1, "mine.rule.yaml:11")
    assert handrail("rules", "add", failing).returncode == 2
    assert handrail("rules", "add", rule(), "--dry-run").returncode == 0
    assert listed() == []
    handrail("rules", "add", rule())
    report = json.loads(handrail("rules", "list", "--format", "json").stdout)
    assert "mine" in [entry["id"] for entry in report["rules"]]
    handrail("rules", "remove", "mine")
    assert listed() == []


def test_a_missing_extra_says_what_to_install():
    result = run_without("cel_expr_python", "scan")
    assert result.returncode == 2
    assert "pip install '.[rules]'" in result.stderr
    assert "reverse-shell" in run_without("cel_expr_python", "rules", "list").stdout
