"""Ask the user for an approval, trust in the project, a task's input, or a model."""

import contextlib
import json
import os
from pathlib import Path

from handrail.agent.approvals import Answer, Question
from handrail.agent.conversation import Conversation
from handrail.agent.display.menus import MODE_LABELS, always_allow_label, looser_modes
from handrail.agent.models.choice import ModelChoice, resolve_endpoint, save_choice
from handrail.agent.models.providers import PROVIDERS
from handrail.config.values import Input
from handrail.errors import HandrailError
from handrail.places import openhands_dir, state_dir
from handrail.text import count, one_line
from handrail.toolcalls import names
from handrail.tui.question import Dialog, Option
from handrail.tui.render import indented, marked, plain
from handrail.tui.screen import Screen

# The label, the prefix of its models, and the default model.
_PROVIDER_MENU = (
    ("Anthropic", "anthropic", "claude-sonnet-5-5"),
    ("OpenAI", "openai", "gpt-6.1-sol"),
    ("Google Gemini", "gemini", "gemini-3.8-flash"),
    ("OpenRouter", "openrouter", ""),
    ("OpenHands", "openhands", ""),
    ("Ollama", "ollama", ""),
    ("Another server that speaks OpenAI's API", "", ""),
)
_OVERRIDING_VARIABLES = ("LLM_MODEL", "LLM_BASE_URL", "LLM_API_KEY")
_YES, _NO = ("y", "yes", "ok"), ("n", "no")


async def ask_approval(screen: Screen, conversation: Conversation, question: Question) -> Answer:
    looser = looser_modes(question, conversation.approvals)
    options = [Option("Yes", _YES), Option("No", _NO)]
    options += [Option(f"Yes, and from now on {MODE_LABELS[mode]}") for mode in looser]
    if offer := always_allow_label(question):
        options.append(Option(f"Yes, and {offer}"))
    dialog = Dialog(_approval_title(question), options, hint="or say why not")
    match await screen.show_dialog(dialog):
        case str(reason):
            return Answer(approved=False, reason=reason)
        case 1:
            return Answer(approved=False)
        case int(index) if index == 2 + len(looser):
            return Answer(approved=True, remember=True)
        case int(index) if index > 1:
            conversation.approvals = looser[index - 2]
    return Answer(approved=True)


async def ask_trust(screen: Screen, listing: str) -> bool:
    screen.print("", plain(listing))
    options = [Option("Yes, and ask again if the list changes", _YES), Option("No", _NO)]
    return await screen.choose("Trust this project?", options, selected=1) == 0


async def ask_input(screen: Screen, task: str, wanted: Input) -> str:
    title = f"{task} needs {wanted.name}"
    if wanted.description:
        title += f": {wanted.description}"
    if value := await screen.ask(title, hint="or Enter, to leave it to the agent"):
        screen.print(indented(plain(f"{wanted.name}: {value}", "dim")))
    return value


def _approval_title(question: Question) -> str:
    what = "this change" if question.diffs else f"this {question.tool} call"
    if question.tool == names.TERMINAL:
        what = "this command"
    if (lines := len(question.title.split("\n"))) > 1:
        what += f" of {count(lines, 'line')}"  # its start may have scrolled out of sight
    who = f" by {question.agent}" if question.agent else ""
    warning = " It reaches beyond the sandbox." if question.leaves_sandbox else ""
    return one_line(f"Allow {what}{who}?{warning}")


async def choose_model(screen: Screen) -> None:
    """Ask for a provider, model and key, and save them. Nothing is sent anywhere."""
    while True:
        choice = await _ask_choice(screen)
        try:
            resolve_endpoint(choice, os.environ)
            break
        except HandrailError as error:
            screen.print_error(error)
    save_choice(choice)
    path = Path(state_dir(), "model.json")
    screen.print_note(f"Saved {choice.model} in {path}. /model changes it.")
    for name in filter(os.environ.get, _OVERRIDING_VARIABLES):
        screen.print(marked("!", f"{name} is set, and wins over what is saved.", "yellow"))


async def _ask_choice(screen: Screen) -> ModelChoice:
    options = [Option(label) for label, _, _ in _PROVIDER_MENU]
    if imported := _read_openhands_choice():
        options.append(Option(f"As in your OpenHands settings: {one_line(imported.model)}"))
    preferred = len(_PROVIDER_MENU) if imported else 0
    index = await screen.choose("Where does your model run?", options, preferred)
    if imported and index == preferred:
        return imported
    _, prefix, default = _PROVIDER_MENU[index]
    provider = PROVIDERS.get(prefix)
    url = None
    if provider is None:
        example = "such as http://localhost:8000/v1"
        url = await _ask_required(screen, "What is its address?", example)
    if default:
        name = await screen.ask("Which model?", hint=default) or default
    else:
        name = await _ask_required(screen, "Which model?", "its name there")
    model = f"{prefix}/{name.removeprefix(f'{prefix}/')}" if provider else f"openai/{name}"
    if provider and not provider.needs_key:
        return ModelChoice(model)
    title = "What is the API key? It is saved for you alone to read."
    variables = ("LLM_API_KEY", *(provider.key_variables if provider else ()))
    if variable := next(filter(os.environ.get, variables), None):
        key = await screen.ask(title, hint=f"or Enter, to use {variable}", secret=True)
    elif provider:
        key = await _ask_required(screen, title, "", secret=True)
    else:
        key = await screen.ask(title, hint="or Enter, if it needs none", secret=True)
    return ModelChoice(model, base_url=url, api_key=key or None)


async def _ask_required(screen: Screen, title: str, hint: str, *, secret: bool = False) -> str:
    while not (answer := await screen.ask(title, hint=hint, secret=secret)):
        pass
    return answer


def _read_openhands_choice() -> ModelChoice | None:
    with contextlib.suppress(OSError, ValueError, RecursionError):
        match json.loads(Path(openhands_dir(), "agent_settings.json").read_bytes()):
            case {"llm": {"model": str(model), **rest}}:
                match rest.get("base_url"), rest.get("api_key"):
                    case (str() | None as url, str() | None as key):
                        return ModelChoice(model, base_url=url or None, api_key=key or None)
    return None
