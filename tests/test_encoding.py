import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.encoding import EncodingError, decode, decode_any, escape_bad_bytes, lines

STRAY = "# Café ☕\n".encode() + b"it\x92s\r\n\nna\xefve \xff\n"


@pytest.mark.parametrize("codec", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("bom", ["", "\ufeff"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_unicode_reads_the_same_and_is_saved_as_it_was(codec, bom, end):
    file = decode(f"{bom}café 😀{end}".encode(codec))
    assert (file.text, file.readable, file.bad_line) == ("café 😀\n", "café 😀\n", None)
    assert (file.codec, file.has_bom, file.newline) == (codec, bool(bom), end)
    assert file.encode("thé\nb\n") == f"{bom}thé{end}b{end}".encode(codec)


def test_a_stray_byte_leaves_the_rest_of_the_file_intact():
    file = decode(STRAY)
    assert file.readable == "# Café ☕\nit\ufffds\n\nna\ufffdve \ufffd\n"
    assert escape_bad_bytes(file.text) == "# Café ☕\nit\\x92s\n\nna\\xefve \\xff\n"
    assert (file.bad_line, file.bad_bytes) == (2, {2: 0x92, 4: 0xEF})
    assert file.describe_bad_byte(2) == "byte 0x92 is not valid UTF-8"


@pytest.mark.parametrize("data", [b"a\r\xe9", b"a\r\n\xe9", b"\xef\xbb\xbfa\n\xe9", b"\x0c\nb\xe9"])
def test_the_bad_line_is_counted_as_an_editor_does(data):
    assert decode(data).bad_bytes == {2: 0xE9}


def test_an_edit_keeps_stray_bytes_and_each_line_ending():
    file = decode(STRAY)
    assert file.encode(file.text.replace("# ", "## ")) == STRAY.replace(b"# ", b"## ")


@given(st.lists(st.sampled_from([b"a", b"\r", b"\n", b"\xc3", b"\xa9", b"\xef\xbb\xbf", b"\x92"])))
def test_an_unchanged_text_gives_the_same_bytes(parts):
    file = decode(data := b"".join(parts))
    assert file.encode(file.text) == data


def test_a_new_letter_is_not_saved_in_a_file_of_unknown_encoding():
    file = decode("é\n".encode() + b"caf\xe9")
    with pytest.raises(EncodingError, match=r"line 2 is not valid UTF-8.*to save 'é'"):
        file.encode(file.text + "é")


def test_a_named_encoding_is_used_for_reading_and_saving():
    file = decode(b"caf\xe9", "Windows-1252")
    assert (file.text, file.bad_line, file.encode("€")) == ("café", None, b"\x80")
    with pytest.raises(EncodingError, match="cp1252 has no '→'"):
        file.encode("→")
    with pytest.raises(LookupError):
        decode(b"a", "klingon")


def test_truncated_utf_16_can_be_read_but_not_saved():
    file = decode("\ufeffa\nbc".encode("utf-16-le")[:-1])
    assert (file.readable, file.bad_line) == ("a\nb\ufffd", 2)
    with pytest.raises(EncodingError, match="line 2 is not valid UTF-16-LE"):
        file.encode("a")


@pytest.mark.parametrize("data", [b"\x89PNG\r\n\0\0", b"text\0", b"a\0b\0c", b"\0" * 8])
def test_binary_data_is_not_text(data):
    assert decode(data) is None


def test_binary_data_can_be_decoded_on_request():
    assert decode_any(b"text\0\xff").readable == "text\0\ufffd"


def test_an_empty_file_is_text():
    assert decode(b"").encode("é\n") == "é\n".encode()


def test_only_line_endings_end_a_line():
    assert lines("a\x0cb\u2028c\r\nd\re") == ["a\x0cb\u2028c\r\n", "d\r", "e"]
