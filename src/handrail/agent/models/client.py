"""Send requests through pydantic-ai, which no other module imports, and classify their errors.

The library's `direct` API sends a history unchanged, and a provider that rejects one message
rejects every later request too. So the providers' rules for messages are enforced here.
"""

import itertools
import json
import os
import re
import warnings
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import httpx2
from pydantic_ai import exceptions as errors
from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from handrail.agent import events as e
from handrail.agent.events import model_text, without_lone_surrogates
from handrail.agent.models import base
from handrail.agent.models.base import ContextWindowError, ImageError, ModelError, TransientError
from handrail.agent.models.choice import Endpoint
from handrail.agent.models.llama_cpp import supply_item_ids, supply_message_types
from handrail.credentials.environment import model_keys
from handrail.credentials.key_redaction import redact_keys

# Servers that imitate a provider rarely imitate its error codes.
_TOO_LONG = re.compile(
    r"context[ _](length|window|size)|prompt is too long|too many tokens|input token count", re.I
)
_VENDOR_FIELDS = ("id", "signature", "provider_name", "provider_details")
_ILLEGAL_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")
_STALE_THINKING = "input_transformations"
_NO_IMAGES = re.compile(r"image|vision|multi-?modal", re.I)
_REFUSALS = (
    errors.ModelRequestRejectedError,
    errors.ModelQuotaExceededError,
    errors.ContentFilterError,
    errors.UserError,
)


class Client:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._http = httpx2.AsyncClient(timeout=httpx2.Timeout(300, connect=15))
        self._model = _build_model(endpoint, self._http)
        self._settings = ModelSettings(max_retries=0)  # we retry, so that the user sees it
        if endpoint.wire == "anthropic" or endpoint.provider == "openrouter":
            self._settings["cache"] = True
        # Claude binds its thinking blocks to the earlier history, which condensing changes. The
        # library then repeats every request, unless the history shows that it dropped them before.
        self._stale_thinking: list[object] = []
        self.context_window = self._model.context_window
        self.deprecation = _deprecation_notice(endpoint.label, self._model)

    async def reply(self, request: base.Request, progress: base.Progress) -> e.Replied:
        parameters = ModelRequestParameters(
            function_tools=[_to_library_tool(tool) for tool in request.tools],
            instruction_parts=[ai.InstructionPart(without_lone_surrogates(request.system))],
        )
        strict_ids = self._endpoint.wire == "anthropic"
        messages = _to_library_history(request.messages, strict_ids=strict_ids)
        if self._stale_thinking and len(messages) > 1 and isinstance(messages[1], ai.ModelResponse):
            messages[1].provider_details = {_STALE_THINKING: self._stale_thinking}
        try:
            async with model_request_stream(
                self._model,
                messages,
                model_settings=self._settings,
                model_request_parameters=parameters,
                instrument=False,
            ) as stream:
                async for event in stream:
                    if delta := _delta(event):
                        progress(delta)
                response = stream.get()
        except Exception as error:  # three vendors' clients, and whatever a server sent them
            raise self._classify(error, request) from error
        if response.state != "complete" or response.finish_reason == "error":
            raise TransientError(f"{self._endpoint.label} broke off in the middle of its reply.")
        if response.finish_reason == "content_filter":
            raise ModelError(f"{self._endpoint.label} declined to answer (content filter).")
        if not self._stale_thinking:
            changes = (response.provider_details or {}).get(_STALE_THINKING) or ()
            self._stale_thinking = [c for c in changes if c.get("type") == "thinking_dropped"]
        return e.Replied(
            parts=_from_library_parts(response.parts),
            model=self._endpoint.label,
            usage=_usage(response),
            cut_short=response.finish_reason == "length",
        )

    async def close(self) -> None:
        await self._http.aclose()

    def _classify(self, error: Exception, request: base.Request) -> ModelError:
        """Return the `ModelError` for a library error. Its type decides what is retried."""
        label, host = self._endpoint.label, urlsplit(self._endpoint.url).netloc.rpartition("@")[2]
        detail = redact_keys(_error_detail(error), model_keys({}, self._endpoint.api_key))
        detail = " ".join(detail.split())[:300].rstrip(".")
        overflowed = isinstance(error, errors.ModelContextWindowExceededError)
        too_long = overflowed or _TOO_LONG.search(detail)
        if isinstance(error, errors.ModelHTTPError):
            status, wait = error.status_code, error.retry_after
            if status == 401 or isinstance(error, errors.ModelAuthenticationError):
                message = f"{host} refused the key (HTTP {status}: {detail}); check LLM_API_KEY."
                return ModelError(message)
            message = f"{label} at {host} answered HTTP {status}: {detail}."
            images = any(getattr(each, "images", ()) for each in request.messages)
            if status != 429 and images and _NO_IMAGES.search(detail):
                return ImageError(message)
            if status == 413 or (status != 429 and too_long):
                return ContextWindowError(message)
            transient = status in (408, 409, 429) or status >= 500
            if transient and not isinstance(error, errors.ModelQuotaExceededError):
                return TransientError(message, wait)
            if self._endpoint.wire == "chat" and "/responses" in detail:
                message += f" Try the model name openai/responses/{self._endpoint.name}."
            return ModelError(message)
        if isinstance(error, errors.ModelConnectionError | httpx2.TransportError):
            return TransientError(f"The connection to {host} failed: {detail}.")
        if too_long:
            return ContextWindowError(f"{label} refused the request: {detail}.")
        if isinstance(error, _REFUSALS):
            return ModelError(f"{label} refused the request: {detail}.")
        return TransientError(f"{label} at {host} sent no usable reply: {detail}.")


