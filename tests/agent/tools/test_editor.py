import asyncio
import base64
import codecs
import re
import resource

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.agent.tools.editor import FileEditor
from handrail.agent.tools.textfile import diff
from tests.support.agent import call
from tests.support.files import write
from tests.support.workspace import unconfined

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
)


def edit(command, path="f", **arguments):
    return call("file_editor", command=command, path=path, **arguments)


def test_each_command_and_undoing_them_all(use, project):
    results = use(
        edit("create", "a/f", file_text="one\nthree"),
        edit("insert", "a/f", insert_line=1, new_str="two"),
        edit("insert", "a/f", insert_line=3, new_str="four\n"),
        edit("str_replace", "a/f", old_str="one\n"),
        edit("view", "a/f", view_range=[2, -1]),
        *[edit("undo_edit", "a/f")] * 3,
        edit("view", "a/f"),
        edit("undo_edit", "a/f"),
    )
    assert {result.outcome for result in results} == {"ok"}
    assert results[4].text == "     2\tthree\n     3\tfour"
    assert results[8].text == "     1\tone\n     2\tthree"
    assert not (project / "a/f").exists()


@pytest.mark.parametrize(
    ("mark", "encoding", "newline", "word"),
    [
        (b"", "utf-8", "\r\n", "café"),
        (b"", "utf-8", "\r", "café"),
        (codecs.BOM_UTF8, "utf-8", "\n", "café"),
        (codecs.BOM_UTF16_LE, "utf-16-le", "\r\n", "café"),
        (codecs.BOM_UTF16_BE, "utf-16-be", "\n", "café"),
        (b"", "cp1252", "\r\n", "café €"),
        (b"", "cp1251", "\n", "Это обычный текст на русском языке, сохранённый давным-давно"),
    ],
)
def test_an_edit_keeps_the_encoding_line_ends_and_mode(use, project, mark, encoding, newline, word):
    def saved(*lines):
        return mark + "".join(line + newline for line in lines).encode(encoding)

    write(project, {"f": saved("a", word, "z")})
    (project / "f").chmod(0o751)
    named = None if encoding.startswith("utf") else encoding
    use(
        edit("str_replace", old_str=f"a\n{word}", new_str=f"b\nc\n{word}", encoding=named),
        edit("insert", insert_line=0, new_str="top", encoding=named),
    )
    assert (project / "f").read_bytes() == saved("top", "b", "c", word, "z")
    assert (project / "f").stat().st_mode & 0o777 == 0o751


def test_mixed_line_ends_stay_mixed(use, project):
    write(project, {"f": "a\r\nb\nc\r\n\td\x0ce\n"})
    use(edit("str_replace", old_str="b", new_str="B"))
    assert (project / "f").read_bytes() == b"a\r\nB\nc\r\n\td\x0ce\n"


def test_links_are_written_through(use, project):
    write(project, {"real": "old"})
    (project / "f").symlink_to("real")
    (project / "hard").hardlink_to(project / "real")
    use(edit("str_replace", old_str="old", new_str="new"))
    assert (project / "f").is_symlink() and (project / "hard").read_text() == "new"


@pytest.mark.parametrize(
    ("made", "cause"),
    [
        (edit("create", file_text="x"), "never overwrites"),
        (edit("create", "new"), "needs file_text"),
        (edit("str_replace", old_str="absent", new_str="x"), "not in the file"),
        (edit("str_replace", old_str="same", new_str="x"), "lines 1 and 2"),
        (edit("str_replace", old_str="é", new_str="→", encoding="cp1252"), "cp1252 has no '→'"),
        (edit("insert", insert_line=9, new_str="x"), "from 0 to 3"),
        (edit("view", view_range=[3, 1]), "within lines 1 to 3"),
        (edit("view", "absent"), "does not exist"),
        (edit("view", "binary"), "binary"),
        (edit("view", "/dev/null"), "not a regular file"),
        (edit("undo_edit"), "no edit"),
    ],
)
def test_a_failure_names_its_cause_and_changes_nothing(use, project, made, cause):
    write(project, {"f": b"same\nsame\n\xe9\n", "binary": b"\x7fELF\0\0\1"})
    [result] = use(made)
    assert result.outcome == "failed" and cause in result.text
    assert (project / "f").read_bytes() == b"same\nsame\n\xe9\n"


