"""Work around llama.cpp's departures from the Responses API."""

import json
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import httpx2


def supply_message_types(items: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Add `type` to assistant messages. The API makes it optional, but llama.cpp requires it."""
    return [{"type": "message"} | i if i.get("role") == "assistant" else i for i in items]


async def supply_item_ids(response: httpx2.Response) -> None:
    """Give streamed function calls their `call_id` as the item `id`, which llama.cpp omits.

    It sends the arguments under the `call_id`, so otherwise every call would arrive without any.
    """
    uncompressed = "content-encoding" not in response.headers
    if uncompressed and isinstance(response.stream, httpx2.AsyncByteStream):
        response.stream = _StreamWithItemIds(response.stream)


class _StreamWithItemIds(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        rest = b""
        async for chunk in self._stream:
            *lines, rest = (rest + chunk).split(b"\n")
            yield b"".join(_with_item_id(line) + b"\n" for line in lines)
        yield rest

    async def aclose(self) -> None:
        await self._stream.aclose()


def _with_item_id(line: bytes) -> bytes:
    if line.startswith(b"data:") and b'"response.output_item.' in line:
        with suppress(ValueError):
            match event := json.loads(line.removeprefix(b"data:")):
                case {"item": {"call_id": call_id} as item} if "id" not in item:
                    event["item"]["id"] = call_id
                    return b"data: " + json.dumps(event).encode()
    return line