def _build_model(endpoint: Endpoint, http: httpx2.AsyncClient) -> Model:
    """Create the library's model, importing only its vendor's client: each takes half a second."""
    name, url, key = endpoint.name, endpoint.url, endpoint.api_key or "none"
    if not endpoint.is_providers_own:
        http.event_hooks["request"].append(_drop_providers_headers)
    if endpoint.wire == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel, AnthropicStaleThinkingBlockWarning
        from pydantic_ai.providers.anthropic import AnthropicProvider

        warnings.simplefilter("ignore", AnthropicStaleThinkingBlockWarning)
        anthropic = AnthropicProvider(api_key=key, base_url=url, http_client=http)
        return AnthropicModel(name, provider=anthropic)
    if endpoint.wire == "google":
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        google = GoogleProvider(api_key=key, base_url=url, http_client=http)
        return GoogleModel(name, provider=google)

    from pydantic_ai.profiles.openai import OpenAIModelProfile

    profile = OpenAIModelProfile(
        # Otherwise a stream of chat completions that was cut passes for a whole reply.
        openai_chat_streaming_requires_finish_reason=True,
        # That is a rule of OpenAI's own server, and a proxy may have a way round it.
        openai_chat_function_tools_require_reasoning_off=False,
    )
    if endpoint.provider == "openrouter":
        from pydantic_ai.models.openrouter import OpenRouterModel
        from pydantic_ai.providers.openrouter import OpenRouterProvider

        router = OpenRouterProvider(api_key=key, base_url=url, http_client=http)
        return OpenRouterModel(name, provider=router, profile=profile)

    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    openai = OpenAIProvider(api_key=key, base_url=url, http_client=http)
    if endpoint.wire == "responses":
        http.event_hooks["request"].append(supply_message_types)
        http.event_hooks["response"].append(supply_item_ids)
        return OpenAIResponsesModel(name, provider=openai)
    return OpenAIChatModel(name, provider=openai, profile=profile)


async def _drop_providers_headers(request: httpx2.Request) -> None:
    """Remove the headers that the vendors' clients fill from this process's variables."""
    custom = (os.environ.get(f"{vendor}_CUSTOM_HEADERS", "") for vendor in ("ANTHROPIC", "OPENAI"))
    names = [line.partition(":")[0].strip() for text in custom for line in text.split("\n")]
    for name in (*names, "OpenAI-Organization", "OpenAI-Project"):
        request.headers.pop(name, None)


