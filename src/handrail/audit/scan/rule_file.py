"""Reads one rule in the `threat-rules/v1` format."""

import re
from dataclasses import dataclass
from pathlib import Path

from handrail.formats.nodes import EMPTY, Node
from handrail.formats.strict_yaml import StrictReader
from handrail.guard.policy import BrokenFile, Problem, read_limited
from handrail.record import Json
from handrail.record.tools import SEVERITIES

_REQUIRED = ("id", "version", "title", "severity", "status", "posture", "emit")
_OPTIONAL = ("description", "taxonomy", "match", "correlation", "tests")
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_DURATION_PART = rf"(\d{{1,12}}(?:\.\d+)?)({'|'.join(_SECONDS)})"


@dataclass(frozen=True, slots=True)
class Step:
    condition: str
    line: int


@dataclass(frozen=True, slots=True)
class Example:
    name: str
    matches: bool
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
    tests: tuple[Example, ...]


def read_rule(path: Path) -> Rule:
    """Raises BrokenFile with every mistake in the rule's structure. Conditions are not compiled."""
    reader = StrictReader()
    root = reader.load(read_limited(str(path)))
    rule = root and _rule(reader, root, path)
    if reader.mistakes or not rule:
        raise BrokenFile([Problem(str(path), *mistake) for mistake in sorted(reader.mistakes)])
    return rule


def _rule(reader: StrictReader, root: Node, path: Path) -> Rule | None:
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
    steps, window = _steps(reader, root, fields)
    tests = tuple(_example(reader, node) for node in reader.items("tests", fields.get("tests")))
    if status == "stable" and len({test.matches for test in tests}) < 2:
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


def _steps(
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


def _example(reader: StrictReader, node: Node) -> Example:
    fields = reader.fields(node, (), ("name", "verdict", "events"))
    events = reader.items("events", fields.get("events"), least=1)
    for event in events:
        if not isinstance(event.value, dict):
            reader.report(event, "an event is a mapping, such as {event: {action: file.read}}")
    verdict = reader.text("verdict", fields.get("verdict"), ("match", "no_match"))
    name = reader.text("name", fields.get("name"))
    return Example(name, verdict == "match", tuple(event.value for event in events), node.line)
