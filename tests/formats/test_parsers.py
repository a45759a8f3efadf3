"""Our parsers, held against the libraries and rules that they stand in for."""

import json
import re
import shlex

import yaml
from hypothesis import given
from hypothesis import strategies as st

from handrail.config.skills.arguments import split
from handrail.formats.frontmatter import with_quotes
from handrail.formats.globs import glob_matches
from handrail.formats.json_nodes import parse_json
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
    mended = with_quotes(md(f"paths: [{', '.join(items)}, 'a, b']  # why"))
    assert yaml.safe_load(mended.split("---")[1]) == {"paths": [*items, "a, b"]}
    assert "  # why\n" in mended


@given(st.text("a/*?.", min_size=1, max_size=6), st.text("ab/.", max_size=6))
def test_a_glob_matches_as_its_regular_expression_does(glob, path):
    meanings = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", ".": r"\."}
    whole = glob if "/" in glob else f"**/{glob}"
    pattern = re.sub(r"\*\*/?|[*?.]", lambda match: meanings[match[0]], whole)
    assert glob_matches(glob, path) == bool(re.fullmatch(pattern, path))


@given(st.lists(TEXTS, max_size=4))
def test_quoted_arguments_come_back_as_they_were(words):
    assert split(shlex.join(words)) == words
