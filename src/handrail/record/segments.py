"""Names the files of a log. For `runtime.jsonl`, the live segment, these lie beside it:

    runtime.jsonl.000007.NAME.gz   a closed segment, NAME being what checkpoints call it
    runtime.jsonl.000007.rest.gz   the text that was cut from its lines
    runtime.jsonl.000008.rest      that of the live segment, under the number that it will get
    runtime.jsonl.1, .2, ...       closed segments from before they were numbered upwards
    runtime.jsonl.usage            the usage in the segments that retention deleted

A closed file lacks `.gz` until it is compressed. If both forms exist, the plain one counts.
"""

import os

from handrail.record import fast_json

_NAME_LENGTH = 32


def name_of(first_line: bytes) -> str:
    """Return the name of a segment, which it keeps when it is closed."""
    return fast_json.sha256(first_line)[:_NAME_LENGTH]


def closed_path(log: str, number: int, name: str) -> str:
    return f"{log}.{number:06}.{name}"


def rest_path(log: str, number: int) -> str:
    return f"{log}.{number:06}.rest"


def usage_path(log: str) -> str:
    return f"{log}.usage"


def closed(log: str) -> list[tuple[int, str, str]]:
    """Return each closed segment's number, name (if its path has one) and path, oldest first."""
    found = {}
    for number, label, path in _numbered_files(log):
        if not label:
            found[-number, ""] = path
        elif len(label) == _NAME_LENGTH and label.isalnum():
            found[number, label] = path
    return sorted((*key, path) for key, path in found.items())


def live_number(log: str) -> int:
    """Return the number that the live segment gets when it is closed."""
    numbers = (
        number if path.endswith(".rest") else number + 1
        for number, label, path in _numbered_files(log)
        if label
    )
    return max(numbers, default=1)


def _numbered_files(log: str) -> list[tuple[int, str, str]]:
    """Return the number, label and path of each `LOG.NUMBER[.LABEL][.gz]`, plain forms last."""
    folder, base = os.path.split(os.path.abspath(log))
    files = []
    for name in sorted(os.listdir(folder) if os.path.isdir(folder) else [], reverse=True):
        number, _, label = name[len(base) + 1 :].removesuffix(".gz").partition(".")
        if name.startswith(f"{base}.") and number.isdecimal():
            files.append((int(number), label, os.path.join(folder, name)))
    return files
