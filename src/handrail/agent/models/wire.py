"""Our messages, sent through pydantic-ai. Only this and `messages` know that library."""

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urlsplit

import httpx2
from pydantic_ai import exceptions as failures
from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from handrail.agent.events import Delta, Replied, encodable
from handrail.agent.models.base import (
    ContextWindowError,
    ImageError,
    ModelError,
    PassingError,
    Progress,
    Request,
)
from handrail.agent.models.choice import Endpoint
from handrail.agent.models.llama_cpp import supply_item_ids, supply_message_types
from handrail.agent.models.messages import incoming, outgoing
from handrail.agent.usage import Usage
from handrail.process.environment import model_keys, redact_keys

# Servers that imitate a provider rarely imitate its error codes.
_TOO_LONG = re.compile(
    r"context[ _](length|window|size)|prompt is too long|too many tokens|input token count", re.I
)
_STALE_THINKING = "input_transformations"
_NO_IMAGES = re.compile(r"image|vision|multi-?modal", re.I)
_REFUSALS = (
    failures.ModelRequestRejectedError,
    failures.ModelQuotaExceededError,
    failures.ContentFilterError,
    failures.UserError,
)


class Client:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._http = httpx2.AsyncClient(timeout=httpx2.Timeout(300, connect=15))
        self._model = _build(endpoint, self._http)
        self._settings = ModelSettings(max_retries=0)  # we retry, so that the user sees it
        if endpoint.wire == "anthropic" or endpoint.provider == "openrouter":
            self._settings["cache"] = True
        # Claude binds its thinking to all that came before, which condensing changes. The library
        # recovers with a second request, each time, unless it is shown that it has had to before.
        self._stale_thinking: list[object] = []
        self.context_window = self._model.context_window
        self.remarks = [*_deprecation(endpoint.label, self._model)]

    async def reply(self, request: Request, progress: Progress) -> Replied:
        tools = [
            ToolDefinition(
                name=t.name,
                description=encodable(t.description),
                parameters_json_schema=t.schema,
                strict=False,
            )
            for t in request.tools
        ]
        parameters = ModelRequestParameters(
            function_tools=tools, instruction_parts=[ai.InstructionPart(encodable(request.system))]
        )
        messages = outgoing(request.messages, strict_ids=self._endpoint.wire == "anthropic")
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
            raise self._explain(error, request) from error
        if response.state != "complete" or response.finish_reason == "error":
            raise PassingError(f"{self._endpoint.label} broke off in the middle of its reply.")
        if response.finish_reason == "content_filter":
            raise ModelError(f"{self._endpoint.label} declined to answer (content filter).")
        self._stale_thinking = self._stale_thinking or _dropped_thinking(response)
        cut_short = response.finish_reason == "length"
        return Replied(incoming(response.parts), self._endpoint.label, _usage(response), cut_short)

    async def close(self) -> None:
        await self._http.aclose()

    def _explain(self, error: Exception, request: Request) -> ModelError:
        label, host = self._endpoint.label, urlsplit(self._endpoint.url).netloc.rpartition("@")[2]
        said = redact_keys(_detail(error), model_keys({}, self._endpoint.api_key))
        said = " ".join(said.split())[:300].rstrip(".")
        too_long = isinstance(error, failures.ModelContextWindowExceededError) or _TOO_LONG.search(
            said
        )
        if isinstance(error, failures.ModelHTTPError):
            status, wait = error.status_code, error.retry_after
            if status == 401 or isinstance(error, failures.ModelAuthenticationError):
                return ModelError(
                    f"{host} refused the key (HTTP {status}: {said}); check LLM_API_KEY."
                )
            message = f"{label} at {host} answered HTTP {status}: {said}."
            images = any(getattr(each, "images", ()) for each in request.messages)
            if status != 429 and images and _NO_IMAGES.search(said):
                return ImageError(message)
            if status == 413 or (status != 429 and too_long):
                return ContextWindowError(message)
            passing = status in (408, 409, 429) or status >= 500
            if passing and not isinstance(error, failures.ModelQuotaExceededError):
                return PassingError(message, wait)
            if self._endpoint.wire == "chat" and "/responses" in said:
                message += f" Try the model name openai/responses/{self._endpoint.name}."
            return ModelError(message)
        if isinstance(error, failures.ModelConnectionError | httpx2.TransportError):
            return PassingError(f"The connection to {host} failed: {said}.")
        if too_long:
            return ContextWindowError(f"{label} refused the request: {said}.")
        if isinstance(error, _REFUSALS):
            return ModelError(f"{label} refused the request: {said}.")
        return PassingError(f"{label} at {host} sent no usable reply: {said}.")


def _build(endpoint: Endpoint, http: httpx2.AsyncClient) -> Model:
    """Imports one vendor's client only: each costs about half a second."""
    name, url, key = endpoint.name, endpoint.url, endpoint.api_key or "none"
    if endpoint.wire == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel, AnthropicStaleThinkingBlockWarning
        from pydantic_ai.providers.anthropic import AnthropicProvider

        warnings.simplefilter("ignore", AnthropicStaleThinkingBlockWarning)
        anthropic = AnthropicProvider(api_key=key, base_url=url, http_client=http)
        return AnthropicModel(name, provider=anthropic)
    if endpoint.wire == "google":
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        return GoogleModel(
            name, provider=GoogleProvider(api_key=key, base_url=url, http_client=http)
        )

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


def _deprecation(label: str, model: Model) -> Iterator[str]:
    """For the user, in place of a Python warning in the middle of their terminal."""
    warnings.simplefilter("ignore", failures.DeprecatedModelWarning)
    if known := model.profile.get("deprecation"):
        advice = f", and recommends {known.replacement}" if known.replacement else ""
        yield f"The provider of {label} has deprecated it{advice}."


def _dropped_thinking(response: ai.ModelResponse) -> list[object]:
    changes = (response.provider_details or {}).get(_STALE_THINKING) or ()
    return [change for change in changes if change.get("type") == "thinking_dropped"]


def _delta(event: ai.ModelResponseStreamEvent) -> Delta | None:
    match event:
        case ai.PartStartEvent(part=ai.TextPart(content=text)) if text:
            return Delta(text)
        case ai.PartDeltaEvent(delta=ai.TextPartDelta(content_delta=text)) if text:
            return Delta(text)
        case ai.PartStartEvent(part=ai.ThinkingPart(content=text)) if text:
            return Delta(text, thinking=True)
        case ai.PartDeltaEvent(delta=ai.ThinkingPartDelta(content_delta=thought)) if thought:
            return Delta(thought, thinking=True)
    return None


def _usage(response: ai.ModelResponse) -> Usage:
    used = response.usage
    cost = used.cost  # some gateways state it
    if cost is None:
        with suppress(LookupError, ValueError):
            cost = response.cost().total_price
    cached = used.cache_read_tokens + used.cache_write_tokens
    return Usage(
        requests=1,
        input_tokens=max(used.input_tokens - cached, 0),
        output_tokens=used.output_tokens,
        cache_read_tokens=used.cache_read_tokens,
        cache_write_tokens=used.cache_write_tokens,
        cost_usd=None if cost is None else float(cost),
    )


def _detail(error: BaseException) -> str:
    """The server's own words, or else the innermost cause."""
    body = getattr(error, "body", None)
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    if body:
        return str(body)
    while error.__cause__ and str(error.__cause__):
        error = error.__cause__
    return str(error) or type(error).__name__
