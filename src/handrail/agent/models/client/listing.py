"""Find out which model a LiteLLM proxy serves under a name, with its window and its prices."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import httpx2
from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelPrice

from handrail.agent.models.choice import Endpoint

_ROUTE = re.compile(r"^.*(/|anthropic\.)")  # such as prod/ or bedrock/us.anthropic.
_PRICES = {
    "input_mtok": "input_cost_per_token",
    "output_mtok": "output_cost_per_token",
    "cache_read_mtok": "cache_read_input_token_cost",
    "cache_write_mtok": "cache_creation_input_token_cost",
}


@dataclass(frozen=True, slots=True)
class Listing:
    name: str  # its vendor's for it
    vendor: str | None = None
    context_window: int | None = None
    prices: ModelPrice | None = None


def find_listing(endpoint: Endpoint) -> Listing:
    """Look the name up, and ask the proxy about one that is not known, such as an alias."""
    known = look_up(endpoint.name)
    if not known.vendor:
        # Not every key may ask, and the model works without the answer.
        with suppress(httpx2.HTTPError, ValueError, LookupError, TypeError, AttributeError):
            return _ask_proxy(endpoint) or known
    return known


def look_up(name: str) -> Listing:
    """Return what the price list knows of a model, by its name alone."""
    name = _ROUTE.sub("", name)
    try:
        vendor, model = get_snapshot().find_provider_model(name, None, None, None)
    except LookupError:
        return Listing(name)
    return Listing(name, vendor.id, model.context_window, model.get_prices(datetime.now(UTC)))


def _ask_proxy(endpoint: Endpoint) -> Listing | None:
    headers = {"Authorization": f"Bearer {endpoint.api_key or 'none'}"}
    url = f"{endpoint.url.removesuffix('/v1')}/v1/model/info"
    for entry in httpx2.get(url, headers=headers, timeout=5).json()["data"]:
        if entry["model_name"] == endpoint.name:
            known, stated = look_up(entry["litellm_params"]["model"]), entry["model_info"]
            window = int(stated.get("max_input_tokens") or 0) or known.context_window
            return Listing(known.name, known.vendor, window, _prices(stated) or known.prices)
    return None


def _prices(stated: dict[str, Any]) -> ModelPrice | None:
    """Return the prices that a proxy states. It gives zeros for a model that it cannot price."""
    prices = {ours: float(stated.get(theirs) or 0) for ours, theirs in _PRICES.items()}
    per_million = {name: Decimal(str(price)) * 10**6 for name, price in prices.items() if price}
    return ModelPrice(**per_million) if per_million else None
