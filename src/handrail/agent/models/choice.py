"""Choose the model, save that choice, and resolve it to a provider's URL and key."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from handrail.errors import HandrailError
from handrail.places import state_dir, write_state

VERSION = 1
Wire = Literal["anthropic", "google", "responses", "chat"]  # the API that a server speaks


class NoModelError(HandrailError):
    def __init__(self) -> None:
        super().__init__(
            "No model is configured. Set LLM_MODEL (such as anthropic/claude-sonnet-5-5) and "
            "LLM_API_KEY, with LLM_BASE_URL for a server of your own; or run `handrail run` in a "
            "terminal to choose one. `--replay FILE` needs no model."
        )


@dataclass(frozen=True, slots=True)
class Provider:
    name: str
    wire: Wire
    url: str | None = None  # None: the user must give one
    key_variables: tuple[str, ...] = ()
    url_variables: tuple[str, ...] = ()  # where else the key in `key_variables` may go
    needs_key: bool = True  # at its default URL


_ANTHROPIC = Provider(
    "anthropic",
    "anthropic",
    url="https://api.anthropic.com",
    key_variables=("ANTHROPIC_API_KEY",),
    url_variables=("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"),
)
_OPENAI = Provider(
    "openai",
    "responses",
    url="https://api.openai.com/v1",
    key_variables=("OPENAI_API_KEY",),
    url_variables=("OPENAI_BASE_URL", "OPENAI_API_BASE"),
)
_GOOGLE = Provider(
    "google",
    "google",
    url="https://generativelanguage.googleapis.com",
    key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    url_variables=("GOOGLE_GEMINI_BASE_URL", "GEMINI_API_BASE"),
)
_ROUTER = Provider(
    "openrouter",
    "chat",
    url="https://openrouter.ai/api/v1",
    key_variables=("OPENROUTER_API_KEY",),
    url_variables=("OPENROUTER_BASE_URL", "OPENROUTER_API_BASE"),
)
_OLLAMA = Provider("ollama", "chat", "http://localhost:11434/v1", needs_key=False)
_COMPATIBLE = Provider("compatible", "chat")
PROVIDERS = {
    "anthropic": _ANTHROPIC,
    "openai": _OPENAI,
    "gemini": _GOOGLE,
    "google": _GOOGLE,
    "openrouter": _ROUTER,
    "openhands": Provider("openhands", "chat", "https://llm-proxy.app.all-hands.dev"),
    "ollama": _OLLAMA,
    "ollama_chat": _OLLAMA,
    "hosted_vllm": _COMPATIBLE,
    "vllm": _COMPATIBLE,
    "lm_studio": _COMPATIBLE,
    "litellm_proxy": _COMPATIBLE,
}
_BARE_NAMES = {r"claude-": "anthropic", r"gpt-|o\d": "openai", r"gemini-": "gemini"}


@dataclass(frozen=True, slots=True)
class ModelChoice:
    """A model, URL and key as the user gave them."""

    model: str
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class Endpoint:
    """A choice with the provider's defaults filled in, ready to connect to."""

    label: str  # the model as the user named it
    name: str  # and as the server does
    provider: str
    wire: Wire
    url: str
    api_key: str | None = field(repr=False)
    is_providers_own: bool  # the URL may be sent what is in the provider's variables


def choose_model(
    model: str | None = None,
    base_url: str | None = None,
    api_key: str | None = None,
    *,
    environment: Mapping[str, str],
) -> ModelChoice:
    """Take each setting from the arguments, else the environment, else the saved choice."""
    model = model or _variable(environment, "LLM_MODEL")
    base_url = base_url or _variable(environment, "LLM_BASE_URL")
    api_key = api_key or _variable(environment, "LLM_API_KEY")
    saved = load_choice()
    if saved and saved.api_key and api_key not in (None, saved.api_key):
        # Another model with another key is a whole new choice, not meant for the saved address.
        saved = saved if model in (None, saved.model) else None
    if saved and (not model or _provider_of(model) == _provider_of(saved.model)):
        model = model or saved.model
        if base_url in (None, saved.base_url):  # a saved key goes only where it was saved for
            base_url, api_key = saved.base_url, api_key or saved.api_key
    if not model:
        raise NoModelError
    return ModelChoice(model, base_url, api_key)


