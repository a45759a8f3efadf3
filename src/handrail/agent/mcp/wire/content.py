"""Turning what a server returns into text and images for the model."""

import base64
import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import mcp_types as types

from handrail.agent.images import image_url
from handrail.agent.tools.base import Output
from handrail.encoding import decode
from handrail.text import clip

MAX_IMAGES = 10


def tool_output(result: types.CallToolResult) -> Output:
    texts, images = _read(result.content, MAX_IMAGES)
    structured = result.structured_content
    if structured is not None and not _repeats(texts, structured):
        texts.append(json.dumps(structured, ensure_ascii=False))
    return _output(texts, images, is_error=result.is_error)


def resource_output(result: types.ReadResourceResult) -> Output:
    blocks = (types.EmbeddedResource(resource=each) for each in result.contents)
    return _output(*_read(blocks, MAX_IMAGES))


def prompt_output(result: types.GetPromptResult) -> Output:
    """Return a prompt's messages as one text, with their roles if not all are the user's."""
    texts, _ = _read((message.content for message in result.messages), max_images=0)
    roles = [message.role for message in result.messages]
    if "assistant" in roles:
        texts = [f"{role}: {text}" for role, text in zip(roles, texts, strict=True)]
    return _output(texts, [])


def _output(texts: list[str], images: list[str], *, is_error: bool = False) -> Output:
    text = "\n".join(texts) or ("[image]" if images else "[no output]")
    return Output(clip(text), is_error=is_error, images=tuple(images))


def _read(blocks: Iterable[types.ContentBlock], max_images: int) -> tuple[list[str], list[str]]:
    texts: list[str] = []
    images: list[str] = []
    for block in blocks:
        match block:
            case types.TextContent(text=text):
                texts.append(text)
            case types.ResourceLink():
                texts.append(f"[{block.name}]({block.uri}) {block.description or ''}".strip())
            case types.EmbeddedResource(resource=types.TextResourceContents(uri=uri, text=text)):
                texts.append(f"{uri}:\n{text}")
            case (
                types.ImageContent(data=data, mime_type=label)
                | types.AudioContent(data=data, mime_type=label)
                | types.EmbeddedResource(
                    resource=types.BlobResourceContents(blob=data, mime_type=label)
                )
            ):
                if len(images) < max_images and (url := image_url(data)):
                    images.append(url)
                elif isinstance(block, types.EmbeddedResource) and (text := _blob_text(data)):
                    texts.append(f"{block.resource.uri}:\n{text}")
                else:
                    size = f"{len(data) * 3 // 4:,} bytes"
                    texts.append(f"[{size} of {label or 'data'}, which cannot be shown]")
    return texts, images


def _blob_text(data: str) -> str:
    """Return the text that base64 `data` holds, or "" if it is not text."""
    with suppress(ValueError):
        if (file := decode(base64.b64decode(data))) and not file.bad_line:
            return file.text
    return ""


def _repeats(texts: list[str], structured: Any) -> bool:
    """Whether the texts already say it. SDKs wrap a plain result, as in `{"result": "open"}`."""
    said: list[Any] = [*texts, texts]
    for text in texts:
        with suppress(ValueError, RecursionError):
            said.append(json.loads(text))
    said.append(said[len(texts) + 1 :])  # a list, sent as one text for each item
    wrapped = (
        [*structured.values()] if isinstance(structured, dict) and len(structured) == 1 else []
    )
    return bool(texts) and any(each in said for each in (structured, *wrapped))
