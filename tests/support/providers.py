"""A loopback server that answers with given server-sent events, and each provider's events."""

import json
import struct
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class EventServer(ThreadingHTTPServer):
    """Each POST gets the next answer: a list of events, an error's body, or (status, body).

    A bare body goes with HTTP 400. A GET gets what `pages` has for its path.
    """

    def __init__(self, *streams, pages=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.streams = iter(streams)
        self.pages = pages or {}
        self.requests = []

    def answer(self, path):
        return next(self.streams)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        page = self.server.pages.get(self.path)
        self._send(200 if page else 404, "application/json", json.dumps(page or {}).encode())

    def do_POST(self):
        data = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path in self.server.pages:
            return self.do_GET()
        request = {"path": self.path, "headers": self.headers, "body": json.loads(data)}
        self.server.requests.append(request)
        answer = self.server.answer(self.path)
        if not isinstance(answer, list):
            status, body = answer if isinstance(answer, tuple) else (400, answer)
            self._send(status, "application/json", json.dumps(body).encode())
        elif self.path.endswith("/converse-stream"):
            self._send(200, "application/vnd.amazon.eventstream", b"".join(map(_frame, answer)))
        else:
            self._send(200, "text/event-stream", b"".join(map(_server_sent, answer)))

    def _send(self, status, content_type, data):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass


def _server_sent(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def _frame(event):
    """One message of an AWS event stream."""
    ((kind, body),) = event.items()
    headers = b"".join(
        bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
        for name, value in [(b":event-type", kind.encode()), (b":message-type", b"event")]
    )
    payload = json.dumps(body).encode()
    data = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    data += struct.pack(">I", zlib.crc32(data)) + headers + payload
    return data + struct.pack(">I", zlib.crc32(data))


# Each reply is either `text` in two pieces or a call, and uses 100 new input tokens, 900 cached
# ones and 10 of output. The call is of `terminal`; or, with a `thought`, it is of `think`, and
# comes after that thought as reasoning, signed where the provider signs it.

SIGNATURE = "c2lnbmVkIGJ5IHRoZSBtb2RlbA=="


def _call(command, thought):
    return ("think", {"thought": "Noted."}) if thought else ("terminal", {"command": command})


def anthropic(text=None, command=None, thought=None):
    usage = {"input_tokens": 100, "cache_read_input_tokens": 900, "output_tokens": 1}
    message = {"id": "m", "type": "message", "role": "assistant", "model": "claude-sonnet-4-5"}
    blocks = []
    if thought:
        signed = {"type": "signature_delta", "signature": SIGNATURE}
        deltas = [{"type": "thinking_delta", "thinking": thought}, signed]
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
    if text:
        deltas = [{"type": "text_delta", "text": piece} for piece in (text[:2], text[2:])]
        blocks.append(({"type": "text", "text": ""}, deltas))
    else:
        name, arguments = _call(command, thought)
        deltas = [{"type": "input_json_delta", "partial_json": json.dumps(arguments)}]
        blocks.append(({"type": "tool_use", "id": "toolu_1", "name": name, "input": {}}, deltas))
    events = [{"type": "message_start", "message": {**message, "content": [], "usage": usage}}]
    for index, (block, deltas) in enumerate(blocks):
        events += [
            {"type": "content_block_start", "index": index, "content_block": block},
            *({"type": "content_block_delta", "index": index, "delta": each} for each in deltas),
            {"type": "content_block_stop", "index": index},
        ]
    stop = {"stop_reason": "end_turn" if text else "tool_use"}
    return [
        *events,
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 10}},
        {"type": "message_stop"},
    ]


def google(text=None, command=None, thought=None):
    name, arguments = _call(command, thought)
    made = {"functionCall": {"name": name, "args": arguments}, "thoughtSignature": SIGNATURE}
    parts = [{"text": thought, "thought": True}] if thought else []
    parts += [{"text": text[:2]}, {"text": text[2:]}] if text else [made]
    chunks = [{"content": {"role": "model", "parts": [part]}} for part in parts]
    chunks.append({"content": {"role": "model", "parts": [{"text": ""}]}, "finishReason": "STOP"})
    usage = {"promptTokenCount": 1000, "cachedContentTokenCount": 900, "candidatesTokenCount": 10}
    head = {"modelVersion": "gemini-2.5-pro", "usageMetadata": usage}
    return [{**head, "candidates": [chunk]} for chunk in chunks]


