"""What rule files and predicate files share: the version that they need, and their tests."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from handrail.formats.nodes import Node
from handrail.formats.strict_yaml import StrictReader
from handrail.guard.policy import InvalidFile, Problem, read_limited
from handrail.record import Json

Version = tuple[int, int]
SUPPORTED = (1, 3)


class Unsupported(Exception):
    """A valid rule needs what Handrail lacks, so it is set aside. The message is what it needs."""

    def of(self, path: Path) -> Problem:
        return Problem(str(path), 1, f"set aside: it needs {self}")


@dataclass(frozen=True, slots=True)
class RuleTest:
    name: str
    should_match: bool
    events: tuple[Json, ...]
    line: int


class SpecReader(StrictReader):
    """Reads one file. Its `spec` comes first, since a newer file has keys that we do not know."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path, self.version = path, (1, 0)
        root = self.load(read_limited(str(path)))
        if root and (spec := root.children.get("spec")):
            pattern = r"threat-rules/v(\d{1,9})(?:\.(\d{1,9}))?"
            if found := re.fullmatch(pattern, spec.spelling or ""):
                self.version = int(found[1]), int(found[2] or 0)
            else:
                self.report(spec, f"`spec` must be a version such as {spec_name(SUPPORTED)}")
        self.raise_mistakes()
        assert root
        self.root = root

    @property
    def unsupported(self) -> str:
        """What the file needs, if Handrail is too old for it."""
        needs = f"{spec_name(self.version)}, and Handrail reads up to {spec_name(SUPPORTED)}"
        return needs if self.version > SUPPORTED else ""

    def require(self, version: Version, node: Node, feature: str) -> None:
        if self.version < version:
            self.report(node, f"{feature} needs `spec: {spec_name(version)}` or later")

    def identity(self, key: str, fields: Mapping[str, Node]) -> tuple[str, int]:
        """Return the name under `key`, which also names the file once installed, and `version`."""
        name = self.text(key, fields.get(key))
        if name and not re.fullmatch("[a-z0-9][a-z0-9-]{0,199}", name):
            self.report(fields[key], f"`{key}` may hold only lowercase letters, digits and hyphens")
        version = fields["version"].value if "version" in fields else 1
        if type(version) is not int or version < 1:
            self.report(fields["version"], "`version` must be a whole number, 1 or more")
        return name, version

    def test(self, node: Node, optional: Sequence[str] = ()) -> RuleTest:
        fields = self.fields(node, optional, ("name", "verdict", "events"))
        events = self.items("events", fields.get("events"), least=1)
        for event in events:
            if not isinstance(event.value, dict):
                self.report(event, "an event is a mapping, such as {event: {action: file.read}}")
        verdict = self.text("verdict", fields.get("verdict"), ("match", "no_match"))
        name = self.text("name", fields.get("name"))
        return RuleTest(name, verdict == "match", tuple(each.value for each in events), node.line)

    def raise_mistakes(self) -> None:
        if self.mistakes:
            raise InvalidFile([Problem(str(self.path), *each) for each in sorted(self.mistakes)])


def spec_name(version: Version) -> str:
    return "threat-rules/v{}.{}".format(*version)
