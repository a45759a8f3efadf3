import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.edits import Plan, edit_json, read_json, write_json
from handrail.errors import HandrailError
from tests.support.files import write

values = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.text('a"é]', max_size=2),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab", max_size=2), inner),
    max_leaves=8,
)


@given(values, values, st.sampled_from([None, 0, 4, "\t"]))
def test_the_edited_text_means_the_new_value(old, new, indent):
    edited = edit_json(json.dumps(old, indent=indent), new)
    assert json.dumps(json.loads(edited)) == json.dumps(new)


def test_additions_follow_the_layout_and_come_out_without_trace():
    text = '{\n\t"x" : 1.50,\n\t"stop": [\n\t\t{"name": "\\u00e9",  "hooks": [ ]}\n\t]\n}'
    value = json.loads(text)
    value["stop"].append({"a": 1})
    edited = edit_json(text, value)
    assert edited == text.replace("[ ]}", '[ ]},\n\t\t{\n\t\t\t"a": 1\n\t\t}')
    assert edit_json(edited, json.loads(text)) == text


def test_a_renamed_key_keeps_the_text_of_its_value():
    assert edit_json('{"a": [1,   2], "b": 0}', {"c": [1, 2], "b": 0}) == '{"c": [1,   2], "b": 0}'


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{\n"a": }', "a.json:2 is not valid JSON"), ('{"a": 1, "a": 2}', 'repeats the key "a"')],
)
def test_json_that_editing_would_damage_is_refused(project, text, cause):
    with pytest.raises(HandrailError, match=cause):
        read_json(Plan(write(project, {"a.json": text})), "a.json")


def test_half_a_character_is_refused(project):
    (project / "a.json").write_text('["\\ud800"]')
    with pytest.raises(HandrailError, match="surrogate"):
        read_json(Plan(project), "a.json")


def test_an_undecodable_byte_survives_an_edit(project):
    plan = Plan(write(project, {"a.json": b'{"caf\xe9": "it\x92s"}'}))
    write_json(plan, "a.json", read_json(plan, "a.json") | {"b": 1})
    assert plan.read("a.json").data == b'{"caf\xe9": "it\x92s","b": 1}'
