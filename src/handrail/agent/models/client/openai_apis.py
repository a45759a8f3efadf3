"""Models behind chat completions or the Responses API, whoever serves them."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import httpx2
from openai import AsyncAzureOpenAI, AsyncOpenAI, omit
from pydantic_ai.models import Model
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.profiles import ModelProfile, merge_profile
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers import Provider, infer_provider_class
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

from handrail.agent.models.choice import Endpoint
from handrail.agent.models.client.listing import Listing
from handrail.agent.models.client.llama_cpp import supply_item_ids, supply_message_types
from handrail.agent.models.client.proxied_claude import ProxiedClaude

_AZURE_VERSION = "2025-04-01-preview"  # the last dated one, which has both APIs
_OWN_CLIENTS = ("anthropic", "google", "groq", "mistral", "xai")  # their providers would import it
_CHAT = OpenAIModelProfile(
    # Otherwise a stream of chat completions that was cut passes for a whole reply.
    openai_chat_streaming_requires_finish_reason=True,
    # That is a rule of OpenAI's own server, and a proxy may have a way round it.
    openai_chat_function_tools_require_reasoning_off=False,
)


def openai_models(
    endpoint: Endpoint, listing: Listing | None, http: httpx2.AsyncClient, profile: ModelProfile
) -> list[Model]:
    """Return the model on each API to try. OpenAI's keep their reasoning only on Responses."""
    client = _client(endpoint, http)
    name, provider = endpoint.name, _provider(endpoint, listing, client)
    chat: Any = OpenAIChatModel
    if endpoint.provider == "openrouter":
        from pydantic_ai.models.openrouter import OpenRouterModel as chat
    elif endpoint.provider == "mistral":
        chat = _MistralModel
    elif listing and listing.name.startswith("claude"):
        chat = ProxiedClaude
    models: list[Model] = []
    if endpoint.wire == "chat":
        _send_as_given(client.chat.completions, "messages")
        models.append(chat(name, provider=provider, profile=merge_profile(profile, _CHAT)))
    if not models or (
        endpoint.provider in ("openai", "azure", "litellm")
        and models[0].profile.get("openai_supports_encrypted_reasoning_content")
    ):
        _send_as_given(client.responses, "input", supply_message_types)
        if not endpoint.is_providers_own:
            http.event_hooks["response"].append(supply_item_ids)
        models.insert(0, OpenAIResponsesModel(name, provider=provider, profile=profile))
    return models


def _client(endpoint: Endpoint, http: httpx2.AsyncClient) -> AsyncOpenAI:
    url = endpoint.url
    options: dict[str, Any] = {"api_key": endpoint.api_key or "none", "max_retries": 0}
    if endpoint.provider == "azure" and not url.endswith("/v1"):
        url, version = url.partition("/openai/")[0].removesuffix("/openai"), endpoint.api_version
        if version not in ("v1", "preview", "latest"):
            options |= {"azure_endpoint": url, "api_version": version or _AZURE_VERSION}
            return AsyncAzureOpenAI(http_client=http, **options)
        url += "/openai/v1"
    return AsyncOpenAI(base_url=url, http_client=http, **options)


def _send_as_given(api: Any, history: str, amend: Callable[[Any], Any] = list) -> None:
    """Make this client pass the history and the tools as `extra_body`, which it sends untouched.

    They are plain JSON already. As arguments they would be checked against its types, value by
    value, which is most of the work of a request and grows with each step.
    """
    create = api.create

    def create_as_given(*, extra_body: Any = None, tools: Any = omit, **options: Any) -> Any:
        bulk = {history: amend(options[history]), **({"tools": tools} if tools else {})}
        return create(**options | {history: []}, extra_body=bulk | (extra_body or {}))

    api.create = create_as_given


def _provider(endpoint: Endpoint, listing: Listing | None, client: AsyncOpenAI) -> Provider[Any]:
    if endpoint.provider in ("openai", "azure", "openrouter"):
        own: Any = infer_provider_class(endpoint.provider)
        provider: Provider[Any] = own(openai_client=client)
        return provider
    vendor, name = (listing.vendor, listing.name) if listing else (endpoint.provider, endpoint.name)
    profile = _vendors_profile(vendor or "openai", name)
    return OpenAICompatibleProvider(endpoint.provider, openai_client=client, profile=profile)


def _vendors_profile(vendor: str, name: str) -> ModelProfile | None:
    """Return the library's profile of a vendor's model, as far as chat completions carry it."""
    if vendor not in _OWN_CLIENTS:
        with suppress(ImportError, ValueError):
            return infer_provider_class(vendor).model_profile(name)
    profile: Any = dict(OpenAICompatibleProvider.model_profile(f"{vendor}/{name}") or {})
    if efforts := profile.get("grok_reasoning_efforts"):
        profile["openai_reasoning_efforts"] = efforts
    elif vendor == "groq" and not profile.get("thinking_always_enabled"):
        profile["supports_thinking"] = False  # it takes no level, and thinks by default
    elif vendor == "mistral":
        profile |= {"supports_thinking": False, "thinking_always_enabled": False}  # likewise
    elif not profile.get("anthropic_supports_adaptive_thinking"):
        profile["openai_reasoning_efforts"] = frozenset({"none", "low", "medium", "high"})
    return merge_profile(profile)


class _MistralModel(OpenAIChatModel):
    """Mistral refuses `stream_options`, and a user's message straight after a tool's result."""

    def _get_stream_options(self, model_settings: Any) -> Any:
        return omit

    async def _map_messages(self, *arguments: Any, **options: Any) -> list[Any]:
        messages: list[Any] = []
        for message in await super()._map_messages(*arguments, **options):
            if message["role"] == "user" and messages and messages[-1]["role"] == "tool":
                messages.append({"role": "assistant", "content": "OK"})
            messages.append(message)
        return messages
