"""Parse times: those that users type, and the timestamps of events."""

import re
from datetime import UTC, datetime, timedelta

from handrail.errors import HandrailError
from handrail.record import Json

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_DAYS_AGO = {"today": 0, "yesterday": 1}


def parse_time(text: str) -> datetime:
    """Parse `2h` (ago), `today`, `yesterday` or an ISO time, local unless it has a zone."""
    now = datetime.now()
    try:
        if ago := re.fullmatch(r"(\d+)\s*([smhdw])", text):
            return now.astimezone() - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
        if text in _DAYS_AGO:
            midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
            return (midnight - timedelta(days=_DAYS_AGO[text])).astimezone()
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        examples = "30m, 2h, 7d, today, yesterday, 2026-09-10 or 2026-09-10T08:00"
        raise HandrailError(f"{text!r} is not a time; write it like {examples}") from None


def nanoseconds(event: Json) -> int:
    """Return the event's time in ns since 1970, or 0. `datetime` alone would drop three digits."""
    text = str(event.get("timestamp"))  # In a rule's tests, YAML may give a datetime.
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return 0
    whole = int(moment.replace(microsecond=0, tzinfo=moment.tzinfo or UTC).timestamp())
    fraction = re.search(r"\.([0-9]{1,9})", text)
    total = whole * 10**9 + (int(fraction[1].ljust(9, "0")) if fraction else 0)
    return total if 0 <= total < 2**63 else 0
