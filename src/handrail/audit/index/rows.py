"""Turn a log event into the index's columns. Any JSON object is accepted, as in the log."""

import hashlib
import os
import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from handrail.audit import without_surrogates
from handrail.record import Json, dig, text_at
from handrail.record.log_line import content_of

DENIALS = ("approval.denied", "policy.blocked")
FAILURES = ("tool.failed", "session.error", "policy.failed")
DIMENSIONS = ("conversation", "repository", "model", "harness", "run")
MEASURES = (
    *("events", "prompts", "calls", "edits", "denials", "failures"),
    *("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"),
    *("cost_usd", "unpriced_tokens"),
)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
_DIMENSION_FIELDS = (("repository",), ("model",), ("harness", "name"), ("run", "run_id"))
_SEARCHED = ("message", "tool.name", "command.command", "file.path", "policy.id", "approval.reason")


def to_microseconds(moment: datetime) -> int:
    return (moment.astimezone(UTC) - _EPOCH) // _MICROSECOND


def from_microseconds(microseconds: int) -> datetime:
    return _EPOCH + microseconds * _MICROSECOND


def time_of(event: Json) -> int | None:
    try:
        time = to_microseconds(datetime.fromisoformat(text_at(event, "timestamp")))
    except (ValueError, OverflowError):
        return None
    return time if 0 <= time < 2**57 else None


def column_at(event: object, *keys: str) -> str:
    return without_surrogates(text_at(event, *keys))


def dimensions(event: Json, conversation: str) -> tuple[str, ...]:
    return conversation, *(column_at(event, *keys) for keys in _DIMENSION_FIELDS)


def measures(event: Json) -> tuple[float, ...]:
    """Return the event's values for `MEASURES`, in that order."""
    action = dig(event, "event", "action")
    counts = (
        1,
        action == "prompt.submitted",
        event.get("phase", action) in ("pre-tool", "tool.invoked"),  # Beacon's have no phase
        action == "file.modified",
        action in DENIALS,
        action in FAILURES,
    )
    if not (usage := dig(event, "gen_ai", "usage")):
        return (*counts, 0, 0, 0, 0, 0, 0)
    plain = [dig(usage, "input_tokens"), dig(usage, "output_tokens")]
    cached = [dig(usage, kind, "input_tokens") for kind in ("cache_read", "cache_creation")]
    tokens = [number(value) for value in (*plain, *cached)]
    cost = dig(usage, "cost_usd")
    return (*counts, *tokens, number(cost), sum(tokens) if cost is None else 0)


def paths_of(event: Json) -> list[str | None]:
    """Return the event's file and where it was moved from. Patches give relative paths."""
    paths = (column_at(event, "file", key) for key in ("path", "previous_path"))
    root = column_at(event, "repository")
    return [os.path.normpath(os.path.join(root, path)) if path else None for path in paths]


def full_text(event: Json, conversation: str) -> tuple[str, str, str]:
    """Return the full-text columns: facets, path and text."""
    action = column_at(event, "event", "action")
    facets = [
        *map(facet, DIMENSIONS, dimensions(event, conversation)),
        facet("conversation", column_at(event, "session", "id")),
        facet("action", action),
        facet("action", action.partition(".")[0]),
        facet("severity", column_at(event, "severity")),
    ]
    texts = [text_at(event, *field.split(".")) for field in _SEARCHED]
    texts += [content_of(event), _words(dig(event, "gen_ai", "tool", "call", "arguments") or "")]
    text = without_surrogates("\n".join(texts))
    paths = "\n".join(filter(None, paths_of(event)))
    return " ".join(facets), split_characters(paths), split_characters(text)


def split_characters(text: str) -> str:
    """Make each Chinese, Japanese or Thai character a word: they are written without spaces."""
    return text if text.isascii() else _UNSPACED_SCRIPT.sub(r" \g<0> ", text)


@lru_cache(maxsize=4096)
def facet(name: str, value: str) -> str:
    """Hash an exact value to one word, so that any mix of filters is a single full-text query."""
    return hashlib.blake2b(f"{name}={value}".encode(errors="replace"), digest_size=8).hexdigest()


def _words(value: object) -> str:
    """Return the keys and values of JSON as text. Escaped, a newline would join two words."""
    words, pending = [], [value]
    while pending:
        if isinstance(item := pending.pop(), dict):
            pending += reversed([part for pair in item.items() for part in pair])
        elif isinstance(item, list):
            pending += reversed(item)
        else:
            words.append(str(item))
    return "\n".join(words)


def number(value: object) -> float:
    return value if isinstance(value, int | float) and 0 <= value < 2**40 else 0
