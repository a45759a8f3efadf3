"""Deciding which skills a message or a touched file activates."""

import os
import re
import string
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from handrail.config.runtimes import RUNTIMES, Runtime
from handrail.config.skills.expansion import fill_arguments
from handrail.config.values import Input, Project, Skill
from handrail.formats.globs import glob_matches

_COMMAND = re.compile(r"\s*/(\S+)\s*(.*)", re.DOTALL)
_WORD_CHARACTERS = frozenset(string.ascii_lowercase + string.digits)


@dataclass(frozen=True, slots=True)
class Activation:
    skill: Skill
    trigger: str  # the keyword, glob or `/name` that did it
    text: str  # the skill's body, with a command's arguments filled in
    is_command: bool = False  # a command runs each time; the others once in a conversation
    missing: tuple[Input, ...] = ()  # a task's inputs that the message gave no value


def by_message(project: Project, message: str) -> list[Activation]:
    """Activate the message's leading `/command`, if any, then the skills whose keywords it has."""
    runtime, command = RUNTIMES[project.runtime], by_command(project, message)
    found = [command] if command else []
    # Without its slash, the command `/go-on` no longer holds the keyword `/go`.
    text = _normalize(message.replace("/", " ", 1) if command else message, runtime).lower()

    def matches(keyword: str) -> bool:
        is_the_command = command is not None and keyword == command.trigger
        return is_the_command or _has_keyword(text, _normalize(keyword, runtime).lower(), runtime)

    for skill in project.skills:
        keyword = next(filter(matches, skill.keywords), None)
        if keyword is not None and not (command and skill is command.skill):
            found.append(Activation(skill, keyword, skill.body, missing=skill.inputs))
    return found


def by_command(project: Project, message: str) -> Activation | None:
    """Activate the skill that a leading `/name` or `/plugin:name` runs, if there is one."""
    if not (match := _COMMAND.fullmatch(message)):
        return None
    name, arguments = match.groups()
    candidates = (skill for skill in project.skills if name in skill.commands)
    # A skill's own name beats another's short form.
    if not (skill := min(candidates, key=lambda skill: skill.name != name, default=None)):
        return None
    text, missing = fill_arguments(skill, arguments.strip())
    return Activation(skill, f"/{name}", text, is_command=True, missing=missing)


def by_path(project: Project, path: str) -> list[Activation]:
    """Activate the path rules for a file, given as absolute or as relative to the project."""
    absolute = Path(os.path.normpath(project.root / path))
    if not absolute.is_relative_to(project.root):
        absolute = Path(os.path.realpath(absolute))  # the project may be reached through a link
    if not absolute.is_relative_to(project.root):
        return []
    runtime = RUNTIMES[project.runtime]
    relative = _normalize(absolute.relative_to(project.root).as_posix(), runtime)

    def matches(glob: str) -> bool:
        return glob_matches(_normalize(glob, runtime), relative)

    hits = ((skill, next(filter(matches, skill.globs), None)) for skill in project.skills)
    return [Activation(skill, glob, skill.body) for skill, glob in hits if glob]


def _normalize(text: str, runtime: Runtime) -> str:
    """Compose accents, which may follow their letter, as they do in macOS file names."""
    return unicodedata.normalize("NFC", text) if runtime.forgiving else text


def _has_keyword(message: str, keyword: str, runtime: Runtime) -> bool:
    if runtime.keywords_match == "substring":
        return keyword in message
    start = message.find(keyword) if keyword else -1
    while start >= 0:
        end = start + len(keyword)
        before = message[start - 1] if start else ""
        if _WORD_CHARACTERS.isdisjoint(before + message[end : end + 1]):
            return True
        start = message.find(keyword, start + 1)
    return False
