"""Validate rules, run their embedded tests, and install rules that pass."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from handrail.audit.scan.conditions import Fields
from handrail.audit.scan.matching import Matcher
from handrail.audit.scan.rule_files import SUFFIX, Rule, read_rules, user_folder
from handrail.edits import Plan
from handrail.guard.policy import InvalidFile, Problem


class LintResult(NamedTuple):
    rules: list[Rule]
    problems: list[Problem]


def lint(paths: Sequence[Path] = ()) -> LintResult:
    rules, problems = read_rules(paths)
    for rule in rules:
        try:
            problems += _run_tests(Matcher(rule))
        except InvalidFile as broken:
            problems += broken.problems
    return LintResult(rules, sorted(problems))


def plan_install(paths: Sequence[Path]) -> tuple[Plan, list[Rule]]:
    """Plan to install the rules, replacing any of the same id. Raise if one has a problem."""
    rules, problems = lint(paths)
    if problems:
        raise InvalidFile(problems)
    plan = Plan(user_folder())
    for rule in rules:
        plan.write(rule.id + SUFFIX, rule.path.read_bytes())
    return plan, rules


def _run_tests(matcher: Matcher) -> Iterator[Problem]:
    for test in matcher.rule.tests:
        hits = [hit for event in test.events if (hit := matcher.hit(Fields(event), None))]
        if any(matcher.matches(hits)) != test.should_match:
            how = "should match, and does not" if test.should_match else "matches, and should not"
            yield Problem(str(matcher.rule.path), test.line, f"the test `{test.name}` {how}")