def resolve_endpoint(choice: ModelChoice, environment: Mapping[str, str]) -> Endpoint:
    """Resolve a choice, or raise if its URL or key is missing or malformed."""
    prefix = _provider_of(choice.model, guess=not choice.base_url)
    provider = PROVIDERS.get(prefix, _COMPATIBLE)
    name = choice.model.removeprefix(f"{prefix}/") if prefix in PROVIDERS else choice.model
    own_urls = _variables(environment, provider.url_variables)
    base_url = choice.base_url
    if own_urls and not (base_url or choice.api_key):  # the provider's key was set for that URL
        base_url = own_urls[0]
    url = base_url or provider.url
    if url is None:
        known = ", ".join(prefix for prefix, known in PROVIDERS.items() if known.url)
        raise HandrailError(
            f"The model {choice.model} needs the address of an OpenAI-compatible server in "
            f"LLM_BASE_URL or --base-url. Only these providers need none: {known}."
        )
    if not name:
        raise HandrailError(f"{choice.model} names no model. Write provider/name.")
    url, wire = _validate_url(url), provider.wire
    if wire == "responses" and base_url and not name.startswith("responses/"):
        wire = "chat"
    if provider is _OLLAMA and not url.endswith("/v1"):
        url += "/v1"
    if wire == "anthropic":
        url = url.removesuffix("/v1")  # its client adds that
    is_own = any(_is_under(url, own) for own in (provider.url, *own_urls) if own)
    own_keys = _variables(environment, provider.key_variables) if is_own else []
    key = choice.api_key or next(iter(own_keys), None)
    if not key and provider.needs_key and not base_url:
        variables = " or ".join(("LLM_API_KEY", *provider.key_variables))
        raise HandrailError(f"The model {choice.model} needs a key. Set {variables}.")
    if key and not (key.isascii() and key.isprintable()):
        raise HandrailError("The model's key has a character that no key has. Copy it again.")
    name = name.removeprefix("responses/")
    return Endpoint(
        choice.model,
        name,
        provider=provider.name,
        wire=wire,
        url=url,
        api_key=key,
        is_providers_own=is_own,
    )


def subagent_choice(choice: ModelChoice, model: str) -> ModelChoice:
    """Return a sub-agent's choice of `model`. It inherits the URL and key within one provider."""
    if _provider_of(model) == _provider_of(choice.model):
        return ModelChoice(model, choice.base_url, choice.api_key)
    return ModelChoice(model)


def save_choice(choice: ModelChoice) -> None:
    write_state(json.dumps({"version": VERSION, **asdict(choice)}, indent=2), "model.json")


def load_choice() -> ModelChoice | None:
    path = Path(state_dir(), "model.json")
    try:
        match json.loads(path.read_bytes()):
            case {
                "version": 1,
                "model": str(model),
                "base_url": str() | None as base_url,
                "api_key": str() | None as api_key,
            }:
                return ModelChoice(model, base_url, api_key)
        problem = f"it is not a version {VERSION} choice of model"
    except FileNotFoundError:
        return None
    except ValueError as error:
        problem = str(error)
    raise HandrailError(f"Cannot read {path}: {problem}. Fix it, or delete it and choose again.")


def _provider_of(model: str, *, guess: bool = True) -> str:
    if "/" in model:
        return model.partition("/")[0]
    guesses = (prefix for pattern, prefix in _BARE_NAMES.items() if re.match(pattern, model))
    return next(guesses, "") if guess else ""


def _validate_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise HandrailError(f"The base URL {url} should look like http://localhost:8000/v1.")
    return url.rstrip("/")


def _is_under(url: str, base: str) -> bool:
    """Return whether `url` is `base` or lies below it, ignoring a final `/v1`."""
    return f"{url}/".lower().startswith(base.rstrip("/").removesuffix("/v1").lower() + "/")


def _variables(environment: Mapping[str, str], names: tuple[str, ...]) -> list[str]:
    return [value for name in names if (value := _variable(environment, name))]


def _variable(environment: Mapping[str, str], name: str) -> str | None:
    return environment.get(name, "").strip() or None
