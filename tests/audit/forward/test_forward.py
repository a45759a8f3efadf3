"""Forwarding, to loopback receivers only."""

import json
import os
import shutil
import socket
import socketserver
import subprocess
import threading
import time
from pathlib import Path

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes as gen_ai

from handrail.audit.forward.sender import Sender, choose_destination
from handrail.audit.progress import progress_file
from handrail.errors import HandrailError
from handrail.record import events
from handrail.record.log import append, log_path
from handrail.record.recorder import Recorder
from tests.support.extras import run_without
from tests.support.files import write
from tests.support.recording import RELEASED, logged, payload


def record(number):
    Recorder("s", "/srv/shop").write(*(events.prompt(f"Task {n}") for n in range(number)))


def logged_ids():
    return [event["event"]["id"] for event in logged()]


def send(receiver, kind="otlp", retry_for=0, warn=lambda _: None):
    urls = {"otlp": None, "splunk": None, kind: receiver.url}
    return Sender(log_path(), choose_destination(**urls, headers=[]), retry_for, warn).run()


both = pytest.mark.parametrize("kind", ["otlp", "splunk"])


def test_otlp_records_use_the_conventional_names(receiver, monkeypatch):
    monkeypatch.setenv("OTEL_RESOURCE_ATTRIBUTES", "team=shop%20front")
    recorder = Recorder("s", "/srv/shop")
    recorder.record(payload("post_tool_use.mcp"), call_id="c1")
    usage = events.usage("m", input_tokens=10, output_tokens=5, cache_read_tokens=90)
    recorder.write({**usage, "timestamp": "2026-01-05T00:00:00.123456789Z"})
    send(receiver)
    call, tokens = receiver.records
    assert receiver.requests[0].path == "/v1/logs"
    assert call["resource"].items() >= {"service.name": "handrail", "team": "shop front"}.items()
    assert call["record"].event_name == "handrail.mcp.tool_invoked"
    assert call[gen_ai.GEN_AI_CONVERSATION_ID] == "s"
    assert call[gen_ai.GEN_AI_OPERATION_NAME] == "execute_tool"
    assert call[gen_ai.GEN_AI_TOOL_NAME] == "lookup_ticket"
    assert call[gen_ai.GEN_AI_TOOL_CALL_ID] == "c1"
    assert call[gen_ai.GEN_AI_TOOL_CALL_ARGUMENTS] == {"ticket_id": "T-1"}
    assert tokens[gen_ai.GEN_AI_REQUEST_MODEL] == "m"
    assert tokens[gen_ai.GEN_AI_USAGE_INPUT_TOKENS] == 100
    assert tokens[gen_ai.GEN_AI_USAGE_CACHE_READ_INPUT_TOKENS] == 90
    assert tokens["record"].time_unix_nano == 1_767_571_200_123_456_789


def test_messages_are_structures_rather_than_json_text(receiver):
    record(1)
    send(receiver)
    (message,) = receiver.records[0][gen_ai.GEN_AI_INPUT_MESSAGES]
    assert message == {"role": "user", "parts": [{"type": "text", "content": "Task 0"}]}


def test_splunk_gets_whole_events_with_its_token(receiver):
    record(2)
    send(receiver, "splunk")
    (request,) = receiver.requests
    assert request.path == "/services/collector/event"
    assert request.headers["Authorization"] == "Splunk token-1"
    assert [item["event"] for item in receiver.records] == logged()
    assert receiver.records[0]["time"] == pytest.approx(time.time(), abs=300)


@both
def test_each_event_goes_once_across_runs_and_rotation(receiver, home, kind):
    write(home, {".handrail/recorder.json": {"max_bytes": 4096, "archives": 50}})
    for number in (3, 0, 20, 1):
        record(number)
        outcome = send(receiver, kind)
        assert (outcome.sent, outcome.complete) == (number, True)
    assert len(list(home.glob(".handrail/logs/*.gz"))) >= 3
    assert receiver.ids == logged_ids()


@both
def test_a_run_that_fails_halfway_is_resumed_after_its_last_batch(receiver, kind):
    append(log_path(), [json.dumps({"event": {"id": f"e{n}", "action": ""}}) for n in range(600)])
    receiver.script = [None, (503, {}, b"")]
    first, second = send(receiver, kind), send(receiver, kind)
    assert (first.sent, second.sent, len(receiver.requests)) == (500, 100, 3)
    assert "HTTP 503" in first.error
    assert receiver.ids == logged_ids()


