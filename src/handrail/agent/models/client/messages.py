"""Convert between our messages and the library's.

The library's `direct` API sends a history unchanged, and a provider that rejects one message
rejects every later request too. So the providers' rules for messages are enforced here.
"""

import itertools
import json
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from pydantic_ai import messages as ai
from pydantic_core import to_json

from handrail.agent import events as e
from handrail.agent.events import model_text, without_lone_surrogates
from handrail.agent.models.choice import Endpoint

_VENDOR_FIELDS = ("id", "signature", "provider_name", "provider_details")
_ILLEGAL_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")
_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_MISTRALS_ID = re.compile(r"[A-Za-z0-9]{9}")


def to_history(history: Sequence[e.Message], endpoint: Endpoint) -> list[ai.ModelMessage]:
    """Return the history as alternating requests and responses.

    Gemini wants the results of one reply in one message, and chat completions let nothing come
    between them, not even an image.
    """
    sent: list[ai.ModelMessage] = []
    unanswered: deque[ai.ToolCallPart] = deque()
    ids: set[str] = set()
    for from_model, group in itertools.groupby(history, lambda each: isinstance(each, e.Replied)):
        if from_model:
            replies = (reply for reply in group if isinstance(reply, e.Replied))
            parts = [part for reply in replies for part in _response_parts(reply, endpoint, ids)]
            unanswered = deque(part for part in parts if isinstance(part, ai.ToolCallPart))
            sent.append(ai.ModelResponse(parts))
        else:
            sent.append(ai.ModelRequest(list(_request_parts(list(group), unanswered))))
    return sent


def from_parts(parts: Sequence[ai.ModelResponsePart]) -> tuple[e.Text | e.Call, ...]:
    ours: list[e.Text | e.Call] = []
    for part in parts:
        vendor = {name: value for name in _VENDOR_FIELDS if (value := getattr(part, name, None))}
        if isinstance(part, ai.ToolCallPart):
            args = part.args if isinstance(part.args, str) else json.dumps(part.args or {})
            args = without_lone_surrogates(args)
            ours.append(e.Call(part.tool_call_id, part.tool_name, args, vendor=vendor))
        elif isinstance(part, ai.ThinkingPart):
            ours.append(e.Text(without_lone_surrogates(part.content), "thinking", vendor))
        elif isinstance(part, ai.TextPart) and part.content:
            ours.append(e.Text(without_lone_surrogates(part.content), "text", vendor))
    return tuple(ours)


def _request_parts(
    group: Sequence[e.Message], unanswered: deque[ai.ToolCallPart]
) -> Iterator[ai.ModelRequestPart]:
    for result in group:
        if isinstance(result, e.ToolFinished):
            call = unanswered.popleft()
            yield ai.ToolReturnPart(call.tool_name, _content([result]), call.tool_call_id)
    # Joined, since the chat templates of Gemma and Mistral refuse two user messages in a row.
    if prompts := [prompt for prompt in group if isinstance(prompt, e.Prompted)]:
        yield ai.UserPromptPart(_content(prompts))


def _content(messages: Sequence[e.Prompted | e.ToolFinished]) -> Any:
    text = without_lone_surrogates("\n\n".join(map(model_text, messages)))
    text = text if text.strip() else "(no text)"
    images = [ai.BinaryContent.from_data_uri(url) for each in messages for url in each.images]
    return [text, *images] if images else text


def to_delta(event: ai.ModelResponseStreamEvent) -> e.Delta | None:
    match event:
        case ai.PartStartEvent(part=ai.TextPart(content=text)) if text:
            return e.Delta(text)
        case ai.PartDeltaEvent(delta=ai.TextPartDelta(content_delta=text)) if text:
            return e.Delta(text)
        case ai.PartStartEvent(part=ai.ThinkingPart(content=text)) if text:
            return e.Delta(text, thinking=True)
        case ai.PartDeltaEvent(delta=ai.ThinkingPartDelta(content_delta=thought)) if thought:
            return e.Delta(thought, thinking=True)
    return None


def _response_parts(
    reply: e.Replied, endpoint: Endpoint, ids: set[str]
) -> Iterable[ai.ModelResponsePart]:
    """Yield a reply's parts. Only the model that wrote them takes back thinking and signatures."""
    is_own = reply.model == endpoint.label
    for part in reply.parts:
        vendor = part.vendor if is_own else {}
        if isinstance(part, e.Call):
            name = _ILLEGAL_IN_A_NAME.sub("_", part.tool)[:64] or "unnamed"
            kept = _takes_id(endpoint, part.id, is_own=is_own, is_repeated=part.id in ids)
            ids.add(call_id := part.id if kept else f"call{len(ids):05}")
            yield ai.ToolCallPart(name, _as_json(part.arguments), call_id, **vendor)
        elif part.type == "thinking":
            if is_own:
                yield ai.ThinkingPart(part.text, **vendor)
        elif part.text.strip() or vendor:  # Anthropic refuses a blank block
            yield ai.TextPart(part.text, **vendor)


def _takes_id(endpoint: Endpoint, call_id: str, *, is_own: bool, is_repeated: bool) -> bool:
    if is_own and endpoint.wire != "anthropic":
        return True  # it may hold a signature, or be in the only form that the model knows
    pattern = _MISTRALS_ID if endpoint.provider == "mistral" else _PORTABLE_ID
    return not is_repeated and bool(pattern.fullmatch(call_id))


@lru_cache(maxsize=1024)  # every request repeats the earlier calls
def _as_json(arguments: str) -> str:
    """Return a call's arguments as strict JSON, or as none if they are malformed."""
    try:
        return to_json(e.Call("", "", arguments).parse()).decode()
    except ValueError:
        return "{}"
