"""The settings and the test cases: any value is either understood or refused by its line."""

import re

import yaml
from hypothesis import given
from hypothesis import strategies as st

from handrail.check.settings import NAME, read_settings
from handrail.check.testing.cases import read_cases
from handrail.errors import HandrailError
from tests.support.files import write

CASES = ".handrail/tests/cases.yaml"
WORDS = st.sampled_from(["deny", "Stop", "clean", "error", "dead-link", "handrail", "a/**", ""])
VALUES = st.recursive(
    WORDS | st.none() | st.booleans() | st.integers() | st.dates() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["code", "path", 1]), inner, max_size=2)
    ),
    max_leaves=4,
)


def mappings(*keys):
    return st.dictionaries(st.sampled_from(keys), VALUES, max_size=2)


@given(mappings("version", "runtimes", "fail-on", "ignore", "always-on-tokens"))
def test_settings_are_read_or_refused_by_line(project, settings):
    write(project, {NAME: yaml.safe_dump(settings, sort_keys=False)})
    try:
        read = read_settings(project)
    except HandrailError as error:
        assert re.match(rf"{NAME}:\d+: ", str(error))
    else:
        assert read.runtimes and all(one.codes or one.paths for one in read.ignores)


@given(
    st.sampled_from(["command", "edit", "tool", "prompt", "event"]),
    mappings("name", "expect", "reason", "activates", "input", "output", "old", "tree"),
)
def test_a_case_expects_something_or_is_refused_by_line(project, subject, changes):
    case = {subject: "Stop", "expect": "deny"} | changes
    write(project, {CASES: yaml.safe_dump({"cases": [case]}, sort_keys=False)})
    try:
        (read,) = read_cases(project)
    except HandrailError as error:
        assert re.match(rf"{CASES}:\d+: ", str(error))
    else:
        assert read.runs_hooks or read.activates
