"""Classify what the library and the vendors' clients raise. The class decides what is retried."""

import re

import httpx2
from pydantic_ai import exceptions as errors

from handrail.agent.models.base import (
    ContextWindowError,
    ImageError,
    ModelError,
    Request,
    TransientError,
)
from handrail.agent.models.choice import Endpoint
from handrail.credentials.environment import model_keys
from handrail.credentials.key_redaction import redact_keys

# Servers that imitate a provider rarely imitate its error codes.
_TOO_LONG = re.compile(
    r"context[ _]?(length|window|size|limit)|(prompt|input) is too long|too many tokens"
    r"|input token count|reduce the length of|maximum prompt length|model token limit",
    re.I,
)
_NO_MONEY = re.compile(
    r"budget[ _]?(has been )?exceeded|exceeded ?budget|insufficient_quota|usage_limit_reached", re.I
)
_NO_IMAGES = re.compile(r"image|vision|multi-?modal", re.I)
_REFUSALS = (
    errors.ModelRequestRejectedError,
    errors.ModelQuotaExceededError,
    errors.ContentFilterError,
    errors.UserError,
)
_CLOUD_CREDENTIALS = {
    "bedrock": "your AWS credentials",
    "google-cloud": "your Google Cloud credentials (GOOGLE_APPLICATION_CREDENTIALS)",
}


def classify(error: Exception, endpoint: Endpoint, host: str, request: Request) -> ModelError:
    label, detail = endpoint.label, _detail(error)
    everything = f"{detail} {getattr(error, 'provider_error_type', '')}"
    too_long = isinstance(error, errors.ModelContextWindowExceededError) or _TOO_LONG.search(detail)
    no_money = isinstance(error, errors.ModelQuotaExceededError) or _NO_MONEY.search(everything)
    detail = redact_keys(detail, model_keys({}, endpoint.api_key))
    detail = " ".join(detail.split())[:300].rstrip(".")
    cloud = _CLOUD_CREDENTIALS.get(endpoint.provider) if endpoint.is_providers_own else None
    credentials = cloud or "LLM_API_KEY"
    if isinstance(error, errors.ModelHTTPError):
        status = error.status_code
        message = f"{label} at {host} answered HTTP {status}: {detail}."
        if no_money:
            return ModelError(message)
        if status == 401 or isinstance(error, errors.ModelAuthenticationError):
            refusal = f"{host} refused the key (HTTP {status}: {detail})"
            return ModelError(f"{refusal}; check {credentials}.")
        images = any(getattr(each, "images", ()) for each in request.messages)
        if status != 429 and images and not too_long and _NO_IMAGES.search(detail):
            return ImageError(message)
        if status == 413 or (status != 429 and too_long):
            return ContextWindowError(message)
        if status in (408, 409, 429) or status >= 500:
            return TransientError(message, error.retry_after)
        if endpoint.wire == "chat" and "/responses" in detail:
            # The prefix stays, since another one would send the key to another provider.
            prefix = label.removesuffix(endpoint.name) or "openai/"
            message += f" Try the model name {prefix}responses/{endpoint.name}."
        return ModelError(message)
    if isinstance(error, errors.ModelConnectionError | httpx2.TransportError):
        return TransientError(f"The connection to {host} failed: {detail}.")
    if too_long:
        return ContextWindowError(f"{label} refused the request: {detail}.")
    if isinstance(error, errors.ModelAuthenticationError) or _is_from_signing_in(error):
        return ModelError(f"Cannot sign in to {host}: {detail}; check {credentials}.")
    if no_money or isinstance(error, _REFUSALS):
        return ModelError(f"{label} refused the request: {detail}.")
    return TransientError(f"{label} at {host} sent no usable reply: {detail}.")


def _is_from_signing_in(error: BaseException) -> bool:
    """Recognise the clouds' errors by name, since their packages are loaded only for them."""
    return type(error).__name__ in ("DefaultCredentialsError", "NoCredentialsError", "RefreshError")


def _detail(error: BaseException) -> str:
    """Return the server's error message, or else the innermost cause."""
    body = getattr(error, "body", None)
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    if body:
        return str(body)
    while error.__cause__ and str(error.__cause__):
        error = error.__cause__
    return str(error) or type(error).__name__
