"""Encode events as OpenTelemetry (OTLP) logs for HTTP, and parse the collector's responses.

This uses the official protobufs but not the SDK's exporter, which reports neither why a request
failed nor that part of it was rejected. A checkpoint needs both.
"""

import json
import os
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from urllib.parse import unquote

from handrail.audit import without_surrogates
from handrail.audit.forward.client import GRPC_ADVICE, Receipt, endpoint_url, parse_headers
from handrail.audit.times import nanoseconds
from handrail.errors import HandrailError, MissingExtraError
from handrail.record import Json, dig, text_at
from handrail.record.reading import parse_event

try:
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as service
    from opentelemetry.proto.common.v1 import common_pb2 as common
    from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
    from opentelemetry.proto.logs.v1 import logs_pb2 as logs
except ImportError as error:
    raise MissingExtraError("OTLP", "otlp") from error

_MAX_DEPTH = 16  # Protobuf refuses 100 levels of messages, and each of ours takes three.
_SEVERITIES = {
    "low": logs.SEVERITY_NUMBER_INFO2,
    "medium": logs.SEVERITY_NUMBER_WARN,
    "high": logs.SEVERITY_NUMBER_ERROR,
    "critical": logs.SEVERITY_NUMBER_FATAL,
}
_RESOURCE_NAMES = {"endpoint.hostname": "host.name", "endpoint.os": "os.type"}
_RECORD_FIELDS = ("timestamp", "severity", "message")
_ALIASES = {
    "event.id": "log.record.uid",
    "session.id": "gen_ai.conversation.id",
    "tool.name": "gen_ai.tool.name",
    "harness.name": "gen_ai.agent.name",
    "model": "gen_ai.request.model",
    "branch": "vcs.ref.head.name",
}
_NOT_FLATTENED = ("gen_ai.tool.call.arguments", "gen_ai.tool.call.result")
_CACHED = ("gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_creation.input_tokens")
_INPUT = "gen_ai.usage.input_tokens"


class Otlp:
    retry_statuses: Collection[int] = (429, 502, 503, 504)  # All that the spec allows.

    def __init__(self, url: str, headers: Sequence[str]) -> None:
        _refuse_grpc(url)
        self.url = endpoint_url(url, "/v1/logs")
        for_logs = _env_pairs("OTEL_EXPORTER_OTLP_LOGS_HEADERS")
        standard = for_logs or _env_pairs("OTEL_EXPORTER_OTLP_HEADERS")
        given = parse_headers([*standard, *headers])
        self.headers: Mapping[str, str] = {**given, "Content-Type": "application/x-protobuf"}
        pairs = (pair.partition("=") for pair in _env_pairs("OTEL_RESOURCE_ATTRIBUTES"))
        self._resource = {name.strip(): value.strip() for name, _, value in pairs}

    def encode(self, events: Sequence[Json]) -> bytes:
        by_resource = defaultdict(list)
        for event in events:
            resource, fields = _attributes(event)
            by_resource[tuple((resource | self._resource).items())].append(_record(event, fields))
        request = service.ExportLogsServiceRequest()
        for pairs, records in by_resource.items():
            group = request.resource_logs.add()
            group.resource.attributes.extend(_key_values(pairs))
            group.scope_logs.add(log_records=records).scope.name = "handrail"
        return request.SerializeToString()

    def parse_receipt(self, body: bytes) -> Receipt | None:
        if (answer := parse_event(body)) is not None:  # Some receivers answer in JSON regardless.
            rejected = str(dig(answer, "partialSuccess", "rejectedLogRecords"))
            message = text_at(answer, "partialSuccess", "errorMessage")
            return Receipt(int(rejected) if rejected.isdecimal() else 0, message)
        try:
            partial = service.ExportLogsServiceResponse.FromString(body).partial_success
        except DecodeError:
            return None
        return Receipt(partial.rejected_log_records, partial.error_message)

    def error_message(self, body: bytes) -> str:
        # A google.rpc.Status has its message in the same field, and would need another package.
        try:
            return str(service.ExportLogsPartialSuccess.FromString(body).error_message)
        except DecodeError:
            return ""


