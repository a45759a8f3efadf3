"""Validate rules, run their embedded tests, and install rules that pass."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from handrail.audit.scan.conditions import Condition, ConditionError, Fields
from handrail.audit.scan.matching import Matcher
from handrail.audit.scan.predicates import Definitions, PredicateError
from handrail.audit.scan.rule_files import SUFFIX, Rules, expand_condition, read_rules, user_folder
from handrail.audit.scan.spec import RuleTest, Unsupported
from handrail.edits import Plan
from handrail.guard.policy import InvalidFile, Problem

_VERDICTS = ("matches, and should not", "should match, and does not")


def lint(paths: Sequence[Path] = ()) -> Rules:
    found = read_rules(paths)
    for definitions in found.definitions:
        found.problems += _test_predicates(definitions)
    for rule in list(found.rules):
        try:
            found.problems += _test_rule(Matcher(rule))
        except InvalidFile as broken:
            found.problems += broken.problems
        except Unsupported as needs:
            found.rules.remove(rule)
            found.set_aside.append(needs.of(rule.path))
    found.problems.sort()
    return found


def plan_install(paths: Sequence[Path]) -> tuple[Plan, Rules]:
    """Plan to install the rules, replacing any of the same id. Raise if one has a problem."""
    found = lint(paths)
    # Beacon reads some command lines further than we do, which must not cost the rest of its pack.
    parsing = {str(r.path) for r in found.rules if "parsed_commands" in repr(r.steps)}
    predicates = [each for pack in found.definitions for each in pack.predicates.values()]
    parsing |= {str(each.path) for each in predicates if "parsed_commands" in repr(each)}
    differing = [p for p in found.problems if p.path in parsing and p.message.endswith(_VERDICTS)]
    found.rules = [r for r in found.rules if all(p.path != str(r.path) for p in differing)]
    if found.problems != differing or not found.rules:
        raise InvalidFile(found.problems or found.set_aside)
    for each in differing:
        outcome = "set aside" if each.path.endswith(SUFFIX) else "added, though"
        found.set_aside.append(each._replace(message=f"{outcome}: {each.message}"))
    plan = Plan(user_folder())
    for rule in found.rules:
        plan.write(rule.id + SUFFIX, rule.path.read_bytes())
    # The installed rules are one pack, in which a predicate can have only one definition.
    files = read_rules().definitions[-1].files
    for definitions in found.definitions:
        files |= definitions.files
    together = Definitions()
    for name, file in files.items():
        together.read(file)
        plan.write(name, file.read_bytes())
    return plan, found


def _test_rule(matcher: Matcher) -> Iterator[Problem]:
    for test in matcher.rule.tests:
        hits = [hit for event in test.events if (hit := matcher.hit(Fields(event), None))]
        yield from _compare(matcher.rule.path, test, matched=any(matcher.matches(hits)))
    if matcher.failure:
        yield matcher.failure


def _test_predicates(definitions: Definitions) -> Iterator[Problem]:
    compiled = cache(lambda source: Condition(expand_condition(source, definitions)))
    for predicate in definitions.predicates.values():
        for source, test in predicate.tests:
            try:
                matched = any(compiled(source).holds(Fields(event)) for event in test.events)
                yield from _compare(predicate.path, test, matched=matched)
            except (ConditionError, PredicateError) as error:
                yield Problem(str(predicate.path), test.line, f"in the test `{test.name}`, {error}")
            except Unsupported:
                pass  # The rules that call it are set aside, each with the reason.


def _compare(path: Path, test: RuleTest, *, matched: bool) -> Iterator[Problem]:
    if matched != test.should_match:
        how = _VERDICTS[test.should_match]
        yield Problem(str(path), test.line, f"the test `{test.name}` {how}")
