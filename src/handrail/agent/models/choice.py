"""Choose the model, save that choice, and resolve it to a provider's URL and key."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from handrail.agent.models.providers import COMPATIBLE, PROVIDERS, Provider, Wire
from handrail.errors import HandrailError, MissingExtraError
from handrail.places import state_dir, write_state

VERSION = 1
_BARE_NAMES = {r"claude-": "anthropic", r"gpt-|o\d": "openai", r"gemini-": "gemini"}
_PROJECT_VARIABLES = ("VERTEXAI_PROJECT", "VERTEX_PROJECT", "GOOGLE_CLOUD_PROJECT")
_VERSION_VARIABLES = ("LLM_API_VERSION", "AZURE_API_VERSION", "OPENAI_API_VERSION")


class NoModelError(HandrailError):
    def __init__(self) -> None:
        super().__init__(
            "No model is configured. Set LLM_MODEL (such as anthropic/claude-sonnet-5-5) and "
            "LLM_API_KEY, with LLM_BASE_URL for a server of your own; or run `handrail run` in a "
            "terminal to choose one. `--replay FILE` needs no model."
        )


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
    url: str  # empty for the address that a cloud's client works out
    api_key: str | None = field(repr=False)
    is_providers_own: bool  # the URL may be sent what is in the provider's variables
    region: str | None = None  # a cloud's
    project: str | None = None  # Vertex AI's
    api_version: str | None = None  # Azure's


def choose_model(
    model: str | None = None,
    base_url: str | None = None,
    api_key: str | None = None,
    *,
    environment: Mapping[str, str],
) -> ModelChoice:
    """Take each setting from the arguments, else the environment, else the saved choice."""
    saved, usual = load_choice(), _variable(environment, "LLM_MODEL")
    if not (model := model or usual or (saved.model if saved else None)):
        raise NoModelError
    base_url = base_url or _variable(environment, "LLM_BASE_URL")
    if saved and not _is_same_provider(model, saved.model):
        saved = None
    keys_model = model  # with no address given, this decides where the key goes
    if not api_key:
        api_key = _variable(environment, "LLM_API_KEY")
        keys_model = usual or (saved.model if saved and not saved.api_key else model)
    if not base_url and not _is_same_provider(model, keys_model):
        api_key = None
    if saved and api_key not in (None, saved.api_key) and keys_model != saved.model:
        # Another model with another key is a whole new choice, not meant for the saved address.
        if model == saved.model and saved.base_url and not base_url:
            return saved
    elif saved and base_url in (None, saved.base_url):  # its key goes only where it was saved for
        base_url, api_key = saved.base_url, api_key or saved.api_key
    return ModelChoice(model, base_url, api_key)


def resolve_endpoint(choice: ModelChoice, environment: Mapping[str, str]) -> Endpoint:
    """Resolve a choice, or raise if its URL or key is missing or malformed."""
    prefix = _provider_of(choice.model, guess=not choice.base_url)
    provider = PROVIDERS.get(prefix, COMPATIBLE)
    name = choice.model.removeprefix(f"{prefix}/") if prefix in PROVIDERS else choice.model
    if not name:
        raise HandrailError(f"{choice.model} names no model. Write provider/name.")
    own_urls = _variables(environment, provider.url_variables)
    base_url = choice.base_url
    # The provider's key was set for that URL, but another key was meant for its default one.
    if own_urls and not base_url and not (choice.api_key and provider.url):
        base_url = own_urls[0]
    name, wire = _choose_wire(provider, name, has_base_url=bool(base_url))
    url = _choose_url(choice.model, provider, base_url)
    is_own = not url or any(_is_under(url, own) for own in (provider.url, *own_urls) if own)
    # As in OpenHands, a cloud gets its own credentials, whatever LLM_API_KEY holds.
    key = None if provider.is_cloud and is_own else choice.api_key
    if not key and is_own:
        key = _variable(environment, *provider.key_variables)
    if not key and provider.url and provider.needs_key and not base_url:
        variables = " or ".join(("LLM_API_KEY", *provider.key_variables))
        message = f"The model {choice.model} needs a key. Set {variables}."
        if _variable(environment, "LLM_API_KEY"):
            message += (
                " LLM_API_KEY goes only to the provider that LLM_MODEL names:"
                f" if it is this one's key, start with LLM_MODEL={choice.model}."
            )
        raise HandrailError(message)
    if key and not (key.isascii() and key.isprintable()):
        raise HandrailError("The model's key has a character that no key has. Copy it again.")
    if wire == "bedrock" and not find_spec("boto3"):
        raise MissingExtraError(f"The model {choice.model}", "bedrock")
    return Endpoint(
        choice.model,
        name,
        provider=provider.name,
        wire=wire,
        url=url,
        api_key=key,
        is_providers_own=is_own,
        region=_variable(environment, *provider.region_variables),
        project=_variable(environment, *_PROJECT_VARIABLES),
        api_version=_variable(environment, *_VERSION_VARIABLES),
    )


def subagent_choice(choice: ModelChoice, model: str, *earlier: ModelChoice) -> ModelChoice:
    """Choose `model`, with the URL and key of the first of these choices that has its provider."""
    alike = (each for each in (choice, *earlier) if _is_same_provider(model, each.model))
    return replace(next(alike, ModelChoice(model)), model=model)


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


def _is_same_provider(model: str, other: str) -> bool:
    return _provider_of(model) == _provider_of(other)


def _choose_wire(provider: Provider, name: str, *, has_base_url: bool) -> tuple[str, Wire]:
    """Return the model's name without the route that may lead it, and the API to speak."""
    if provider.wire in ("chat", "responses") and name.startswith("responses/"):
        return name.removeprefix("responses/"), "responses"
    if provider.wire == "responses" and has_base_url:
        return name, "chat"
    if provider.wire == "bedrock":
        return re.sub(r"^(converse|invoke)/", "", name), "bedrock"
    if provider.name == "google-cloud" and name.startswith("claude"):
        return name, "anthropic"
    return name, provider.wire


def _choose_url(model: str, provider: Provider, base_url: str | None) -> str:
    if not (url := base_url or provider.url):
        if provider.is_cloud:
            return ""
        known = ", ".join(name for name, each in PROVIDERS.items() if each.url or each.is_cloud)
        raise HandrailError(
            f"The model {model} needs the address of its server in LLM_BASE_URL or --base-url. "
            f"Only these providers need none: {known}."
        )
    url = _validate_url(url)
    if provider.name in ("ollama", "mistral"):
        return url.removesuffix("/v1") + "/v1"
    adds_version = provider.name in ("anthropic", "google-cloud")
    return url.removesuffix("/v1") if adds_version else url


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
    return [value for name in names if (value := environment.get(name, "").strip())]


def _variable(environment: Mapping[str, str], *names: str) -> str | None:
    """Return the first of these variables that is set."""
    return next(iter(_variables(environment, names)), None)
