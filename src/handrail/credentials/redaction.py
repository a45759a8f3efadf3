"""Taking secrets out of text, and knowing which names and files hold them."""

from handrail.credentials.labels import LABELS, labelled
from handrail.credentials.scanning import Span, until
from handrail.credentials.token_formats import private_keys, recognisable

REDACTED = "[REDACTED]"

_SHORTEST_REPEAT = 8
_FEW_VALUES = 32


def redact(text: str, known: tuple[str, ...] = ()) -> str:
    """Replace each secret, and each of the `known` values, keeping labels and prefixes."""
    return _mask(text, _secrets(text, known))


def redact_lines(text: str) -> str:
    """Like `redact`, but each line stays in its place, as a diff needs."""
    return _mask(text, _line_by_line(text, _secrets(text)))


def mask_private_keys(text: str) -> str:
    """Blank out private keys line for line, so that an excerpt cannot show the middle of one."""
    return _mask(text, _line_by_line(text, private_keys(text)))


def labelled_values(text: str) -> tuple[str, ...]:
    return tuple(text[start:end] for start, end in _labelled(text))


def is_secret_name(name: str) -> bool:
    """Whether a field, header, flag or variable of this name holds a credential."""
    return f"_{name.lower()}".replace("-", "_").endswith(LABELS)


def _secrets(text: str, known: tuple[str, ...] = ()) -> list[Span]:
    spans = _labelled(text)
    values = {text[start:end] for start, end in spans}
    values.discard(REDACTED)
    values |= {value[: until(value, 0, ";&)]}")].rstrip(".") for value in values}  # `(token=abc)`
    return spans + recognisable(text) + _repeats(text, values.union(known))


def _labelled(text: str) -> list[Span]:
    return [span for span in labelled(text, guess=True) if not _is_reference(text[slice(*span)])]


def _is_reference(value: str) -> bool:
    return value.startswith("${") and value.endswith("}") and value[2:-1].isidentifier()


def _repeats(text: str, values: set[str]) -> list[Span]:
    size = _SHORTEST_REPEAT
    values = {value for value in values if len(value) >= size}
    spans = []
    if len(values) <= _FEW_VALUES:
        for value in values:
            end = 0
            while (start := text.find(value, end)) >= 0:
                end = start + len(value)
                spans.append((start, end))
        return spans
    # A search for each would be quadratic, so take whatever starts like one of them.
    longest = {value[:size]: len(value) for value in sorted(values, key=len)}
    for at in range(len(text)):
        if length := longest.get(text[at : at + size]):
            spans.append((at, at + length))
    return spans


def _line_by_line(text: str, spans: list[Span]) -> list[Span]:
    parts = []
    done = 0
    for start, end in sorted(spans):
        at = max(start, done)
        for line in text[at:end].split("\n"):
            if line.strip():
                parts.append((at, at + len(line)))
            at += len(line) + 1
        done = max(done, end)
    return parts


def _mask(text: str, spans: list[Span]) -> str:
    pieces: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start > done or not pieces:
            pieces += [text[done:start], REDACTED]
        done = max(done, end)
    return "".join(pieces) + text[done:]
