"""Send requests through pydantic-ai, which nothing outside this package imports."""

import os
import ssl
import uuid
import warnings
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import cache
from typing import cast
from urllib.parse import urlsplit

import httpx2
from pydantic_ai import exceptions as errors
from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from handrail.agent import events as e
from handrail.agent.events import without_lone_surrogates
from handrail.agent.models.base import ModelError, Progress, Request, ToolSpec, TransientError
from handrail.agent.models.choice import Endpoint
from handrail.agent.models.client.failures import classify
from handrail.agent.models.client.listing import find_listing, look_up
from handrail.agent.models.client.messages import from_parts, to_delta, to_history
from handrail.agent.models.client.settings import request_settings, takes_effort
from handrail.agent.models.client.vendors import connect

_STALE_THINKING = "input_transformations"
_NO_SUCH_API = (404, 405, 501)


@cache
def _tls(*_variables: str | None) -> ssl.SSLContext:
    """Return one context for all clients, since loading the certificates takes 35 ms."""
    return httpx2.create_ssl_context()


class Client:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        tls = _tls(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
        self._http = httpx2.AsyncClient(verify=tls, timeout=httpx2.Timeout(300, connect=15))
        self._listing = listing = find_listing(endpoint) if endpoint.provider == "litellm" else None
        self._name = listing.name if listing else endpoint.name
        self._model, *self._fallbacks = connect(endpoint, listing, self._http)
        self._session = str(uuid.uuid4())
        # Claude binds its thinking blocks to the earlier history, which condensing changes. The
        # library then repeats every request, unless the history shows that it dropped them before.
        self._stale_thinking: list[object] = []
        self._said: set[str] = set()
        self.context_window = (listing or self._model).context_window
        warnings.simplefilter("ignore", errors.DeprecatedModelWarning)  # it is a notice instead

    async def reply(self, request: Request, progress: Progress) -> e.Replied:
        label = self._endpoint.label
        self._give_notices(request, progress)
        try:
            response = await self._stream(request, progress)
        except Exception as error:  # the vendors' clients, and whatever a server sent them
            if self._fallbacks and getattr(error, "status_code", None) in _NO_SUCH_API:
                progress(e.Notice(f"{label} is not on the Responses API; trying chat completions."))
                self._model = self._fallbacks.pop()
                return await self.reply(request, progress)
            host = urlsplit(self._model.base_url or "").netloc.rpartition("@")[2]
            raise classify(error, self._endpoint, host, request) from error
        self._fallbacks.clear()
        unfinished = self._endpoint.wire == "bedrock" and not response.finish_reason
        if unfinished or response.state != "complete" or response.finish_reason == "error":
            raise TransientError(f"{label} broke off in the middle of its reply.")
        if response.finish_reason == "content_filter":
            raise ModelError(f"{label} declined to answer (content filter).")
        if not self._stale_thinking:
            changes = (response.provider_details or {}).get(_STALE_THINKING) or ()
            self._stale_thinking = [c for c in changes if c.get("type") == "thinking_dropped"]
        return e.Replied(
            parts=from_parts(response.parts),
            model=label,
            usage=_usage(response, self._cost(response)),
            cut_short=response.finish_reason == "length",
        )

    async def close(self) -> None:
        await self._http.aclose()

    async def _stream(self, request: Request, progress: Progress) -> ai.ModelResponse:
        parameters = ModelRequestParameters(
            function_tools=[_definition(tool) for tool in request.tools],
            instruction_parts=[ai.InstructionPart(without_lone_surrogates(request.system))],
        )
        messages = to_history(request.messages, self._endpoint)
        if self._stale_thinking and len(messages) > 1 and isinstance(messages[1], ai.ModelResponse):
            messages[1].provider_details = {_STALE_THINKING: self._stale_thinking}
        settings = request_settings(self._model, self._name, request.effort, self._session)
        if request.effort and not self.context_window and "thinking" not in settings:
            settings["openai_reasoning_effort"] = request.effort  # unknown: the user may know more
        async with model_request_stream(
            self._model,
            messages,
            model_settings=cast(ModelSettings, settings),
            model_request_parameters=parameters,
            instrument=False,
        ) as stream:
            async for event in stream:
                if delta := to_delta(event):
                    progress(delta)
            return stream.get()

    def _give_notices(self, request: Request, progress: Progress) -> None:
        """Say what the user should know about this model, each thing once."""
        label, model, notices = self._endpoint.label, self._model, []
        if known := model.profile.get("deprecation"):
            advice = f", and recommends {known.replacement}" if known.replacement else ""
            notices.append(f"The provider of {label} has deprecated it{advice}.")
        if request.effort and self.context_window and not takes_effort(model, self._name):
            notices.append(f"{label} has no levels of effort to choose from.")
        for text in notices:
            if text not in self._said:
                self._said.add(text)
                progress(e.Notice(text))

    def _cost(self, response: ai.ModelResponse) -> Decimal | None:
        used = response.usage
        if used.cost is not None:  # some gateways state it
            return used.cost
        if used.unmeasured_requests:
            return None
        if self._listing:
            prices = self._listing.prices or look_up(response.model_name or "").prices
            return prices.calc_price(used)["total_price"] if prices else None
        for name in (response.model_name, self._name):  # an alias is answered with the real name
            with suppress(LookupError, ValueError):
                return replace(response, model_name=name).cost().total_price
        return None


def _usage(response: ai.ModelResponse, cost: Decimal | None) -> e.Usage:
    used = response.usage
    cached = used.cache_read_tokens + used.cache_write_tokens
    return e.Usage(
        requests=1,
        input_tokens=max(used.input_tokens - cached, 0),
        output_tokens=used.output_tokens,
        cache_read_tokens=used.cache_read_tokens,
        cache_write_tokens=used.cache_write_tokens,
        cost_usd=None if cost is None else float(cost),
    )


def _definition(tool: ToolSpec) -> ToolDefinition:
    description = without_lone_surrogates(tool.description)
    return ToolDefinition(
        name=tool.name, description=description, parameters_json_schema=tool.schema, strict=False
    )
