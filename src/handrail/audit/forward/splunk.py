"""Encode events for Splunk's HTTP Event Collector, and parse its responses."""

import json
import os
from collections.abc import Collection, Mapping, Sequence

from handrail.audit.forward.client import Receipt, endpoint_url, parse_headers
from handrail.audit.times import nanoseconds
from handrail.errors import HandrailError
from handrail.record import Json, merged, text_at
from handrail.record.reading import parse_event

_NEARLY_FULL = (24, 25)  # The events were taken all the same.


class Splunk:
    retry_statuses: Collection[int] = (408, 429, 500, 502, 503, 504)

    def __init__(self, url: str, headers: Sequence[str]) -> None:
        if not (token := os.environ.get("SPLUNK_HEC_TOKEN")):
            raise HandrailError("Set SPLUNK_HEC_TOKEN to the event collector's token")
        self.url = endpoint_url(url, "/services/collector/event")
        given = parse_headers([f"Authorization=Splunk {token}", *headers])
        self.headers: Mapping[str, str] = {**given, "Content-Type": "application/json"}

    def encode(self, events: Sequence[Json]) -> bytes:
        return "\n".join(_strict_json(_envelope(event)) for event in events).encode()

    def parse_receipt(self, body: bytes) -> Receipt | None:
        code = (parse_event(body) or {}).get("code")
        if code in _NEARLY_FULL:
            return Receipt(message=self.error_message(body))
        return Receipt() if code == 0 else None

    def error_message(self, body: bytes) -> str:
        return text_at(parse_event(body) or {}, "text")


def _strict_json(value: Json) -> str:
    """Serialise with NaN as a string: bare NaN is not JSON, so its batch would never be taken."""
    try:
        return json.dumps(value, allow_nan=False)
    except ValueError:
        return json.dumps(json.loads(json.dumps(value), parse_constant=str))


def _envelope(event: Json) -> Json:
    time = nanoseconds(event)
    known = {"time": round(time / 1e9, 6) or None, "host": text_at(event, "endpoint", "hostname")}
    return {**merged(known), "source": "handrail", "sourcetype": "handrail:event", "event": event}
