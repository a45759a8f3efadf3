"""Find, read and validate rule files: the built-in ones, and those that the user has added."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from handrail.audit.scan.predicates import SUFFIXES, Definitions, PredicateError, tokens
from handrail.audit.scan.spec import RuleTest, SpecReader, Unsupported
from handrail.edits import Plan
from handrail.errors import HandrailError
from handrail.formats.nodes import EMPTY, Node
from handrail.guard.policy import InvalidFile, Problem
from handrail.places import state_dir
from handrail.record.tool_events import SEVERITIES

BUILTIN = Path(__file__).with_name("builtin")
SUFFIX = ".rule.yaml"
_REQUIRED = ("id", "version", "title", "severity", "status", "posture", "emit")
_OPTIONAL = ("spec", "description", "taxonomy", "match", "correlation", "tests")
_SINCE_1_3 = (
    ".args .cwd .earlier_stages .file_writes .later_stages .parsed_incomplete .runs_read "
    ".socket_redirects .span"
)
_SINCE = {".parsed_commands": (1, 2), **dict.fromkeys(_SINCE_1_3.split(), (1, 3))}
_NOT_DERIVED = (".file_reads", ".script_sends")
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_DURATION_PART = rf"(\d{{1,12}}(?:\.\d+)?)({'|'.join(_SECONDS)})"


@dataclass(frozen=True, slots=True)
class Step:
    condition: str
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
    any_order: bool
    tests: tuple[RuleTest, ...]


@dataclass
class Rules:
    """What reading some packs of rules gave."""

    rules: list[Rule] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    set_aside: list[Problem] = field(default_factory=list)  # valid, but beyond Handrail
    definitions: list[Definitions] = field(default_factory=list)  # of each pack


def user_folder() -> Path:
    return Path(state_dir(), "rules")


def load_rules(
    paths: Sequence[Path] = (), warn: Callable[[Problem], None] | None = None
) -> list[Rule]:
    """Return the rules under `paths`, or else all installed rules. Raise if one is broken."""
    found = read_rules(paths)
    if found.problems:
        raise InvalidFile(found.problems)
    if warn:
        for each in found.set_aside:
            warn(each)
    return found.rules


def read_rules(paths: Sequence[Path] = ()) -> Rules:
    """Read each path as a pack, or else the built-in rules and the added ones, which override."""
    found = Rules()
    rules: dict[str, Rule] = {}
    for pack in paths or (BUILTIN, user_folder()):
        files = [pack] if pack in paths and not pack.is_dir() else _files_in(pack, SUFFIX)
        if paths and not files:
            raise HandrailError(f"{pack} holds no rules: their names end in {SUFFIX}")
        for rule in _read_pack(pack, files, found):
            first = rules.get(rule.id, rule)
            if first.path != rule.path and (paths or first.path in files):
                twice = f"{first.path} has the id `{rule.id}` too"
                found.problems.append(Problem(str(rule.path), 1, twice))
            else:
                rules[rule.id] = rule
    found.rules = [rules[name] for name in sorted(rules)]
    return found


def plan_removal(name: str) -> Plan:
    files = [file for file in _files_in(user_folder(), SUFFIX) if file.name == name + SUFFIX]
    if not files:
        raise HandrailError(f"`{name}` is not among the rules that you added to {user_folder()}")
    plan = Plan(user_folder())
    plan.delete(files[0])
    return plan


def summary(rule: Rule) -> dict[str, object]:
    keys = ("id", "version", "title", "description", "severity", "status", "posture")
    return {
        **{key: getattr(rule, key) for key in keys},
        "kind": "match" if len(rule.steps) == 1 else "correlation",
        "source": "built-in" if rule.path.parent == BUILTIN else str(rule.path),
    }


def expand_condition(condition: str, definitions: Definitions) -> str:
    """Write out the predicates. Raise `Unsupported` if the result is beyond Handrail."""
    expanded = definitions.expand(condition)
    if lacking := next((each for each in tokens(expanded) if each in _NOT_DERIVED), None):
        raise Unsupported(f"`{lacking[1:]}` of `parsed_commands`, which Handrail does not derive")
    return expanded


def _files_in(folder: Path, *suffixes: str) -> list[Path]:
    # macOS leaves `._name` beside each file in an archive.
    return sorted(file for suffix in suffixes for file in folder.rglob(f"[!.]*{suffix}"))


def _read_pack(folder: Path, files: Sequence[Path], found: Rules) -> list[Rule]:
    """Return a pack's valid rules, and note the rest in `found`. Nothing is compiled."""
    definitions, rules = Definitions(), []
    found.definitions.append(definitions)
    for file in (*_files_in(folder, *SUFFIXES), *files):
        try:
            if file in files:
                rules.append(_read_rule(SpecReader(file), definitions))
            else:
                definitions.read(file)
        except InvalidFile as broken:
            found.problems += broken.problems
        except Unsupported as needs:
            found.set_aside.append(needs.of(file))
    return rules


