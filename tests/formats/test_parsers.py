"""Our parsers, held against the libraries and rules that they stand in for."""

import json
import re
import shlex

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from handrail.config.skills.expansion import split_arguments
from handrail.formats import frontmatter
from handrail.formats.frontmatter import add_missing_quotes
from handrail.formats.globs import expand_braces, glob_matches
from handrail.formats.json_nodes import RepeatedKeyError, loads_unique, parse_json
from handrail.formats.nodes import ParseError
from handrail.formats.yaml_nodes import parse_yaml
from tests.support.trees import md

TEXTS = st.text("ab1 :,#*&-\"'\\[]{}\né", max_size=6)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=6,
)
TABLES = st.dictionaries(TEXTS, VALUES, max_size=3)


@given(TABLES, st.booleans())
def test_json_gives_the_values_and_the_line_of_each_key(table, escaped):
    text = json.dumps(table, indent=1, ensure_ascii=escaped)
    root, lines = parse_json(text), text.split("\n")
    assert root.value == table
    for key, node in root.children.items():
        assert lines[node.line - 1].startswith(f" {json.dumps(key, ensure_ascii=escaped)}:")


@given(TABLES, st.booleans())
def test_yaml_gives_the_values(table, flow):
    assert parse_yaml(yaml.safe_dump(table, default_flow_style=flow)).value == table


@given(st.lists(st.sampled_from(["*.py", "**/*.{a,b}", "@a b", "a/[b]/*", "*\\"]), min_size=1))
def test_quoting_a_list_keeps_its_items_apart(items):
    repaired = add_missing_quotes(md(f"paths: [{', '.join(items)}, 'a, b']  # why"))
    assert yaml.safe_load(repaired.split("---")[1]) == {"paths": [*items, "a, b"]}
    assert "  # why\n" in repaired


@given(st.text("a/*?.", min_size=1, max_size=6), st.text("ab/.", max_size=6))
def test_a_glob_matches_as_its_regular_expression_does(glob, path):
    meanings = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", ".": r"\."}
    whole = glob if "/" in glob else f"**/{glob}"
    pattern = re.sub(r"\*\*/?|[*?.]", lambda match: meanings[match[0]], whole)
    assert glob_matches(glob, path) == bool(re.fullmatch(pattern, path))


@given(st.lists(TEXTS, max_size=4))
def test_quoted_arguments_come_back_as_they_were(words):
    assert split_arguments(shlex.join(words)) == words


@pytest.mark.parametrize(
    ("glob", "expanded"),
    [
        ("{src,lib}/*.{js, ts}", ["src/*.js", "src/*.ts", "lib/*.js", "lib/*.ts"]),
        ("a{,.{b,c}}", ["a", "a.b", "a", "a.c"]),
        ("*.{py}", ["*.py"]),
        ("{{project}}/{id}/*.[ch]", ["{{project}}/{id}/*.[ch]"]),
        ("{a,b", ["{a,b"]),
    ],
)
def test_braces_expand(glob, expanded):
    assert list(expand_braces(glob)) == expanded


def test_classes_expand_on_request_but_a_folder_in_brackets_stays():
    assert list(expand_braces("[slug]/[1-2].[ch]", classes=True)) == [
        f"[slug]/{name}" for name in ("1.c", "1.h", "2.c", "2.h")
    ]


def test_expansion_is_lazy_and_matching_knows_no_braces():
    assert next(expand_braces("{a,b}" * 100)) == "a" * 100
    assert not glob_matches("*.{js,ts}", "a.js")


def test_a_repeated_json_key_is_named_at_any_depth():
    assert loads_unique('[{"a": 1}, {"a": 2}]') == [{"a": 1}, {"a": 2}]
    with pytest.raises(RepeatedKeyError, match=r"^b$"):
        loads_unique('{"a": [{"b": 1, "\\u0062": 2}]}')


def test_frontmatter_that_is_not_yaml_is_salvaged_only_on_request():
    text = md('name: a\ndescription: "Say" it\n  twice\ntools:\n  - "a" b\n  - c', "Body.")
    with pytest.raises(ParseError):
        frontmatter.split(text, forgiving=True)
    fields, body, _ = frontmatter.split(text, forgiving=True, salvage=True)
    assert fields.value == {"name": "a", "description": '"Say" it twice', "tools": ['"a" b', "c"]}
    assert body == "Body."