def test_undo_does_not_discard_a_later_change(use, project):
    later = call("terminal", command="echo later >> f")
    *_, undone = use(edit("create", file_text="first\n"), later, edit("undo_edit"))
    assert "has changed since" in undone.text
    assert (project / "f").read_text() == "first\nlater\n"


def test_a_long_file_says_where_to_go_on(use, project):
    write(project, {"f": "a line\n" * 10_000})
    [result] = use(edit("view"))
    shown = result.text.count("a line")
    assert result.text.endswith(f"[10000 lines in all. Go on with view_range [{shown + 1}, -1].]")


def test_folders_and_images_can_be_viewed(use, project):
    write(project, {"src/a/deep.py": "", ".hidden/x": "", "shot.dat": PIXEL})
    folder, image = use(edit("view", "."), edit("view", "shot.dat"))
    assert folder.text.splitlines()[1:] == [".hidden/", "shot.dat", "src/", "src/a/"]
    assert image.images == (f"data:image/png;base64,{base64.b64encode(PIXEL).decode()}",)


@pytest.mark.parametrize("names", [["f"], ["f", "linked"]])
def test_an_edit_that_finds_no_room_loses_nothing(project, names):
    write(project, {"f": "first\nlast\n"})
    for name in names[1:]:
        (project / name).hardlink_to(project / "f")
    editor = FileEditor(unconfined(project, project / "output"))

    def replace_first(new):
        asked = {"command": "str_replace", "path": "f", "old_str": "first", "new_str": new}
        asyncio.run(editor.run(editor.parse(asked)))

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            replace_first("x" * 2000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    replace_first("1")
    assert {each.name: each.read_text() for each in project.iterdir()} == dict.fromkeys(
        names, "1\nlast\n"
    )


@given(*[st.lists(st.sampled_from(["a", "b", "@@ -1 +1 @@"]), max_size=12)] * 4)
def test_a_diff_leads_from_the_old_text_to_the_new(head, old, new, tail):
    before, after = head + old + tail, head + new + tail
    made = diff("f", *("".join(f"{line}\n" for line in each) for each in (before, after)))
    patched, at = list(before), 0
    for line in made.text.split("\n")[2:]:
        if hunk := re.match(r"@@ \S+ \+(\d+)(,0)?", line):
            at = int(hunk[1]) - (not hunk[2])
            continue
        assert line[0] == "+" or patched.pop(at) == line[1:]
        if line[0] != "-":
            patched.insert(at, line[1:])
            at += 1
    assert patched == after


def test_the_diff_of_an_empty_file_still_says_that_it_goes():
    assert diff("f", "", None).text == "--- f\n+++ /dev/null"


def test_replace_all_replaces_each_occurrence_literally(use, project):
    write(project, {"f": "a\r\nb a\r\n"})
    [result] = use(edit("str_replace", old_str="a", new_str="\\1", replace_all=True))
    assert (project / "f").read_bytes() == b"\\1\r\nb \\1\r\n"
    assert result.text.endswith("[Replaced 2 occurrences.]")


def test_a_failed_replacement_shows_the_nearest_match(use, project):
    write(project, {"f": "".join(f"def f{n}(x):\n\treturn x + {n}\n" for n in range(900))})
    near, far = use(
        edit("str_replace", old_str="def f700(y):\n    return y + 700\n", new_str=""),
        edit("str_replace", old_str="import something", new_str=""),
    )
    assert near.text.endswith("line 1401:\n  1401\tdef f700(x):\n  1402\t\treturn x + 700")
    assert far.text.endswith("View it and copy exactly.")


def test_saved_output_is_read_without_approval(project, tmp_path):
    workspace = unconfined(project, tmp_path / "output")
    editor, saved = FileEditor(workspace), workspace.save_output("text", None)
    for path, harmless in ((saved, True), (saved.parent / "../events", False)):
        assert editor.is_harmless(editor.parse({"command": "view", "path": str(path)})) == harmless
