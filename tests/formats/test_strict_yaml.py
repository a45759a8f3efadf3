import pytest

from handrail.errors import HandrailError
from handrail.formats.strict_yaml import StrictFile, StrictReader, one_or_many

BAD_BYTE = "byte 0xE9 is not valid UTF-8. Save the file as UTF-8"


def test_one_pass_collects_every_mistake():
    reader = StrictReader()
    fields = reader.fields(reader.load(b"mode: a\nmode: On\nnmae: x\n"), ("mode", "name"), ("id",))
    reader.text("mode", fields["mode"], ("on", "off"))
    assert reader.mistakes == [
        (1, "`mode` is given twice"),
        (3, "unknown key `nmae`: did you mean `name`?"),
        (1, "`id` is missing"),
        (2, "`mode` cannot be `On`: did you mean `on`?"),
    ]


def test_a_stray_byte_in_a_comment_does_no_harm():
    reader = StrictReader()
    root = reader.load(b"# caf\xe9\na: th\xc3\xa9 \xef\xbf\xbd  # \x92\nb: | # \xff\n  c\n")
    assert (root.value, reader.mistakes) == ({"a": "thé \ufffd", "b": "c\n"}, [])


@pytest.mark.parametrize(
    ("data", "line"),
    [
        (b"# \x92\na: caf\xe9\n", 2),
        (b"a: 1\ncaf\xe9: 2\n", 2),
        (b"a:\n- b\n- {c: '# caf\xe9'}\n", 3),
        (b"a: |\n  one\n  caf\xe9\n", 3),
        (b"a: 1\nb: 'c'\xe9\n", 2),
    ],
)
def test_a_stray_byte_anywhere_else_is_named(data, line):
    reader = StrictReader()
    assert reader.load(data) is None
    assert reader.mistakes[0] == (line, BAD_BYTE)


def test_truncated_utf_16_is_refused():
    reader = StrictReader()
    assert reader.load("\ufeffa: 1\nb: c".encode("utf-16-le")[:-1]) is None
    assert reader.mistakes == [(2, "byte 0x63 is not valid UTF-16-LE. Save the file as UTF-8")]


def test_a_file_gives_values_as_they_were_typed(tmp_path):
    (tmp_path / "a").write_text("version: 1\nmode: OFF\none: ' 1.10'\nmany: [true, '']\n")
    file = StrictFile(tmp_path / "a", "a.yaml")
    top = file.read(("mode", "one", "many"))
    assert file.text("mode", top.child("mode"), ("on", "off"), any_case=True) == "off"
    texts = [file.verbatim(each) for key in ("one", "many") for each in one_or_many(top.child(key))]
    assert texts == [" 1.10", "true", ""]


@pytest.mark.parametrize(
    ("data", "error"),
    [
        (b"\nversion: 2", "a.yaml:2: this Handrail reads only version 1 of the format"),
        (b"\nmdoe: a\nother: b", "a.yaml:2: unknown key `mdoe`: did you mean `mode`?"),
        (b"mode: caf\xe9", f"a.yaml:1: {BAD_BYTE}"),
        (None, "a.yaml:1: This link leads nowhere. Repair it, or remove it."),
    ],
)
def test_a_file_stops_at_its_first_mistake(tmp_path, data, error):
    (tmp_path / "a").symlink_to("target")
    if data:
        (tmp_path / "target").write_bytes(data)
    with pytest.raises(HandrailError) as caught:
        StrictFile(tmp_path / "a", "a.yaml").read(("mode",))
    assert str(caught.value) == error


def test_an_undecodable_byte_in_prose_does_not_stop_a_file_from_loading():
    reader = StrictReader()
    root = reader.load(b"rules: [{path: a, reason: D\xe9j\xe0 vu}]")
    assert (root.value["rules"][0]["reason"], reader.mistakes) == ("D\ufffdj\ufffd vu", [])
