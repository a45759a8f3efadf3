"""The menu entries that every front end offers: approval modes and the project's commands."""

from collections.abc import Sequence
from dataclasses import dataclass

from handrail.agent.approvals import MODES, Mode, Question
from handrail.agent.mcp.values import ServerStatus
from handrail.config.tokens import summary
from handrail.config.values import Project
from handrail.errors import HandrailError
from handrail.text import one_line

MODE_LABELS: dict[Mode, str] = {
    "always": "always ask",
    "risky": "ask when risky",
    "never": "never ask",
    "auto": "ask only to leave the sandbox",
    "plan": "plan, and change nothing",
}
OPENHANDS_NAMES: dict[Mode, str] = {
    "always": "always-ask",
    "risky": "llm-approve",
    "never": "always-approve",
    "auto": "auto",
    "plan": "plan",
}
_LOOSER: dict[Mode, tuple[Mode, ...]] = {"always": ("risky", "never"), "risky": ("never",)}


@dataclass(frozen=True, slots=True)
class Command:
    """A slash command of the project. Each field is one line that is safe to show."""

    name: str  # without its slash
    hint: str  # describes its arguments
    description: str


def parse_mode(name: str) -> Mode:
    """Return the approval mode that Handrail or OpenHands calls `name`, or raise."""
    for mode in MODES:
        if name in (mode, OPENHANDS_NAMES[mode]):
            return mode
    spellings = (dict.fromkeys((mode, OPENHANDS_NAMES[mode])) for mode in MODES)
    names = ", ".join(" or ".join(each) for each in spellings)
    raise HandrailError(f"The mode must be one of {names}.")


def looser_modes(question: Question, mode: Mode) -> tuple[Mode, ...]:
    """Return the looser modes to offer with a yes. None if the guard asks: it does in all modes."""
    return () if question.reason else _LOOSER.get(mode, ())


def always_allow_label(question: Question) -> str:
    """Word the offer to remember a yes, or return "" if there is none."""
    offers = one_line(" and ".join(map(str, question.offers)), 200)
    return offers and f"always allow {offers}"


def project_commands(project: Project, servers: Sequence[ServerStatus] = ()) -> list[Command]:
    commands: dict[str, Command] = {}
    for skill in project.skills:
        hint = skill.argument_hint or " ".join(f"{each.name}=…" for each in skill.inputs)
        # A chosen name goes into the prompt unescaped, so it must be printable.
        for name in filter(str.isprintable, skill.commands):
            commands.setdefault(name, Command(name, one_line(hint), one_line(summary(skill), 200)))
    for prompt in (prompt for server in servers for prompt in server.prompts):
        commands.setdefault(
            prompt.command, Command(prompt.command, prompt.hint, prompt.description)
        )
    return [commands[name] for name in sorted(commands)]
