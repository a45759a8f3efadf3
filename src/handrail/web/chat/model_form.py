"""The model settings: what is in force, and saving a change."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from handrail.agent.events import Result
from handrail.agent.models import choice
from handrail.agent.models.choice import ModelChoice
from handrail.errors import HandrailError
from handrail.web.chat.live import open_chats
from handrail.web.pages import read_form, success
from handrail.web.site import Site, get_site


@dataclass(slots=True)
class ModelSettings:
    """What a new conversation would use. It holds no key."""

    overrides: dict[str, str]  # by field, the flag or variable that wins over what is saved
    model: str = ""
    base_url: str = ""
    has_saved_key: bool = False
    usable: bool = False
    problem: str = ""


def model_settings(site: Site) -> ModelSettings:
    options = site.options
    variables = {field: f"LLM_{field.upper()}" for field in ("model", "base_url", "api_key")}
    overrides = {field: name for field, name in variables.items() if os.getenv(name, "").strip()}
    flags = {"model": "--model", "base_url": "--base-url"}
    overrides |= {field: flag for field, flag in flags.items() if getattr(options, field)}
    if options.replay:
        overrides["model"] = "--replay"
    found = ModelSettings(overrides, usable=bool(options.replay))
    try:
        chosen = choice.choose_model(options.model, options.base_url, environment=os.environ)
        found.model, found.base_url = chosen.model, chosen.base_url or ""
        found.has_saved_key = bool((saved := choice.load_choice()) and saved.api_key)
        choice.resolve_endpoint(chosen, os.environ)
        found.usable = True
    except choice.NoModelError:
        pass
    except HandrailError as error:
        found.problem = str(error)
    return found


async def _choose_model(request: Request) -> Response:
    """Save the model, for the conversation that the form was in and any others that use it."""
    form = await read_form(request)
    if not (model := form["model"].strip()):
        raise HandrailError("Name a model, such as anthropic/claude-sonnet-5-5.")
    chosen = ModelChoice(model, form["base_url"].strip() or None, form["api_key"].strip() or None)
    if not chosen.api_key and not form["forget_key"]:
        chosen = replace(chosen, api_key=_saved_key_for(chosen))
    in_force = replace(chosen, api_key=chosen.api_key or os.getenv("LLM_API_KEY"))
    choice.resolve_endpoint(in_force, os.environ)  # raises if the choice cannot work
    choice.save_choice(chosen)
    settings = model_settings(get_site(request))
    for name, chat in open_chats(request).items():
        conversation, is_this = chat.conversation, name == form["conversation"]
        if not conversation.options.replay and (is_this or conversation.model == settings.model):
            conversation.switch_model()
            chat.opened.notify()
            ends = [e.status for e in conversation.events if isinstance(e, Result) and not e.agent]
            if is_this and chat.state == "idle" and ends[-1:] == ["error"]:
                chat.start(conversation.proceed)
    return success(form["back"] or "/chat")


def _saved_key_for(chosen: ModelChoice) -> str | None:
    """Return the key that was not retyped. Raise if it would go to another host."""
    saved = None
    with suppress(HandrailError):  # a damaged file is replaced
        saved = choice.load_choice()
    if not (saved and saved.api_key):
        return None
    ends = [
        choice.resolve_endpoint(replace(each, api_key=saved.api_key), os.environ)
        for each in (saved, chosen)
    ]
    old, new = (_origin(end.url) or end.provider for end in ends)
    if old != new:
        raise HandrailError(
            f"The saved key is for {old}. Fill in the API key for {new}, "
            "or tick “Forget the saved key”."
        )
    return saved.api_key


def _origin(url: str) -> str:
    """Return a URL's scheme, host and port: a key for https must not go out in the clear."""
    parts = urlsplit(url.lower())
    return url and f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


ROUTES = [Route("/model", _choose_model, methods=["POST"])]
