"""Turning a tool's schema into one that every provider takes, with its meaning kept.

One refused schema fails the whole request. Providers want valid JSON Schema 2020-12 whose root is
a plain object with simple property names. The server still validates each call itself.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import reduce
from itertools import count
from typing import Any, NamedTuple
from urllib.parse import unquote

from handrail.agent.mcp.names import free_name

Schema = dict[str, Any]

MAX_PARTS = 1000  # at the root, where references can multiply them without end
_TYPES = {
    **{
        name: name for name in ("string", "number", "integer", "boolean", "array", "object", "null")
    },
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}
_ONE_SCHEMA = (
    "items additionalProperties propertyNames contains not if then else "
    "unevaluatedItems unevaluatedProperties contentSchema"
)
_SHAPES: dict[str, Any] = {
    keyword: shape
    for shape, keywords in [
        (dict | bool | str, _ONE_SCHEMA),
        (dict, "properties patternProperties dependentSchemas dependentRequired dependencies"),
        (list, "allOf anyOf oneOf prefixItems enum examples required"),
        (str, "title description format pattern $ref $comment contentEncoding contentMediaType"),
        (int | float, "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf"),
        (int, "minLength maxLength minItems maxItems minProperties maxProperties"),
        (bool, "uniqueItems deprecated readOnly writeOnly"),
    ]
    for keyword in keywords.split()
}
_DROPPED = ("$schema", "$id", "id", "$anchor", "$defs", "definitions", "discriminator", "nullable")
_REFUSED_AT_THE_TOP = ("not", "enum", "if", "then", "else")


class UnusableError(Exception):
    """A tool cannot be offered. The message is a clause on why."""


class Portable(NamedTuple):
    schema: Schema
    names: Mapping[str, str]  # the server's name for each property
    notes: list[str]  # for the tool's description: what the root of a schema may not say


def portable(listed: object) -> Portable:
    repairer = _Repairer(listed)
    notes: list[str] = []
    root = _flatten(repairer.repair(listed), repairer.definitions, notes, count())
    if "object" not in _as_list(root.get("type", "object")):
        raise UnusableError("its arguments are not an object")
    if refused := {key: root.pop(key) for key in _REFUSED_AT_THE_TOP if key in root}:
        notes.append(f"The arguments must also satisfy {_json(refused)}.")
    properties, required = root.pop("properties", {}), root.pop("required", ())
    properties |= {name: {} for name in required if name not in properties}
    sent: dict[str, str] = {}
    for name in properties:
        valid = re.sub(r"[^A-Za-z0-9_.-]", "_", name)[:64] or "_"
        sent[name] = name if valid == name else free_name(valid, {*properties, *sent.values()})
    root |= {"type": "object", "properties": {sent[name]: properties[name] for name in sent}}
    if required:
        root["required"] = [sent[name] for name in required]
    if used := _referenced([root, refused], repairer.definitions, {}):
        root["$defs"] = used
    return Portable(root, {new: old for old, new in sent.items()}, notes)


class _Repairer:
    """Rewrites older drafts and common slips, and moves each `$ref`'s target to `definitions`."""

    def __init__(self, root: object) -> None:
        self.definitions: dict[str, Schema] = {}  # by their new references
        self._named = {"": root, **dict(_named_schemas(root))}
        self._moved: dict[str, str] = {}

    def repair(self, given: object) -> Schema:
        if not isinstance(given, dict):
            given = {"not": {}} if given is False else {"type": given}
        node = {key: value for key, value in _modernised(given).items() if _is_valid(key, value)}
        for key, value in node.items():
            if key in ("properties", "patternProperties", "dependentSchemas"):
                node[key] = {name: self.repair(each) for name, each in value.items()}
            elif key in ("allOf", "anyOf", "oneOf", "prefixItems"):
                node[key] = list(map(self.repair, value))
            elif key in _ONE_SCHEMA.split() and (key == "items" or not isinstance(value, bool)):
                node[key] = self.repair(value)
        if "$ref" in node and (reference := self._move(node.pop("$ref"))):
            node["$ref"] = reference
        if "array" in _as_list(node.get("type")):
            node.setdefault("items", {})  # or OpenAI and Gemini refuse it
        return node

    def _move(self, reference: str) -> str | None:
        """Return the new reference, or None for one that leads nowhere: any value will do then."""
        address, _, pointer = unquote(reference).partition("#")
        if pointer[:1] not in "/":
            address, pointer = f"#{pointer}", ""
        if reference not in self._moved:
            path = [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]
            try:
                target = reduce(_step_into, path, self._named[address])
            except (LookupError, TypeError, ValueError):
                return None
            name = re.sub(r"[^A-Za-z0-9_-]", "_", path[-1] if path else address)[:50] or "root"
            new = self._moved[reference] = free_name(f"#/$defs/{name}", self._moved.values())
            self.definitions[new] = self.repair(target)
        return self._moved.get(reference)


def _named_schemas(node: object) -> Iterator[tuple[str, object]]:
    """Yield each schema that has an `$id` or an `$anchor`, with the reference that names it."""
    if isinstance(node, dict):
        for key, prefix in ("$id", ""), ("$anchor", "#"):
            if isinstance(name := node.get(key), str):
                yield prefix + name.rstrip("#"), node
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        yield from _named_schemas(child)


def _step_into(node: Any, step: str) -> Any:
    return node[int(step)] if isinstance(node, list) else node[step]


