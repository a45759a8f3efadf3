"""Helping the user to choose a model, and saving it. Nothing is sent anywhere."""

import contextlib
import json
import os
from pathlib import Path

from handrail.agent.models.choice import PROVIDERS, ModelChoice, endpoint, save_choice
from handrail.errors import HandrailError
from handrail.places import openhands_dir, state_dir
from handrail.text import one_line
from handrail.tui.question import Option
from handrail.tui.render import marked, plain
from handrail.tui.screen import Screen

# The label, the prefix of its models, and the model that Enter takes.
_OFFERED = (
    ("Anthropic", "anthropic", "claude-sonnet-5-5"),
    ("OpenAI", "openai", "gpt-6.1-sol"),
    ("Google Gemini", "gemini", "gemini-3.8-flash"),
    ("OpenRouter", "openrouter", ""),
    ("OpenHands", "openhands", ""),
    ("Ollama", "ollama", ""),
    ("Another server that speaks OpenAI's API", "", ""),
)
_OVERRIDES = ("LLM_MODEL", "LLM_BASE_URL", "LLM_API_KEY")


async def choose_model(screen: Screen) -> None:
    while True:
        choice = await _ask(screen)
        try:
            endpoint(choice, os.environ)
            break
        except HandrailError as error:
            screen.print("", marked("✗", str(error), "red"))
    save_choice(choice)
    path = Path(state_dir(), "model.json")
    screen.print("", plain(f"Saved {choice.model} in {path}. /model changes it.", "dim"))
    for name in filter(os.environ.get, _OVERRIDES):
        screen.print(marked("!", f"{name} is set, and wins over what is saved.", "yellow"))


async def _ask(screen: Screen) -> ModelChoice:
    options = [Option(label) for label, _, _ in _OFFERED]
    if theirs := _from_openhands():
        options.append(Option(f"As in your OpenHands settings: {one_line(theirs.model)}"))
    preferred = len(_OFFERED) if theirs else 0
    index = await screen.choose("Where does your model run?", options, preferred)
    if theirs and index == preferred:
        return theirs
    _, prefix, usual = _OFFERED[index]
    provider = PROVIDERS.get(prefix)
    url = None
    if provider is None:
        url = await _required(screen, "What is its address?", "such as http://localhost:8000/v1")
    if usual:
        name = await screen.ask("Which model?", hint=usual) or usual
    else:
        name = await _required(screen, "Which model?", "its name there")
    model = f"{prefix}/{name.removeprefix(f'{prefix}/')}" if provider else f"openai/{name}"
    if provider and not provider.needs_key:
        return ModelChoice(model)
    title = "What is the API key? It is saved for you alone to read."
    variables = ("LLM_API_KEY", *(provider.key_variables if provider else ()))
    if variable := next(filter(os.environ.get, variables), None):
        key = await screen.ask(title, hint=f"or Enter, to use {variable}", secret=True)
    elif provider:
        key = await _required(screen, title, "", secret=True)
    else:
        key = await screen.ask(title, hint="or Enter, if it needs none", secret=True)
    return ModelChoice(model, url, key or None)


async def _required(screen: Screen, title: str, hint: str, *, secret: bool = False) -> str:
    while not (answer := await screen.ask(title, hint=hint, secret=secret)):
        pass
    return answer


def _from_openhands() -> ModelChoice | None:
    with contextlib.suppress(OSError, ValueError, RecursionError):
        match json.loads(Path(openhands_dir(), "agent_settings.json").read_bytes()):
            case {"llm": {"model": str(model), **rest}}:
                match rest.get("base_url"), rest.get("api_key"):
                    case (str() | None as url, str() | None as key):
                        return ModelChoice(model, url or None, key or None)
    return None