def test_an_endpoint_that_is_down_is_tried_until_it_is_up(down):
    record(2)
    assert "refused" in send(down).error
    assert send(down, retry_for=60, warn=lambda _: down.start()).complete
    assert down.ids == logged_ids()


def test_throttling_is_obeyed(receiver):
    record(1)
    receiver.script = [(429, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}, b"")]
    assert "429" in send(receiver, retry_for=60).error
    receiver.script = [(429, {"Retry-After": "1"}, b"")]
    start = time.monotonic()
    assert send(receiver, retry_for=60).sent == 1
    assert time.monotonic() - start >= 1


def test_an_internal_error_is_retried_only_where_the_protocol_allows(receiver):
    record(1)
    receiver.script = [(500, {}, b"")] * 2
    assert "HTTP 500" in send(receiver, "otlp", retry_for=60).error
    assert send(receiver, "splunk", retry_for=60).sent == 1


def test_a_checkpoint_that_cannot_be_saved_is_named_and_loses_nothing(receiver):
    record(1)
    full_disk = ["sh", "-c", f"ulimit -f 0; handrail forward --splunk {receiver.url}"]
    result = subprocess.run(full_disk, capture_output=True, text=True, check=False)
    assert "the checkpoint cannot be saved: File too large" in result.stderr
    assert send(receiver, "splunk").sent == 1


def test_a_lost_answer_repeats_events_with_the_same_ids(receiver):
    record(2)
    receiver.script = ["hang up"]
    assert send(receiver, retry_for=60).complete
    assert receiver.ids == logged_ids() * 2


def test_a_batch_that_is_too_large_is_split(receiver):
    record(20)
    receiver.max_bytes = 4000
    assert send(receiver).complete
    assert receiver.ids == logged_ids()


@both
@pytest.mark.parametrize(
    "answer",
    [
        (401, {}, b"Invalid token"),
        (400, {}, b""),
        (413, {}, b""),
        (302, {"Location": "/sign-in"}, b""),
        (200, {}, b"<html>Sign in</html>"),
    ],
)
def test_a_refusal_is_not_retried_and_loses_nothing(receiver, kind, answer):
    record(1)
    receiver.script = [answer]
    assert send(receiver, kind, retry_for=60).error
    assert len(receiver.requests) == 1
    assert send(receiver, kind).sent == 1


def test_a_partial_rejection_is_reported_and_not_sent_again(receiver):
    record(3)
    partial = {"rejected_log_records": 1, "error_message": "too old"}
    answer = ExportLogsServiceResponse(partial_success=partial).SerializeToString()
    receiver.script, notes = [(200, {}, answer)], []
    outcome = send(receiver, warn=notes.append)
    assert (outcome.sent, outcome.rejected, outcome.complete) == (2, 1, False)
    assert notes == ["The receiver rejected 1 event: too old"]
    assert send(receiver).sent == 0


def test_splunks_warning_that_it_is_nearly_full_is_an_acceptance(receiver):
    record(1)
    receiver.script, notes = [(200, {}, b'{"text": "Nearly full", "code": 24}')], []
    assert send(receiver, "splunk", warn=notes.append).complete
    assert notes == ["The receiver warns: Nearly full"]


@pytest.mark.parametrize(
    ("kind", "body"),
    [("otlp", b"\x08\x03\x12\x08No index"), ("splunk", b'{"text": "No index", "code": 7}')],
)
def test_a_refusal_is_reported_in_the_receivers_words(receiver, kind, body):
    record(1)
    receiver.script = [(400, {}, body)]
    assert send(receiver, kind).error.endswith(": HTTP 400 No index")


def test_a_log_edited_by_hand_is_not_sent_again(receiver):
    record(3)
    send(receiver)
    log = Path(log_path())
    log.write_text(log.read_text().replace("Prompt submitted", "Gone"))
    record(2)
    assert send(receiver).complete
    assert receiver.ids == logged_ids()


def test_the_checkpoint_of_the_first_release_holds(receiver, home):
    shutil.copytree(RELEASED, home / ".handrail")
    url = choose_destination(otlp=receiver.url, splunk=None, headers=[]).url
    progress = progress_file("forward", os.path.realpath(log_path()), url)
    write(home, {progress: (RELEASED / "forward.json").read_text()})
    record(9)
    assert send(receiver).complete
    assert receiver.ids == logged_ids()[-10:]


