"""What every front end lets a person choose from: approval modes and the project's commands."""

from dataclasses import dataclass

from handrail.agent.approvals import MODES, Mode, Question
from handrail.config.tokens import summary
from handrail.config.values import Project
from handrail.errors import HandrailError
from handrail.text import one_line

MODE_LABELS: dict[Mode, str] = {
    "always": "always ask",
    "risky": "ask when risky",
    "never": "never ask",
}
OPENHANDS_NAMES: dict[Mode, str] = {
    "always": "always-ask",
    "risky": "llm-approve",
    "never": "always-approve",
}


@dataclass(frozen=True, slots=True)
class Command:
    """Each field is one line that is safe to show."""

    name: str  # without its slash
    hint: str  # at its arguments
    description: str


def mode_named(name: str) -> Mode:
    """By our name for it, or that of OpenHands."""
    for mode in MODES:
        if name in (mode, OPENHANDS_NAMES[mode]):
            return mode
    names = ", ".join(f"{mode} ({OPENHANDS_NAMES[mode]})" for mode in MODES)
    raise HandrailError(f"The mode must be one of {names}.")


def looser_modes(question: Question, mode: Mode) -> tuple[Mode, ...]:
    """Those to offer beside a yes. What the guard asks about is asked in every mode."""
    return () if question.reason else MODES[MODES.index(mode) + 1 :]


def project_commands(project: Project) -> list[Command]:
    commands: dict[str, Command] = {}
    for skill in project.skills:
        hint = skill.argument_hint or " ".join(f"{each.name}=…" for each in skill.inputs)
        # Picking a name puts it in the prompt as it is.
        for name in filter(str.isprintable, skill.commands):
            commands.setdefault(name, Command(name, one_line(hint), one_line(summary(skill), 200)))
    return [commands[name] for name in sorted(commands)]
