import difflib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.agent.tools.base import ToolError
from handrail.agent.tools.patch_format import apply_hunks, parse
from tests.support.agent import call
from tests.support.files import write
from tests.support.trees import tree


def wrapped(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch"])


def patch(*lines):
    return call("apply_patch", patch=wrapped(*lines))


def test_files_are_added_updated_moved_and_deleted_together(use, project):
    write(project, {"app.py": "a\r\nb\r\nc", "run.sh": "#!/bin/sh\nold\n", "gone": "x\n"})
    [result] = use(
        patch(
            *("*** Add File: new/n.py", "+one", ""),
            *("*** Update File: app.py", "@@", " a", "-b", "+B", " c"),
            *("*** Update File: run.sh", "*** Move to: bin/run", "@@", "-old", "+new"),
            "*** Delete File: gone",
        )
    )
    assert [diff.path for diff in result.diffs] == ["new/n.py", "app.py", "bin/run", "gone"]
    assert (project / "new/n.py").read_text() == "one\n"
    assert (project / "app.py").read_bytes() == b"a\r\nB\r\nc"
    assert (project / "bin/run").read_text() == "#!/bin/sh\nnew\n"
    assert (project / "bin/run").stat().st_mode & 0o111
    assert sorted(path.name for path in project.iterdir()) == ["app.py", "bin", "new"]


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        (["*** Update File: b", "@@", "-absent", "+x"], "b does not have these lines"),
        (["*** Add File: b", "+x"], "already exists"),
        (["*** Add File: b/under-a-file", "+x"], "b"),
        (["*** Delete File: absent"], "does not exist"),
        (["*** Add File: ../outside", "+x"], "outside the project"),
        (["*** Delete File: ./a"], "each file once"),
        (["*** Add File: c", "no sign"], "Line 6"),
    ],
)
def test_one_bad_section_changes_nothing(use, project, last, cause):
    before = tree(write(project, {"a": "old\n", "b": "old\n"}))
    [result] = use(patch("*** Update File: a", "-old", "+new", *last))
    assert result.outcome == "failed" and cause in result.text
    assert tree(project) == before


@pytest.mark.parametrize(
    ("hunk", "expected"),
    [
        (["@@ def two():", "-    pass", "+    x"], "def one():\n    pass\ndef two():\n    x\n"),
        (["-pass", "+    x", "*** End of File"], "def one():\n    pass\ndef two():\n    x\n"),
        (["@@ def one():", "+    x"], "def one():\n    x\n    pass\ndef two():\n    pass\n"),
    ],
)
def test_anchors_pick_the_place(hunk, expected):
    [section] = parse(wrapped("*** Update File: f", *hunk))
    assert apply_hunks(section, "def one():\n    pass\ndef two():\n    pass\n", "\n")[0] == expected


LINES = st.lists(st.text("ab -+@*\t", max_size=3), min_size=1, max_size=12)


@given(LINES, LINES)
def test_a_full_diff_turns_one_text_into_the_other(old, new):
    hunk = [line[0] + line[2:] for line in difflib.ndiff(old, new) if line[0] != "?"]
    [section] = parse(wrapped("*** Update File: f", "@@", *hunk))
    assert apply_hunks(section, "\n".join(old) + "\n", "\n") == ("\n".join(new) + "\n", 0)


PIECES = [
    "*** Update File: f",
    "*** Move to: g",
    "*** End of File",
    "@@",
    "@@ a",
    " a",
    "-a",
    "+",
    "",
]


@given(st.lists(st.sampled_from(PIECES), max_size=8))
def test_any_jumble_gives_a_text_or_a_reason(lines):
    try:
        texts = [apply_hunks(section, "a\na\n", "\n")[0] for section in parse(wrapped(*lines))]
    except ToolError as error:
        assert "patch" in str(error) or "Nothing was changed" in str(error)
    else:
        assert all(set(text) <= {"a", "\n"} for text in texts)


def test_undo_edit_takes_back_each_kind_of_section(use, project):
    write(project, {"a": "1\n", "b": "1\n", "c": "1\n"})
    (project / "b").chmod(0o700)
    before = tree(project)
    sections = ["*** Update File: a", "-1", "+2", "*** Delete File: b", "*** Add File: new", "+1"]
    sections += ["*** Update File: c", "*** Move to: d", "-1", "+2"]
    undos = (
        call("file_editor", command="undo_edit", path=name) for name in ["a", "b", "new", "d", "c"]
    )
    results = use(patch(*sections), *undos)
    assert [result.outcome for result in results] == [*["ok"] * 5, "failed"]
    assert tree(project) == before
    assert (project / "b").stat().st_mode & 0o777 == 0o700