def test_events_that_rotation_dropped_are_reported_once(receiver, home):
    write(home, {".handrail/recorder.json": {"max_bytes": 2048, "archives": 1}})
    record(1)
    send(receiver)
    record(20)
    assert send(receiver).gap
    assert receiver.ids[1:] == logged_ids()
    assert send(receiver).complete


@both
def test_no_odd_line_holds_up_the_rest(receiver, kind):
    odd = {"message": "\ud800", "event": 7, "timestamp": "1066-10-14", "n": 10**30, "x": [None]}
    odd["deep"] = json.loads('[{"a":' * 60 + "1" + "}]" * 60)
    append(log_path(), ["not JSON", json.dumps(odd), '{"cost": NaN}'])
    record(1)
    assert send(receiver, kind).sent == 3
    assert len(set(receiver.ids)) == 3


def test_following_survives_a_kill_and_admits_no_second_sender(receiver, handrail):
    def until_received():
        deadline = time.monotonic() + 60
        while set(receiver.ids) != set(logged_ids()):
            assert time.monotonic() < deadline
            time.sleep(0.02)

    arguments = ["forward", "--otlp", receiver.url]
    record(1)
    with subprocess.Popen(["handrail", *arguments, "--follow"]) as follower:
        try:
            until_received()
            assert "already being sent" in handrail(*arguments).stderr
            record(1)
            until_received()
        finally:
            follower.kill()
    record(1)
    assert handrail(*arguments).returncode == 0
    assert list(dict.fromkeys(receiver.ids)) == logged_ids()


def test_the_command_takes_opentelemetrys_variables(receiver, handrail):
    record(2)
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"{receiver.url}/otlp/",
        "OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Basic%20abc=",
    }
    assert handrail("forward", "--dry-run", env=env).stdout.startswith("Would send 2 events")
    receiver.script = [(403, {}, b"No")]
    refused = handrail("forward", env=env)
    assert (refused.returncode, "HTTP 403 No" in refused.stderr) == (1, True)
    result = handrail("forward", "--header", "X-Team=shop", "--format", "json", env=env)
    assert json.loads(result.stdout) == {"sent": 2, "rejected": 0, "gap": False, "error": None}
    request = receiver.requests[-1]
    assert request.path == "/otlp/v1/logs"
    assert (request.headers["Authorization"], request.headers["X-Team"]) == ("Basic abc=", "shop")


def test_unusable_options_are_refused_without_showing_a_secret(receiver, handrail):
    for arguments in (
        ["--dry-run"],
        ["--otlp", receiver.url.removeprefix("http://")],
        ["--otlp", receiver.url.replace("//", "//me:hunter2@")],
        ["--otlp", receiver.url, "--header", "A=hunter2\r\nB: c"],
        ["--otlp", receiver.url, "--log", "typo.jsonl"],
    ):
        result = handrail("forward", *arguments)
        assert (result.returncode, "hunter2" in result.stderr) == (2, False)


def test_only_otlp_needs_its_extra(receiver):
    result = run_without("opentelemetry", "forward", "--otlp", receiver.url)
    assert (result.returncode, "pip install '.[otlp]'" in result.stderr) == (2, True)
    assert run_without("opentelemetry", "forward", "--splunk", receiver.url).returncode == 0


def test_being_told_to_use_grpc_is_named(monkeypatch):
    with pytest.raises(HandrailError, match=r"asks for gRPC.*4318"):
        choose_destination(otlp="grpc://127.0.0.1:1", splunk=None, headers=[])
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
    with pytest.raises(HandrailError, match="OTEL_EXPORTER_OTLP_PROTOCOL asks for gRPC"):
        choose_destination(otlp="http://127.0.0.1:1", splunk=None, headers=[])
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_LOGS_PROTOCOL", "http/protobuf")
    assert choose_destination(otlp="http://127.0.0.1:1", splunk=None, headers=[])


def test_a_port_that_speaks_grpc_is_named_at_once():
    class Http2(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.sendall(bytes.fromhex("000006040000000000000500004000"))  # its settings
            self.request.shutdown(socket.SHUT_WR)
            while self.request.recv(65536):
                pass

    record(1)
    with socketserver.TCPServer(("127.0.0.1", 0), Http2) as server:
        server.url = f"http://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.handle_request).start()
        assert "speaks gRPC" in send(server, retry_for=600).error
