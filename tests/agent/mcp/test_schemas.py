"""What a tool's schema becomes, and which arguments it then allows."""

import json

import pytest
from jsonschema import Draft202012Validator as Validator

from handrail.agent.mcp.schemas import UnusableError, portable

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def form(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


ADD = form("op", "title", op={"const": "add"}, title=TEXT, id=NUMBER)
DROP = form("op", "id", op={"const": "drop"}, id=TEXT)
TREE = form("name", name=TEXT, children={"type": "array", "items": {"$ref": "#/definitions/T"}})


@pytest.mark.parametrize(
    ("listed", "allowed", "refused"),
    [
        (
            {"oneOf": [ADD, DROP]},
            [{"op": "add", "title": "a", "id": 1}, {"op": "drop", "id": "a"}],
            [{"op": "other"}, {}, {"op": "drop", "id": []}],
        ),
        (
            {"anyOf": [{"$ref": "#/$defs/A"}, {"type": "null"}], "$defs": {"A": ADD}},
            [{"op": "add", "title": "a"}],
            [{"op": "add"}],
        ),
        (
            {"$ref": "#/definitions/T", "definitions": {"T": TREE}},
            [{"name": "a", "children": [{"name": "b"}]}],
            [{}, {"name": "a", "children": [{"name": 1}]}],
        ),
        (
            {"$id": "Node", **form(n={"$ref": "#count"}, next={"$ref": "Node"})}
            | {"$defs": {"C": {"$anchor": "count", **NUMBER}}},
            [{"n": 1, "next": {"n": 2}}],
            [{"n": "a"}, {"next": {"n": "a"}}],
        ),
        (
            {"allOf": [form("a", a={"minimum": 1}), form("b", a={"minimum": 0}, b=TEXT)]},
            [{"a": 1, "b": ""}],
            [{"a": 0, "b": ""}, {"a": 1}],
        ),
        (
            {"oneOf": [form(a=TEXT), form(b={"$ref": "#/oneOf/0/properties/a"}, c={"$ref": "#"})]},
            [{"b": "x", "c": {"a": 1, "b": "x"}}],
            [{"b": 1}],
        ),
        (
            form(a={"type": "int", "required": True, "minimum": 0, "exclusiveMinimum": True}),
            [{"a": 1}],
            [{}, {"a": 0}, {"a": "1"}],
        ),
        (
            form(a={"items": [TEXT, NUMBER], "additionalItems": False}, b="string", c=True),
            [{"a": ["x", 1], "b": "x", "c": 1}],
            [{"a": [1]}, {"a": ["x", 1, 1]}, {"b": 1}],
        ),
        (
            form(
                a={"type": "STRING", "nullable": True, "description": None, "enum": []},
                b={"$ref": "https://example.invalid/b", "maximum": float("inf"), "type": "any"},
                c={"pattern": r"^\p{L}+$", "minLength": "1", "$ref": "#/nowhere"},
            ),
            [{"a": None, "b": 1, "c": "é"}],
            [{"a": 1}],
        ),
        (form(type=TEXT, required=TEXT, id=NUMBER, const=TEXT), [{"id": 1}], [{"id": "a"}]),
        ({"$ref": "#", "properties": [], "required": None}, [{}], []),
        (None, [{}], []),
    ],
)
def test_a_schema_keeps_its_meaning_in_a_form_that_providers_take(listed, allowed, refused):
    schema = json.loads(json.dumps(portable(listed).schema, allow_nan=False))

    Validator.check_schema(schema)
    assert schema["type"] == "object"
    assert not schema.keys() & {"oneOf", "anyOf", "allOf", "$ref", "not", "enum"}
    assert [each for each in (*allowed, *refused) if Validator(schema).is_valid(each)] == allowed


def test_the_description_says_which_arguments_go_together():
    [note] = portable({"oneOf": [ADD, DROP]}).notes
    assert note.splitlines()[1:] == ['- op = "add", title, id?', '- op = "drop", id']


def test_references_that_multiply_are_refused():
    levels = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)}
    with pytest.raises(UnusableError, match="more than 1,000 forms"):
        portable({"$ref": "#/$defs/d0", "$defs": levels})