def responses(text=None, command=None, thought=None):
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": "gpt-5", "output": []}
    events, output = (
        [{"type": "response.created", "response": {**head, "status": "in_progress"}}],
        [],
    )
    if thought:
        item = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": SIGNATURE}
        events.append({"type": "response.output_item.done", "output_index": 0, "item": item})
        output.append(item)
    if text:
        item = {"type": "message", "id": "msg_1", "role": "assistant", "content": []}
        delta = {"type": "response.output_text.delta", "item_id": "msg_1", "content_index": 0}
        pieces = [text[:2], text[2:]]
        whole = {"content": [{"type": "output_text", "text": text, "annotations": []}]}
    else:
        name, arguments = _call(command, thought)
        item = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": name}
        item["arguments"] = ""
        delta = {"type": "response.function_call_arguments.delta", "item_id": "fc_1"}
        pieces = [json.dumps(arguments)]
        whole = {"arguments": pieces[0]}
    usage = {"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 900}}
    usage |= {"output_tokens": 10, "total_tokens": 1010}
    done = {"status": "completed", "usage": usage}
    done["output"] = [*output, {**item, **whole, "status": "completed"}]
    return [
        *events,
        {"type": "response.output_item.added", "output_index": len(output), "item": item},
        *({**delta, "output_index": len(output), "delta": piece} for piece in pieces),
        {"type": "response.completed", "response": head | done},
    ]


def chat(text=None, command=None, thought=None, *, signed=False):
    """With `signed`, the thought comes as LiteLLM passes on Claude's."""
    name, arguments = _call(command, thought)
    function = {"name": name, "arguments": json.dumps(arguments)}
    made = {"tool_calls": [{"index": 0, "id": "call_1", "type": "function", "function": function}]}
    deltas = [{"role": "assistant", "reasoning_content": thought}] if thought else []
    if thought and signed:
        block = {"type": "thinking", "thinking": thought}
        deltas[0]["thinking_blocks"] = [block]
        deltas.append({"thinking_blocks": [{**block, "signature": SIGNATURE}]})
    deltas += [{"content": text[:2]}, {"content": text[2:]}] if text else [made]
    head = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "gpt-4o"}
    usage = {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 900}}
    usage |= {"completion_tokens": 10, "total_tokens": 1010, "cost": 0.001}  # as OpenRouter adds
    last = {"index": 0, "delta": {}, "finish_reason": "stop" if text else "tool_calls"}
    return [
        *({**head, "choices": [{"index": 0, "delta": delta}]} for delta in deltas),
        {**head, "choices": [last], "usage": usage},
    ]


def bedrock(text=None, command=None, thought=None):
    def delta(index, **delta):
        return {"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}}

    events = [{"messageStart": {"role": "assistant"}}]
    if thought:
        events += [
            delta(0, reasoningContent=each)
            for each in ({"text": thought}, {"signature": SIGNATURE})
        ]
        events.append({"contentBlockStop": {"contentBlockIndex": 0}})
    if text:
        events += [delta(1, text=text[:2]), delta(1, text=text[2:])]
    else:
        name, arguments = _call(command, thought)
        start = {"toolUse": {"toolUseId": "tooluse_1", "name": name}}
        events.append({"contentBlockStart": {"contentBlockIndex": 1, "start": start}})
        events.append(delta(1, toolUse={"input": json.dumps(arguments)}))
    usage = {"inputTokens": 100, "cacheReadInputTokens": 900, "outputTokens": 10}
    return [
        *events,
        {"contentBlockStop": {"contentBlockIndex": 1}},
        {"messageStop": {"stopReason": "end_turn" if text else "tool_use"}},
        {"metadata": {"usage": {**usage, "totalTokens": 1010}, "metrics": {"latencyMs": 1}}},
    ]
