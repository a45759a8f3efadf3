"""Read a catalog of named files and commands, and write its predicates as CEL."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from handrail.audit.scan.spec import RuleTest, SpecReader
from handrail.formats.nodes import Node

TIERS = ("definite", "likely")  # each includes those before it
_TRIALS = {"path": "{}(e.file.path)", "command": "e.command.parsed_commands.exists(c, {}(c))"}
_SEPARATOR, _IN_COMPONENT = r"[/\\]", r"[^/\\\n]"
_NAME, _WORD = r"\w.~%+\-", r"[^\s;&|)]"


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    words: tuple[str, ...]
    flags: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Store:
    kind: str
    tier: str
    match: tuple[str, ...]
    exclude: tuple[str, ...]
    commands: tuple[Command, ...]
    examples: tuple[RuleTest, ...]


@dataclass(frozen=True, slots=True)
class Catalog:
    kinds: Sequence[str]
    stores: Sequence[Store]

    @classmethod
    def read(cls, reader: SpecReader) -> "Catalog":
        required = ("catalog", "version", "kinds", "stores")
        fields = reader.fields(reader.root, ("spec", "description", "predicates"), required)
        listed = reader.items("kinds", fields.get("kinds"))
        kinds = [reader.text("id", reader.fields(x, (), ("id", "title")).get("id")) for x in listed]
        stores = reader.items("stores", fields.get("stores"), least=1)
        return cls(kinds, [_read_store(reader, node, kinds) for node in stores])

    def only(self, tier: str, kinds: Sequence[str]) -> "Catalog":
        tiers, kinds = TIERS[: TIERS.index(tier) + 1], kinds or self.kinds
        return Catalog(kinds, [x for x in self.stores if x.tier in tiers and x.kind in kinds])

    def condition(self, question: str) -> str:
        """Return the CEL for whether `x` is one of the stores, in one of `QUESTIONS`' ways."""
        return " || ".join(p for each in self.stores for p in QUESTIONS[question](each)) or "false"

    def tests(self, question: str, name: str) -> Iterator[tuple[str, RuleTest]]:
        """Yield the examples for the predicate `name`, each with the condition that tries it."""
        for store in self.stores:
            if question == ("path" if store.match else "command"):
                yield from ((_TRIALS[question].format(name), each) for each in store.examples)


def _read_store(reader: SpecReader, node: Node, kinds: Sequence[str]) -> Store:
    def texts(key: str, among: dict[str, Node]) -> tuple[str, ...]:
        return tuple(reader.text(key, each) for each in reader.items(key, among.get(key)))

    optional = ("match", "exclude", "commands", "counterexamples")
    fields = reader.fields(node, optional, ("id", "title", "kind", "tier", "examples"))
    listed = reader.items("commands", fields.get("commands"))
    commands = tuple(
        Command(reader.text("name", each.get("name")), texts("words", each), texts("flags", each))
        for each in (reader.fields(item, ("words", "flags"), ("name",)) for item in listed)
    )
    examples = tuple(
        RuleTest(
            x, key == "examples", ({"file": {"path": x}, "command": {"command": x}},), node.line
        )
        for key in ("examples", "counterexamples")
        for x in texts(key, fields)
    )
    kind = reader.text("kind", fields.get("kind"), kinds)
    tier = reader.text("tier", fields.get("tier"), TIERS)
    return Store(kind, tier, texts("match", fields), texts("exclude", fields), commands, examples)


def _files(regex: Callable[[str], str], store: Store) -> Iterator[str]:
    def any_of(patterns: Sequence[str]) -> str:
        return _matches("x", "(?i)" + "|".join(map(regex, patterns)))

    if store.match:
        yield any_of(store.match) + (f" && !{any_of(store.exclude)}" if store.exclude else "")


def _path(pattern: str) -> str:
    return f"(?:^|{_SEPARATOR}){_components(pattern, _IN_COMPONENT, _IN_COMPONENT)}$"


def _mention(pattern: str) -> str:
    start = rf"(?:^|[^{_NAME}])" if re.search("[./]", pattern) else _SEPARATOR
    name = _components(pattern, f"[{_NAME}]", r"""[^\s'"/\\]""")
    return rf"{start}{name}\.?(?:$|[^{_NAME}/\\])"


def _components(pattern: str, in_name: str, in_folder: str) -> str:
    *folders, last = pattern.split("/")
    any_folders = f"(?:{in_folder}+{_SEPARATOR})*"
    parts = [any_folders if x == "**" else _component(x, in_name) + _SEPARATOR for x in folders]
    return "".join(parts) + (
        f"{any_folders}{in_folder}+" if last == "**" else _component(last, in_name)
    )


def _component(pattern: str, character: str = _IN_COMPONENT) -> str:
    def translate(piece: re.Match[str]) -> str:
        if piece[1] is not None:
            return f"(?:{'|'.join(_component(each, character) for each in piece[1].split(','))})"
        return f"{character}*" if piece[0] == "*" else re.escape(piece[0])

    return re.sub(r"(?s)\{([^{}]*)\}|.", translate, pattern)


def _flags(command: Command) -> str:
    forms = (
        f"-[[:alnum:]]*{flag}[[:alnum:]]*"
        if re.fullmatch("[A-Za-z0-9]", flag)
        else f"(?i:{_component(flag)})(?:=.*)?"
        for flag in command.flags
    )
    return f"(?:{'|'.join(forms)})"


def _commands(store: Store) -> Iterator[str]:
    for each in store.commands:
        parts = [_matches("x.name", f"(?i)^{_component(each.name)}$")]
        if words := r"\n".join(map(_component, each.words)):
            parts.append(_matches("x.args", f"(?im)^{words}$"))
        if each.flags:
            parts.append(_matches("x.args", f"(?m)^{_flags(each)}$"))
        yield " && ".join(parts)


def _redacted(store: Store) -> Iterator[str]:
    """Match what is left of each command without its name, if that tells it from others."""
    for each in store.commands:
        gap = rf"(?:[ \t]+{'' if each.words else '-'}{_WORD}+)*[ \t]+"
        parts = (
            ["(?i:" + r"\s+".join(_component(x, _WORD) for x in each.words) + ")"]
            if each.words
            else []
        )
        parts += [_flags(each)] if each.flags else []
        is_long_flag = any(len(flag) > 1 for flag in each.flags)
        if len(parts) > 1 or is_long_flag or not (" ".join(each.words) or "a").isalnum():
            yield _matches("x", rf"\[REDACTED\]{gap}{gap.join(parts)}(?:$|[^{_NAME}])")


def _matches(subject: str, regex: str) -> str:
    return f"{subject}.matches({json.dumps(regex, ensure_ascii=False)})"


QUESTIONS: dict[str, Callable[[Store], Iterator[str]]] = {
    "path": lambda store: _files(_path, store),
    "mention": lambda store: _files(_mention, store),
    "command": _commands,
    "redacted": _redacted,
}
