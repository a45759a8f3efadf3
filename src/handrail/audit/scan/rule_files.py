"""Find, read and validate rule files: the built-in ones, and those that the user has added."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from handrail.edits import Plan
from handrail.errors import HandrailError
from handrail.formats.nodes import EMPTY, Node
from handrail.formats.strict_yaml import StrictReader
from handrail.guard.policy import InvalidFile, Problem, read_limited
from handrail.places import state_dir
from handrail.record import Json
from handrail.record.tool_events import SEVERITIES

BUILTIN = Path(__file__).with_name("builtin")
SUFFIX = ".rule.yaml"
_REQUIRED = ("id", "version", "title", "severity", "status", "posture", "emit")
_OPTIONAL = ("description", "taxonomy", "match", "correlation", "tests")
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_DURATION_PART = rf"(\d{{1,12}}(?:\.\d+)?)({'|'.join(_SECONDS)})"


@dataclass(frozen=True, slots=True)
class Step:
    condition: str
    line: int


@dataclass(frozen=True, slots=True)
class RuleTest:
    name: str
    should_match: bool
    events: tuple[Json, ...]
    line: int


@dataclass(frozen=True, slots=True)
class Rule:
    path: Path
    id: str
    version: int
    title: str
    description: str
    severity: str
    status: str
    posture: str
    reason: str
    steps: tuple[Step, ...]  # One, unless the rule is a correlation.
    window: float  # In seconds.
    tests: tuple[RuleTest, ...]


def user_folder() -> Path:
    return Path(state_dir(), "rules")


def load_rules(paths: Sequence[Path] = ()) -> list[Rule]:
    """Return the rules under `paths`, or else all installed rules. Raise if one is broken."""
    rules, problems = read_rules(paths)
    if problems:
        raise InvalidFile(problems)
    return rules


def read_rules(paths: Sequence[Path] = ()) -> tuple[list[Rule], list[Problem]]:
    """Return the valid rules and the others' problems. An added rule overrides a built-in one."""
    packs = [list(_expand(paths))] if paths else [_files_in(BUILTIN), _files_in(user_folder())]
    rules: dict[str, Rule] = {}
    problems = []
    for files in packs:
        pack: dict[str, Rule] = {}
        for file in dict.fromkeys(files):
            try:
                rule = _read_rule(file)
            except InvalidFile as broken:
                problems += broken.problems
                continue
            if (first := pack.setdefault(rule.id, rule)) is not rule:
                problems.append(Problem(str(file), 1, f"{first.path} has the id `{rule.id}` too"))
        rules |= pack
    return [rules[name] for name in sorted(rules)], problems


def plan_removal(name: str) -> Plan:
    files = [file for file in _files_in(user_folder()) if file.name == name + SUFFIX]
    if not files:
        raise HandrailError(f"`{name}` is not among the rules that you added to {user_folder()}")
    plan = Plan(user_folder())
    plan.delete(files[0])
    return plan


def summary(rule: Rule) -> dict[str, object]:
    fields = ("id", "version", "title", "description", "severity", "status", "posture")
    return {
        **{field: getattr(rule, field) for field in fields},
        "kind": "match" if len(rule.steps) == 1 else "correlation",
        "source": "built-in" if rule.path.parent == BUILTIN else str(rule.path),
    }


def _expand(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        files = _files_in(path) if path.is_dir() else [path]
        if not files:
            raise HandrailError(f"{path} holds no rules: their names end in {SUFFIX}")
        yield from files


def _files_in(folder: Path) -> list[Path]:
    # macOS leaves `._name` beside each file in an archive.
    return sorted(folder.rglob(f"[!.]*{SUFFIX}"))


def _read_rule(path: Path) -> Rule:
    """Return the rule, or raise `InvalidFile` with every error. Conditions are not compiled."""
    reader = StrictReader()
    root = reader.load(read_limited(str(path)))
    rule = _build_rule(reader, root, path) if root else None
    if reader.mistakes or not rule:
        raise InvalidFile([Problem(str(path), *mistake) for mistake in sorted(reader.mistakes)])
    return rule


def _build_rule(reader: StrictReader, root: Node, path: Path) -> Rule | None:
    if not (fields := reader.fields(root, _OPTIONAL, _REQUIRED)):
        return None

    def text(key: str, *choices: str) -> str:
        return reader.text(key, fields.get(key), choices)

    name, status = text("id"), text("status", "experimental", "stable", "deprecated")
    if name and not re.fullmatch("[a-z0-9][a-z0-9-]{0,199}", name):
        reader.report(fields["id"], "`id` may hold only lowercase letters, digits and hyphens")
    version = fields["version"].value if "version" in fields else 1
    if type(version) is not int or version < 1:
        reader.report(fields["version"], "`version` must be a whole number, 1 or more")
    emit = reader.fields(fields["emit"], (), ("reason",)) if "emit" in fields else {}
    steps, window = _read_steps(reader, root, fields)
    tests = tuple(_read_test(reader, node) for node in reader.items("tests", fields.get("tests")))
    if status == "stable" and len({test.should_match for test in tests}) < 2:
        reader.report(root, "a stable rule needs both a `match` and a `no_match` test")
    elif status == "experimental" and not tests:
        reader.report(root, "a rule needs at least one entry under `tests`")
    return Rule(
        path=path,
        id=name,
        version=version,
        title=text("title"),
        description=(fields.get("description", EMPTY).spelling or "").strip(),
        severity=text("severity", *SEVERITIES),
        status=status,
        posture=text("posture", "detect", "enforce-capable"),
        reason=reader.text("reason", emit.get("reason")),
        steps=steps,
        window=window,
        tests=tests,
    )


def _read_steps(
    reader: StrictReader, root: Node, fields: dict[str, Node]
) -> tuple[tuple[Step, ...], float]:
    if ("match" in fields) == ("correlation" in fields):
        reader.report(root, "a rule needs exactly one of `match` and `correlation`")
        return (), 0
    if match := fields.get("match"):
        return (Step(reader.text("match", match), match.line),), 0
    correlation = reader.fields(fields["correlation"], (), ("scope", "window", "steps"))
    reader.text("scope", correlation.get("scope"), ("session",))
    window = reader.text("window", correlation.get("window"))
    seconds = sum(float(n) * _SECONDS[unit] for n, unit in re.findall(_DURATION_PART, window))
    if window and not (seconds and re.fullmatch(f"(?:{_DURATION_PART})+", window)):
        reader.report(correlation["window"], "`window` must be a duration such as 90s or 1h30m")
    steps = []
    for node in reader.items("steps", correlation.get("steps"), least=2):
        match = reader.fields(node, (), ("id", "match")).get("match")
        steps.append(Step(reader.text("match", match), (match or node).line))
    return tuple(steps), seconds


def _read_test(reader: StrictReader, node: Node) -> RuleTest:
    fields = reader.fields(node, (), ("name", "verdict", "events"))
    events = reader.items("events", fields.get("events"), least=1)
    for event in events:
        if not isinstance(event.value, dict):
            reader.report(event, "an event is a mapping, such as {event: {action: file.read}}")
    verdict = reader.text("verdict", fields.get("verdict"), ("match", "no_match"))
    name = reader.text("name", fields.get("name"))
    return RuleTest(name, verdict == "match", tuple(event.value for event in events), node.line)
