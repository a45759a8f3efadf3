"""Rules for skill triggers that fire too often, together, or never."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from handrail.check.findings import Finding, Place, error, note, warning
from handrail.check.lines import line_with
from handrail.config.runtimes import Runtime
from handrail.config.values import Origin, Skill


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_STOP_WORDS = _words(
    "a an and are be but can do for from how i if in is it me my not of on or please that the "
    "this to we what with you"
)
_EVERYDAY = _words(
    "add change check code create error file files fix function help issue make new project run "
    "show test tests update use work write"
)
_LONGER_WORDS = (
    "again answer approach build change decide digit explain going latest maintain print problem "
    "project rapid specific string trust update"
)


def check_triggers(skills: Sequence[Skill], runtime: Runtime) -> Iterator[Finding]:
    owners: dict[str, list[Skill]] = defaultdict(list)
    for skill in skills:
        for keyword in {keyword.lower(): keyword for keyword in skill.keywords}.values():
            owners[keyword.lower()].append(skill)
            yield from _check_keyword(skill, keyword, runtime)
        for glob in skill.globs:
            yield from _check_glob(skill, glob)
    for keyword, (first, *others) in owners.items():
        if others:
            more = f" and {len(others) - 1:,} more" if len(others) > 1 else ""
            message = f"`{keyword}` also triggers `{first.name}`{more}; one mention loads them all."
            fix = "Give each skill words of its own, or merge them."
            yield note("trigger-collision", _place(others[0], keyword), message, fix)
        for shorter in _command_prefixes(keyword):
            if shorter in owners and owners[shorter] != [first] and not runtime.slash_commands:
                message = f"Typing `{keyword}` also fires `{shorter}`, so the model is given both."
                fix = "Rename one, so that neither command begins with the other."
                yield note("trigger-collision", _place(first, keyword), message, fix)


def _command_prefixes(keyword: str) -> list[str]:
    if not keyword.startswith("/"):
        return []
    return [keyword[: gap.start()] for gap in re.finditer(r"(?<=\w)[-_:.]", keyword)]


def _place(skill: Skill, keyword: str) -> Place:
    start = line_with(skill.origin, "triggers")
    return line_with(Origin(start.path, skill.origin.scope, start.line), keyword)


def _check_keyword(skill: Skill, keyword: str, runtime: Runtime) -> Iterator[Finding]:
    word, fix = keyword.lower().strip(), "Use a word or phrase that names the subject."
    if word in _STOP_WORDS or not word:
        shown = word or " "
        message = f"Nearly every message holds `{shown}`, so this skill is as good as always on."
        if keyword or runtime.keywords_match == "substring":
            yield warning("trigger-everyday", _place(skill, keyword), message, fix)
    elif word in _EVERYDAY:
        message = f"`{word}` is an everyday word, so this skill loads in unrelated conversations."
        yield note("trigger-everyday", _place(skill, keyword), message, fix)
    elif runtime.keywords_match == "substring" and word.isalpha() and word in _LONGER_WORDS:
        longer = next(longer for longer in _LONGER_WORDS.split() if word in longer)
        if longer != word:
            message = f"Triggers match inside words here, so `{word}` fires on `{longer}` too."
            yield note("trigger-everyday", _place(skill, keyword), message, fix)
    elif re.search(r"\w\|\w|\.\*|\\[bsw]|\w\*$|^\w+(, ?\w+)+$", word):
        yield warning(
            "trigger-is-literal",
            _place(skill, keyword),
            f"Triggers are plain text, so this fires only if a message holds `{keyword}` itself.",
            "List each word as a trigger of its own.",
        )


def _check_glob(skill: Skill, glob: str) -> Iterator[Finding]:
    if re.search(r"\{[^{}]*(,|$)", glob):
        cause, fix = "Braces are not expanded", "List each pattern separately."
    elif re.search(r"\[\w-\w\]|\.\w*\[\w+\]", glob):
        cause, fix = "Character classes are not supported", "List each pattern separately."
    elif glob.startswith(("/", "./", "!")):
        cause, fix = "Paths are matched from the project's root, with no prefix", "Drop the prefix."
    elif glob.endswith("/"):
        cause, fix = "A pattern must match a file's whole path", f"Did you mean `{glob}**`?"
    else:
        return
    at = line_with(skill.origin, glob)
    yield error("glob-never-matches", at, f"{cause}, so `{glob}` never matches.", fix)