def _deprecation_notice(label: str, model: Model) -> str | None:
    """Return a notice if the model is deprecated, and silence the library's own warning."""
    warnings.simplefilter("ignore", errors.DeprecatedModelWarning)
    if not (known := model.profile.get("deprecation")):
        return None
    advice = f", and recommends {known.replacement}" if known.replacement else ""
    return f"The provider of {label} has deprecated it{advice}."


def _delta(event: ai.ModelResponseStreamEvent) -> e.Delta | None:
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


def _usage(response: ai.ModelResponse) -> e.Usage:
    used = response.usage
    cost = used.cost  # some gateways state it
    if cost is None:
        with suppress(LookupError, ValueError):
            cost = response.cost().total_price
    cached = used.cache_read_tokens + used.cache_write_tokens
    return e.Usage(
        requests=1,
        input_tokens=max(used.input_tokens - cached, 0),
        output_tokens=used.output_tokens,
        cache_read_tokens=used.cache_read_tokens,
        cache_write_tokens=used.cache_write_tokens,
        cost_usd=None if cost is None else float(cost),
    )


def _error_detail(error: BaseException) -> str:
    """Return the server's error message, or else the innermost cause."""
    body = getattr(error, "body", None)
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    if body:
        return str(body)
    while error.__cause__ and str(error.__cause__):
        error = error.__cause__
    return str(error) or type(error).__name__


def _to_library_tool(tool: base.ToolSpec) -> ToolDefinition:
    description = without_lone_surrogates(tool.description)
    return ToolDefinition(
        name=tool.name, description=description, parameters_json_schema=tool.schema, strict=False
    )


def _to_library_history(history: Sequence[e.Message], *, strict_ids: bool) -> list[ai.ModelMessage]:
    """Return the history as alternating requests and responses.

    Gemini wants the results of one reply in one message, and chat completions let nothing come
    between them, not even an image. `strict_ids` replaces call ids that are malformed or repeated.
    """
    sent: list[ai.ModelMessage] = []
    unanswered: deque[ai.ToolCallPart] = deque()
    ids: set[str] = set()
    for from_model, group in itertools.groupby(history, lambda each: isinstance(each, e.Replied)):
        if not from_model:
            sent.append(ai.ModelRequest(list(_request_parts(list(group), unanswered))))
            continue
        replies = (reply for reply in group if isinstance(reply, e.Replied))
        parts = [part for reply in replies for part in _response_parts(reply)]
        unanswered = deque(part for part in parts if isinstance(part, ai.ToolCallPart))
        for call in unanswered:
            invalid = call.tool_call_id in ids or _ILLEGAL_IN_A_NAME.search(call.tool_call_id)
            if strict_ids and invalid:
                call.tool_call_id = f"renamed_{len(ids)}"
            ids.add(call.tool_call_id)
        sent.append(ai.ModelResponse(parts))
    return sent


def _from_library_parts(parts: Sequence[ai.ModelResponsePart]) -> tuple[e.Text | e.Call, ...]:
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


def _response_parts(reply: e.Replied) -> Iterable[ai.ModelResponsePart]:
    for part in reply.parts:
        if isinstance(part, e.Call):
            name = _ILLEGAL_IN_A_NAME.sub("_", part.tool)[:64] or "unnamed"
            yield ai.ToolCallPart(name, _arguments_or_empty(part), part.id, **part.vendor)
        elif part.type == "thinking":
            yield ai.ThinkingPart(part.text, **part.vendor)
        elif part.text.strip() or part.vendor:  # Anthropic refuses a blank block
            yield ai.TextPart(part.text, **part.vendor)


def _arguments_or_empty(call: e.Call) -> dict[str, Any]:
    try:
        return call.parse()
    except ValueError:
        return {}
