"""Scores redaction on the model-labelled cases. Run with `-s` for the figures."""

import re
from pathlib import Path

import pytest

from handrail.credentials.redaction import redact

CASES = Path(__file__).parent.parent / "cases" / "redaction"
SECRET = re.compile("«(.*?)»")
AMBIGUOUS = {"tuning.txt": [], "held-out.txt": ["token = node"]}  # could be a line of INI


def score(name):
    """Return the cases with a secret, those missed, the harmless ones, and those changed."""
    lines = (CASES / name).read_text().splitlines()
    cases = [line.replace("⏎", "\n") for line in lines if line and not line.startswith("#")]
    secret = [case for case in cases if SECRET.search(case)]
    harmless = [case for case in cases if case not in secret]
    misses = [case for case in secret if leaks(case)]
    return secret, misses, harmless, [case for case in harmless if redact(case) != case]


def leaks(case):
    """Whether any word of a secret is left, beyond where the rest of the case has that word."""
    left, around = redact(SECRET.sub(r"\1", case)), SECRET.sub("[REDACTED]", case)
    words = re.findall(r"\w{2,}", " ".join(SECRET.findall(case)))
    return any(left.count(word) > around.count(word) for word in words)


@pytest.mark.parametrize("name", ["tuning.txt", "held-out.txt"])
def test_misses_and_false_alarms(name):
    secret, misses, harmless, alarms = score(name)
    print(f"\n{name}: {len(misses)} of {len(secret)} missed,", end=" ")
    print(f"{len(alarms)} of {len(harmless)} false alarms")
    assert misses == []
    assert alarms == AMBIGUOUS[name]


def test_redacting_twice_changes_nothing_that_was_readable():
    """A diff is redacted side by side, and then again with the rest of its event."""
    for case in score("tuning.txt")[0]:
        once = redact(SECRET.sub(r"\1", case))
        assert redact(once) == once
