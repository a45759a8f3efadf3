"""Separates the text that a log line has no room for, and joins the two again.

The rest of an event is one JSON line in a file beside the log. It continues a cut string and does
not repeat its start, so what is scrubbed from the log by hand has no second copy there.
"""

from handrail.record import TRUNCATED, Json, dig, fast_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_CHARACTERS = 8 * 1024 * 1024  # of one string
_LONGEST_WORD = 512
_ENDING = 6
_PUNCTUATION = b"""!"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"""
_WORDS_ONLY = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))


def split(line: str, stored: Json, whole: Json) -> str:
    """Return what `line`, which holds `stored`, lacks of `whole`; an empty string if nothing."""
    if not (parts := _missing(stored, whole, [])):
        return ""
    text = fast_json.dumps(parts).encode()
    seals = {"hash": fast_json.sha256(text), "shared": _shared_words(line.encode(), text)}
    head = fast_json.dumps({"id": stored["event"]["id"], **seals})
    return f'{head[:-1]},"parts":{text.decode()}}}'  # to encode them again would slow the hook


def id_of(rest: bytes) -> str:
    """Return the id of the event that `rest` belongs to, without parsing all of it."""
    return rest[len('{"id":"') : 64].partition(b'"')[0].decode(errors="replace")


def join(line: bytes, rest: bytes) -> Json | None:
    """Return the whole event, or None if `rest` is damaged or has a word scrubbed from `line`."""
    try:
        event, saved = fast_json.loads(line), fast_json.loads(rest)
        text = fast_json.dumps(saved["parts"]).encode()
        if saved["hash"] == fast_json.sha256(text) and saved["shared"] != _shared_words(line, text):
            return None
        for part in saved["parts"]:
            *parents, key = part["at"]
            holder = event
            for parent in parents:
                holder = holder[parent]
            holder[key] = _stem(holder[key]) + part["more"] if "more" in part else part["value"]
        event.pop("field_truncated", None)
        if dig(event, "content", "truncated") and TRUNCATED.encode() not in text:
            event["content"].pop("truncated", None)
            event["content"]["included"] = True
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    return dict(event)


def limited(text: str) -> str:
    """Leave out the middle of a text that is too long even to keep beside the log."""
    if len(text) > MAX_CHARACTERS:
        text = text[: MAX_CHARACTERS // 2] + TRUNCATED + text[-MAX_CHARACTERS // 2 :]
    return text.encode(errors="replace").decode()


def _missing(stored: "Any", whole: "Any", at: list[str | int]) -> list[Json]:
    if stored == whole:
        return []
    if isinstance(stored, dict) and isinstance(whole, dict):
        pairs: Any = ((key, stored.get(key), value) for key, value in whole.items())
    elif isinstance(stored, list) and isinstance(whole, list):
        pairs = zip(range(len(whole)), stored, whole, strict=True)
    elif isinstance(stored, str) and whole.startswith(stem := _stem(stored)):
        return [{"at": at, "more": whole[len(stem) :]}]
    else:
        return [{"at": at, "value": whole}]
    return [part for key, *values in pairs for part in _missing(values[0], values[1], [*at, key])]


def _stem(cut: str) -> str:
    """Return a cut string up to its last whole word, so that the rest has the next in one piece."""
    text = cut.removesuffix(TRUNCATED)
    end = max(text.rfind(space, -_LONGEST_WORD) for space in " \t\n") + 1
    return text[:end] if end else text


def _shared_words(line: bytes, rest: bytes) -> str:
    """Return a digest of the words in both, which changes if one is scrubbed from `line` alone."""
    return fast_json.sha256(b" ".join(sorted(_words(line) & _words(rest))))


def _words(text: bytes) -> set[bytes]:
    """Return the words of JSON, and their endings, since a flag or colour code may be attached."""
    words = set(text.replace(b"\\n", b" ").replace(b"\\t", b" ").translate(_WORDS_ONLY).split())
    return words | {word[-_ENDING:] for word in words}