def _modernised(given: Schema) -> Schema:
    """Say in the keywords of 2020-12 what `given` says in those of other drafts or of OpenAPI."""
    node = {key: value for key, value in given.items() if key not in _DROPPED}
    types = [_TYPES.get(str(name).lower()) for name in _as_list(node.pop("type", None))]
    if types and all(types):
        types = _distinct([*types, "null"] if given.get("nullable") is True else types)
        node = {"type": types if len(types) > 1 else types[0], **node}
    if "const" in node:  # which Gemini lacks
        node["enum"] = [node.pop("const")]
    if isinstance(node.get("items"), list):
        node["prefixItems"], node["items"] = node["items"], node.pop("additionalItems", {})
    for bound, exclusive in ("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum"):
        if node.get(exclusive) is True:
            node[exclusive] = node.pop(bound, None)
    properties = node["properties"] if isinstance(node.get("properties"), dict) else {}
    marked = [n for n, p in properties.items() if isinstance(p, dict) and p.get("required") is True]
    required = [name for name in _as_list(node.get("required")) if isinstance(name, str)]
    node["required"] = _distinct([*required, *marked])
    if isinstance(pattern := node.get("pattern"), str) and not _compiles(pattern):
        about = f"{node.get('description') or ''} Must match {node.pop('pattern')}"
        node["description"] = about.lstrip()
    return node


def _compiles(pattern: str) -> bool:
    """Whether Python takes a pattern, as OpenAI's validator demands. It lacks `\\p{L}`, for one."""
    with suppress(re.error, OverflowError):
        return bool(re.compile(pattern))
    return False


def _is_valid(keyword: str, value: object) -> bool:
    shape = _SHAPES.get(keyword)
    if shape and not isinstance(value, shape):
        return False
    if shape in (int, int | float) and isinstance(value, bool):
        return False
    if (shape is list and not value) or (shape is int and str(value).startswith("-")):
        return False
    with suppress(ValueError):  # Infinity, which Python's servers write
        holds_schemas = shape and keyword not in ("enum", "examples") and shape != int | float
        return bool(holds_schemas or json.dumps(value, allow_nan=False))
    return False


def _flatten(
    node: Schema, definitions: Mapping[str, Schema], notes: list[str], parts_seen: Iterator[int]
) -> Schema:
    """Merge a schema's `$ref`, `allOf` and alternatives into it."""
    if next(parts_seen) > MAX_PARTS:
        raise UnusableError(f"its arguments have more than {MAX_PARTS:,} forms")
    node = dict(node)
    parts = node.pop("allOf", [])
    if (reference := node.pop("$ref", None)) in definitions:
        others = {name: each for name, each in definitions.items() if name != reference}
        parts, definitions = [definitions[reference], *parts], others
    parts = [_flatten(part, definitions, notes, parts_seen) for part in parts]
    for choices in filter(None, (node.pop("anyOf", None), node.pop("oneOf", None))):
        forms = [_flatten(each, definitions, notes, parts_seen) for each in choices]
        forms = [each for each in forms if "object" in _as_list(each.get("type", "object"))]
        if not forms:
            raise UnusableError("its arguments are not an object")
        parts.append(_union(forms))
        if len(forms) > 1:
            lines = "".join(f"\n- {_describe(each)}" for each in forms)
            notes.append(f"Give the arguments in one of these forms (? is optional):{lines}")
    parts.append(node)
    return {
        **{key: value for part in parts for key, value in part.items()},
        "properties": {name: _all_of(each) for name, each in _by_property(parts).items()},
        "required": _distinct(name for part in parts for name in part.get("required", ())),
    }


def _union(forms: list[Schema]) -> Schema:
    required = [name for name in forms[0]["required"] if all(name in f["required"] for f in forms)]
    properties = {name: _any_of(each) for name, each in _by_property(forms).items()}
    return {"properties": properties, "required": required}


def _by_property(parts: list[Schema]) -> dict[str, list[Schema]]:
    found: dict[str, list[Schema]] = {}
    for part in parts:
        for name, schema in part.get("properties", {}).items():
            found.setdefault(name, []).append(schema)
    return {name: _distinct(schemas) for name, schemas in found.items()}


def _all_of(schemas: list[Schema]) -> Schema:
    merged = {key: value for each in schemas for key, value in each.items()}
    agree = all(merged[k] == v for each in schemas for k, v in each.items() if k != "description")
    return merged if agree else {"allOf": schemas}


def _any_of(schemas: list[Schema]) -> Schema:
    first = schemas[0]
    if all("enum" in each and each | {"enum": first["enum"]} == first for each in schemas):
        return first | {"enum": _distinct(value for each in schemas for value in each["enum"])}
    return first if len(schemas) == 1 else {"anyOf": schemas}


def _describe(form: Schema) -> str:
    """Return one alternative as a line, such as `op = "add", title?`."""
    words = []
    for name in _distinct([*form["properties"], *form["required"]]):
        values = " | ".join(map(_json, form["properties"].get(name, {}).get("enum", ())))
        words.append(name + "?" * (name not in form["required"]) + (values and f" = {values}"))
    return ": ".join(filter(None, (", ".join(words) or "none", form.get("description"))))


def _referenced(node: object, definitions: Mapping[str, Schema], found: Schema) -> Schema:
    """Add the definitions to which `node` leads to `found`, by name, and return that."""
    for reference in re.findall(r'"\$ref": "(#/\$defs/[\w-]*)"', _json(node)):
        if reference in definitions and (name := reference.rpartition("/")[2]) not in found:
            found[name] = definitions[reference]
            _referenced(found[name], definitions, found)
    return found


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _distinct(values: Iterable[Any]) -> list[Any]:
    return list({_json(value): value for value in values}.values())


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