def _read_rule(reader: SpecReader, definitions: Definitions) -> Rule:
    if reader.unsupported:
        raise Unsupported(reader.unsupported)
    root = reader.root
    if not (fields := reader.fields(root, _OPTIONAL, _REQUIRED)):
        reader.raise_mistakes()

    def text(key: str, *choices: str) -> str:
        return reader.text(key, fields.get(key), choices)

    name, version = reader.identity("id", fields)
    status = text("status", "experimental", "stable", "deprecated")
    emit = reader.fields(fields["emit"], (), ("reason",)) if "emit" in fields else {}
    conditions, window, order = _read_steps(reader, fields)
    tests = tuple(map(reader.test, reader.items("tests", fields.get("tests"))))
    if status == "stable" and len({test.should_match for test in tests}) < 2:
        reader.report(root, "a stable rule needs both a `match` and a `no_match` test")
    elif status == "experimental" and not tests:
        reader.report(root, "a rule needs at least one entry under `tests`")
    rule = Rule(
        path=reader.path,
        id=name,
        version=version,
        title=text("title"),
        description=(fields.get("description", EMPTY).spelling or "").strip(),
        severity=text("severity", *SEVERITIES),
        status=status,
        posture=text("posture", "detect", "enforce-capable"),
        reason=reader.text("reason", emit.get("reason")),
        steps=tuple(_read_condition(reader, node, definitions) for node in conditions),
        window=window,
        any_order=order == "any",
        tests=tests,
    )
    reader.raise_mistakes()
    return rule


def _read_steps(reader: SpecReader, fields: dict[str, Node]) -> tuple[list[Node], float, str]:
    """Return the nodes of the conditions, the window and the order."""
    if ("match" in fields) == ("correlation" in fields):
        reader.report(reader.root, "a rule needs exactly one of `match` and `correlation`")
        return [], 0, ""
    if match := fields.get("match"):
        return [match], 0, ""
    correlation = reader.fields(fields["correlation"], ("order",), ("scope", "window", "steps"))
    reader.text("scope", correlation.get("scope"), ("session",))
    if order := reader.text("order", correlation.get("order"), ("sequence", "any")):
        reader.require((1, 1), correlation["order"], "`order`")
    window = reader.text("window", correlation.get("window"))
    seconds = sum(float(n) * _SECONDS[unit] for n, unit in re.findall(_DURATION_PART, window))
    if window and not (seconds and re.fullmatch(f"(?:{_DURATION_PART})+", window)):
        reader.report(correlation["window"], "`window` must be a duration such as 90s or 1h30m")
    nodes = reader.items("steps", correlation.get("steps"), least=2)
    steps = [reader.fields(node, (), ("id", "match")) for node in nodes]
    return [step["match"] for step in steps if "match" in step], seconds, order


def _read_condition(reader: SpecReader, node: Node, definitions: Definitions) -> Step:
    condition = written = reader.text("match", node)
    try:
        condition = expand_condition(written, definitions)
    except PredicateError as error:
        reader.report(node, f"in `match`, {error}")
    if condition != written:
        reader.require((1, 3), node, "a predicate")
    for selection in _SINCE.keys() & tokens(written):
        reader.require(_SINCE[selection], node, f"`{selection[1:]}`")
    return Step(condition, node.line)
