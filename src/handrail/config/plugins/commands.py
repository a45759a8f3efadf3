"""Reading a plugin's command, `commands/NAME.md`, as a skill."""

from dataclasses import replace

from handrail.config.context import Report
from handrail.config.documents import read_markdown
from handrail.config.scalars import as_text
from handrail.config.skills.files import command_names
from handrail.config.values import Skill
from handrail.formats.nodes import Node


def read_command(report: Report) -> Skill | None:
    if not (document := read_markdown(report)) or report.rejection:
        return None
    fields, origin = document.fields, report.origin
    name = f"{origin.plugin}:{origin.path.stem}"
    hint = fields.given("argument-hint")
    if not (hint and hint.value):
        hint = fields.given("argumentHint")
    command = Skill(
        name=name,
        body=document.body,
        origin=origin,
        form="command",
        activation="keyword",
        description=as_text(fields.child("description"), report) or None,
        keywords=(f"/{name}",),
        commands=command_names((origin.path.stem,), report),
        listed=True,
        argument_hint=as_text(hint, report) or None,
    )
    return command if report.runtime.slash_commands else _as_keyword_skill(command, hint)


def _as_keyword_skill(command: Skill, hint: Node | None) -> Skill:
    """Put the description and the hint above the body, as OpenHands does. It fills in nothing."""
    stem, plugin = command.origin.path.stem, command.origin.plugin
    words = hint.value if hint else ""
    usage = " ".join(map(str, words)) if isinstance(words, list) else str(words)
    parts = [
        f"## {stem}\n\n{command.description}\n" if command.description else "",
        f"**Arguments**: `$ARGUMENTS` - {usage}\n" if usage else "",
        f"\n{command.body}",
    ]
    return replace(
        command,
        body="\n".join(filter(None, parts)).strip(),
        description=command.description or f"Command {stem} from {plugin}",
        argument_hint=usage or None,
    )
