"""Create the library's model for an endpoint, importing only its vendor's slow-loading client."""

import os
import warnings
from functools import partial

import httpx2
from pydantic_ai.models import Model
from pydantic_ai.profiles import ModelProfile

from handrail.agent.models.choice import Endpoint
from handrail.agent.models.client.lazy_exports import defer_vendors_modules
from handrail.agent.models.client.listing import Listing

# Tools' schemas go as they are. The library's rewriting drops constraints, and can fail on one.
_PROFILE = ModelProfile(json_schema_transformer=None)
_VENDORS = ("anthropic", "openai")  # whose clients serve other providers too
_KEY_HEADERS = {"authorization": "Bearer ", "x-api-key": "", "api-key": ""}


def connect(endpoint: Endpoint, listing: Listing | None, http: httpx2.AsyncClient) -> list[Model]:
    """Return the model, once for each API that its server may have, the best first."""
    defer_vendors_modules()
    if not (endpoint.is_providers_own and endpoint.provider in _VENDORS):
        http.event_hooks["request"].append(partial(_drop_vendors_headers, endpoint.api_key))
    if endpoint.wire == "anthropic":
        return [_anthropic(endpoint, http)]
    if endpoint.wire == "google":
        return [_google(endpoint, http)]
    if endpoint.wire == "bedrock":
        return [_bedrock(endpoint)]

    from handrail.agent.models.client.openai_apis import openai_models

    return openai_models(endpoint, listing, http, _PROFILE)


def _anthropic(endpoint: Endpoint, http: httpx2.AsyncClient) -> Model:
    from anthropic import AsyncAnthropic, AsyncAnthropicVertex
    from pydantic_ai.models.anthropic import AnthropicModel, AnthropicStaleThinkingBlockWarning
    from pydantic_ai.providers.anthropic import AnthropicProvider

    warnings.simplefilter("ignore", AnthropicStaleThinkingBlockWarning)
    client: AsyncAnthropic | AsyncAnthropicVertex
    if endpoint.provider == "google-cloud":
        client = AsyncAnthropicVertex(
            region=endpoint.region or "global",
            project_id=_vertex_project(endpoint),
            access_token=_vertex_token(endpoint),
            base_url=f"{endpoint.url}/v1" if endpoint.url else None,
            http_client=http,
            max_retries=0,
        )
    else:
        key = endpoint.api_key or "none"
        client = AsyncAnthropic(
            api_key=key,
            base_url=endpoint.url,
            # Where OpenHands puts the key, so a gateway may look only there.
            default_headers={} if endpoint.is_providers_own else {"X-Api-Key": key},
            http_client=http,
            max_retries=0,
        )
    provider = AnthropicProvider(anthropic_client=client)
    return AnthropicModel(endpoint.name, provider=provider, profile=_PROFILE)


def _google(endpoint: Endpoint, http: httpx2.AsyncClient) -> Model:
    from google.oauth2.credentials import Credentials
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider
    from pydantic_ai.providers.google_cloud import GoogleCloudProvider

    provider: GoogleProvider | GoogleCloudProvider
    if endpoint.provider == "google-cloud":
        token = _vertex_token(endpoint)
        provider = GoogleCloudProvider(
            credentials=Credentials(token) if token else None,  # type: ignore[no-untyped-call]
            project=_vertex_project(endpoint),
            location=endpoint.region or "global",
            base_url=endpoint.url or None,
            http_client=http,
        )
    else:
        key = endpoint.api_key or "none"
        provider = GoogleProvider(api_key=key, base_url=endpoint.url, http_client=http)
    return GoogleModel(
        endpoint.name, provider=provider, profile=_PROFILE, settings={"max_retries": 0}
    )


def _vertex_project(endpoint: Endpoint) -> str:
    import google.auth

    project = endpoint.project or (endpoint.is_providers_own and google.auth.default()[1])
    if not project:
        raise ValueError("VERTEXAI_PROJECT must name your Google Cloud project.")
    return project


def _vertex_token(endpoint: Endpoint) -> str | None:
    """Return a token for another's server, so that it is not sent the user's own from Google."""
    return None if endpoint.is_providers_own else endpoint.api_key or "none"


def _bedrock(endpoint: Endpoint) -> Model:
    import boto3  # type: ignore[import-untyped]
    from botocore import UNSIGNED  # type: ignore[import-untyped]
    from botocore.config import Config  # type: ignore[import-untyped]
    from pydantic_ai.models.bedrock import BedrockConverseModel
    from pydantic_ai.providers.bedrock import BedrockProvider

    session = boto3.Session(region_name=endpoint.region)
    # A signature gives nothing away, so it may go to any address, where it beats LLM_API_KEY.
    can_sign = "AWS_ACCESS_KEY_ID" in os.environ or "AWS_PROFILE" in os.environ
    token = endpoint.api_key if endpoint.is_providers_own or not can_sign else None
    client = session.client(
        "bedrock-runtime",
        region_name=session.region_name or "us-west-2",
        endpoint_url=endpoint.url or None,
        config=Config(
            signature_version=UNSIGNED if token else "v4",
            retries={"total_max_attempts": 1},
            connect_timeout=15,
            read_timeout=300,
        ),
    )
    if token:
        bearer = {"Authorization": f"Bearer {token}"}
        client.meta.events.register(
            "before-send", lambda request, **_: request.headers.update(bearer)
        )
    provider = BedrockProvider(bedrock_client=client)
    return BedrockConverseModel(endpoint.name, provider=provider, profile=_PROFILE)


async def _drop_vendors_headers(key: str | None, request: httpx2.Request) -> None:
    """Remove the headers that the vendors' clients fill from this process's variables."""
    for name in ("OpenAI-Organization", "OpenAI-Project"):
        request.headers.pop(name, None)
    for vendor in _VENDORS:
        for line in os.environ.get(f"{vendor.upper()}_CUSTOM_HEADERS", "").split("\n"):
            name, _, value = map(str.strip, line.partition(":"))
            if value and value in request.headers.get(name, ""):
                del request.headers[name]
                if key and name.lower() in _KEY_HEADERS:  # it had taken the key's place
                    request.headers[name] = _KEY_HEADERS[name.lower()] + key
