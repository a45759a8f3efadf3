"""Files that are not valid UTF-8, in `file_editor`, `apply_patch` and `grep`."""

import codecs
import json

import pytest

from tests.agent.tools.test_editor import edit
from tests.agent.tools.test_patch import patch, wrapped
from tests.support.agent import call, calls, hooks_file, json_lines, of_type, results, say
from tests.support.files import write
from tests.support.recording import logged

STRAY = "café → bar\n".encode() + b"\xa0\nx = 1\n"
LEGACY = [("latin-1", "café"), ("shift_jis", "日本語の表"), ("cp1251", "Привет")]


def test_one_stray_byte_leaves_the_rest_utf8_and_new_text_needs_an_encoding(use, project):
    write(project, {"f": STRAY})
    accent = {"old_str": "x = 1", "new_str": 'x = "é"'}
    viewed, refused = use(edit("view"), edit("str_replace", **accent))
    assert viewed.text.startswith("     1\tcafé → bar\n     2\t\\xa0\n     3\tx = 1\n[")
    assert "not valid UTF-8" in viewed.text
    assert refused.outcome == "failed"
    assert "line 2 is not valid UTF-8" in refused.text and "`encoding`" in refused.text
    assert (project / "f").read_bytes() == STRAY

    use(edit("str_replace", **accent, encoding="utf-8"))
    assert (project / "f").read_bytes() == STRAY.replace(b"1", '"é"'.encode())


@pytest.mark.parametrize(
    "data",
    [
        STRAY,
        codecs.BOM_UTF8 + STRAY,
        STRAY.replace(b"\n", b"\r\n"),
        *(f"{word}\nx = 1\n".encode(encoding) for encoding, word in LEGACY),
    ],
)
def test_an_ascii_edit_keeps_every_other_byte_and_says_so(use, project, data):
    write(project, {"f": data, "g": data})
    edited = use(
        edit("str_replace", old_str="x = 1", new_str="x = 2"),
        patch("*** Update File: g", "-x = 1", "+x = 2"),
    )
    assert all("shown as escapes" in result.text for result in edited)
    assert {(project / name).read_bytes() for name in "fg"} == {data.replace(b"= 1", b"= 2")}


@pytest.mark.parametrize(("encoding", "word"), [*LEGACY, ("utf-16", "é"), ("utf-8-sig", "é")])
def test_a_named_encoding_is_used_to_create_edit_view_and_undo(use, project, encoding, word):
    hunk = wrapped("*** Update File: f", f"-{word}", f"+{word}!", "*** Add File: g", f"+{word}")
    *_, undone, _, viewed = use(
        edit("create", file_text=f"{word}\r\n", encoding=encoding),
        edit("insert", insert_line=1, new_str=word, encoding=encoding),
        edit("undo_edit"),
        call("apply_patch", patch=hunk, encoding=encoding),
        edit("view", encoding=encoding),
    )
    assert undone.outcome == "ok" and viewed.text == f"     1\t{word}!"
    assert (project / "f").read_bytes() == f"{word}!\r\n".encode(encoding)
    assert (project / "g").read_bytes() == f"{word}\n".encode(encoding)


def test_the_escapes_that_were_shown_stand_for_their_bytes(use, project):
    write(project, dict.fromkeys("fg", b"def caf\xe9():\n  th\xe9\n"))
    *_, missed = use(
        edit("str_replace", old_str=r"th\xe9", new_str=r"th\xe9 '\xff'"),
        patch("*** Update File: g", r"@@ def caf\xe9", r"-  th\xe9", r"+  th\xe9 '\xff'"),
        patch("*** Update File: g", r"-absent\xe9"),
    )
    expected = b"def caf\xe9():\n  th\xe9 '\\xff'\n"
    assert (project / "f").read_bytes() == (project / "g").read_bytes() == expected
    assert missed.text.endswith(r"absent\xe9")


def test_existing_text_can_be_repeated_and_a_stray_byte_removed(use, project):
    write(project, {"f": STRAY})
    _, clean, _ = use(
        edit("str_replace", old_str="café → bar", new_str="café → baz"),
        edit("str_replace", old_str="\\xa0\n"),
        edit("insert", insert_line=0, new_str="ü"),
    )
    assert "escapes" not in clean.text
    assert (project / "f").read_text() == "ü\ncafé → baz\nx = 1\n"


@pytest.mark.parametrize(
    ("data", "made", "cause"),
    [
        (STRAY, edit("view", encoding="klingon"), "'klingon' is not a known text encoding"),
        (STRAY, edit("create", "new", file_text="", encoding="hex"), "not a known text encoding"),
        (STRAY, edit("create", "new", file_text="é", encoding="ascii"), "ascii has no 'é'"),
        (STRAY, patch("*** Update File: f", "+ü"), "line 2 is not valid UTF-8"),
        (b"\\xe9 \xe9", edit("str_replace", old_str=r"\xe9"), "both as text and as"),
        (b"\xfa\x54 a", edit("str_replace", old_str="a", encoding="cp932"), "alter other bytes"),
        (b"\xff\xfea\0\0\xd8b\0", edit("str_replace", old_str="a"), "not valid UTF-16"),
    ],
)
def test_what_could_damage_a_file_is_refused(use, project, data, made, cause):
    write(project, {"f": data})
    [result] = use(made)
    assert result.outcome == "failed" and cause in result.text
    assert {path.name: path.read_bytes() for path in project.iterdir()} == {"f": data}


def test_the_model_events_hooks_and_log_all_get_escapes(converse, scripted, project):
    keep = "(cat; echo) >> ../payloads"
    write(project, {"f": b"caf\xe9\nx\n", "n\udce9": "caf"} | hooks_file(post_tool_use=keep))
    made = [
        edit("str_replace", old_str="x", new_str="y", encoding="utf-8"),
        patch("*** Update File: f", "-y", "+z"),
        edit("view", "."),
        call("grep", pattern="caf"),
    ]
    model = scripted(calls(*made), say())
    with converse() as conversation:
        conversation.run("Go.")

    assert results(model)[-1] == (
        "f\n  1: caf\\xe9\nn\\xe9\n  1: caf\n"
        "[Bytes that are not valid UTF-8 are shown as escapes such as \\xe9.]"
    )
    payloads = json_lines((project.parent / "payloads").read_text())
    assert payloads[0]["tool_response"]["new_content"] == "caf\\xe9\ny\n"
    assert [each["tool_input"].get("encoding", "-") for each in payloads] == ["utf-8", *"---"]
    events = [
        [r.text, *(d.text for d in r.diffs)] for r in of_type(conversation.events, "tool_result")
    ]
    assert " caf\\xe9\n-y\n+z" in events[1][1]
    assert "\\udc" not in json.dumps([payloads, events, logged()])