def _attributes(event: Json) -> tuple[dict[str, str], Json]:
    """Return the resource's and the record's attributes, named by the semantic conventions."""
    flat = {key: value for key, value in _flatten(event, "") if key not in _RECORD_FIELDS}
    resource = {name: str(flat.pop(key)) for key, name in _RESOURCE_NAMES.items() if key in flat}
    flat = {name: flat[key] for key, name in _ALIASES.items() if key in flat} | flat
    if "gen_ai.tool.name" in flat:
        flat.setdefault("gen_ai.operation.name", "execute_tool")
    if _INPUT in flat:
        # The log's counts are disjoint, but the convention's input includes the cached tokens.
        counts = (flat.get(key) for key in (_INPUT, *_CACHED))
        flat[_INPUT] = sum(count for count in counts if isinstance(count, int))
        flat.setdefault("gen_ai.operation.name", "chat")
    return {"service.name": "handrail", **resource}, flat


def _flatten(fields: Json, prefix: str) -> Iterator[tuple[str, object]]:
    for name, value in fields.items():
        key = prefix + name
        if isinstance(value, dict) and key not in _NOT_FLATTENED and key.count(".") < 5:
            yield from _flatten(value, f"{key}.")
        elif value is not None:
            yield key, value


def _record(event: Json, fields: Json) -> logs.LogRecord:
    severity = without_surrogates(text_at(event, "severity"))
    return logs.LogRecord(
        time_unix_nano=nanoseconds(event),
        observed_time_unix_nano=time.time_ns(),
        event_name=without_surrogates(f"handrail.{fields.get('event.action', 'event')}"),
        severity_text=severity,
        severity_number=_SEVERITIES.get(severity, logs.SEVERITY_NUMBER_INFO),
        body=_any_value(text_at(event, "message")),
        attributes=_key_values(fields.items()),
    )


def _key_values(pairs: Iterable[tuple[str, object]], depth: int = 0) -> list[KeyValue]:
    return [KeyValue(key=without_surrogates(k), value=_any_value(v, depth)) for k, v in pairs]


def _any_value(value: object, depth: int = 0) -> AnyValue:
    """Convert a JSON value, keeping its structure, as the GenAI conventions want for logs."""
    match value:
        case str():
            return AnyValue(string_value=without_surrogates(value))
        case bool():
            return AnyValue(bool_value=value)
        case int() if abs(value) < 2**63:
            return AnyValue(int_value=value)
        case float():
            return AnyValue(double_value=value)
        case list() if depth < _MAX_DEPTH:
            items = [_any_value(item, depth + 1) for item in value]
            return AnyValue(array_value=common.ArrayValue(values=items))
        case dict() if depth < _MAX_DEPTH:
            pairs = _key_values(value.items(), depth + 1)
            return AnyValue(kvlist_value=common.KeyValueList(values=pairs))
    return AnyValue() if value is None else _any_value(json.dumps(value, ensure_ascii=False))


def _refuse_grpc(url: str) -> None:
    """Raise if the address or the standard variables ask for gRPC."""
    variables = ("OTEL_EXPORTER_OTLP_LOGS_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")
    variable = next(filter(os.environ.get, variables), "")
    if url.strip().lower().startswith("grpc"):
        raise HandrailError(f"The endpoint asks for gRPC. {GRPC_ADVICE}.")
    if os.environ.get(variable, "").strip().lower() == "grpc":
        raise HandrailError(
            f"{variable} asks for gRPC. {GRPC_ADVICE}, and set it to http/protobuf."
        )


def _env_pairs(variable: str) -> list[str]:
    """Split a variable of the form `name=value,name=value`, and decode its percent escapes."""
    return [unquote(pair) for pair in os.environ.get(variable, "").split(",") if pair.strip()]
