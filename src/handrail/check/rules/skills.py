"""Rules for skills that load, but not as their author intended."""

import os
import re
from collections.abc import Iterator, Sequence

from handrail.check.findings import Finding, Place, note, warning
from handrail.check.lines import line_with
from handrail.config.runtimes import Runtime
from handrail.config.tokens import always_on_tokens, tokens
from handrail.config.values import Skill
from handrail.formats.nodes import Node

DEFAULT_BUDGET = 10_000
_DEPRECATED_FOLDERS = ("/.openhands/microagents/", "/.openhands/skills/")
_NON_SKILL_NAMES = re.compile(
    r"readme|change(log|s)|licen[sc]e|contributing|index|todo|_?template|skills", re.I
)
_TRIGGER_FIELDS = {
    **dict.fromkeys(("trigger", "triggers", "trigers", "keywords", "keyword"), "triggers"),
    **dict.fromkeys(("path", "paths", "glob", "globs", "applyto"), "paths"),
}
_MAYBE_PRICE = re.compile(r"\$\d(?:[kKMB/]| per | an? )")  # spares most checks two slow imports
_AGENT_FIELDS = ("tools", "model", "permission_mode", "max_iteration_per_run", "max_budget_per_run")
_RESOURCE_FOLDERS = {"references", "reference", "scripts", "assets", "examples", "templates"}


def check_skills(skills: Sequence[Skill], runtime: Runtime) -> Iterator[Finding]:
    for skill in skills:
        if skill.form == "flat" and skill.activation == "always":
            yield from _check_stray(skill)
        elif skill.form == "folder" and skill.activation == "request":
            yield from _check_reachable(skill)
        if "$ARGUMENTS" in skill.body and skill.keywords and not runtime.slash_commands:
            yield note(
                "arguments-not-filled",
                line_with(skill.origin, "$ARGUMENTS"),
                "`$ARGUMENTS` is never filled in; the model sees it as written, after the message.",
                'Refer to "the user\'s message" instead.',
            )
        if skill.activation not in ("always", "path") and _MAYBE_PRICE.search(skill.body):
            yield from _check_prices(skill)
    for folder in _DEPRECATED_FOLDERS:
        if inside := [skill for skill in skills if folder in str(skill.origin.path)]:
            message = f"`{folder.strip('/')}` is deprecated, though its files still load."
            fix = "Move them to `.agents/skills`; `handrail convert --from legacy` does that."
            yield note("deprecated-folder", inside[0].origin, message, fix)


def check_budget(skills: Sequence[Skill], budget: int | None) -> Iterator[Finding]:
    """Report too much always-on text: a warning if the project set the budget, else a note."""
    limit = budget or DEFAULT_BUDGET
    always = [skill for skill in skills if skill.activation == "always"]
    # No model is given both CLAUDE.md and GEMINI.md.
    families = dict.fromkeys([None, *(skill.family for skill in always)])
    prompts = [[one for one in always if one.family in (None, family)] for family in families]
    heaviest = max(prompts, key=always_on_tokens)
    if (total := always_on_tokens(heaviest)) > limit:
        largest = max(heaviest, key=lambda skill: len(skill.body))
        yield (warning if budget else note)(
            "always-on-budget",
            largest.origin,
            f"Every request carries about {total:,} tokens of always-on text, "
            f"{tokens(largest.body):,} of them from this file. The budget is {limit:,}.",
            "Move what is rarely needed into skills with triggers or `paths`.",
        )


def check_fields(skill: Skill, fields: Node) -> Iterator[Finding]:
    """Report fields that show that the file is meant as something else, or to have a trigger."""
    if skill.form == "flat":
        yield from _check_kind(skill, fields)
    for key, node in fields.children.items() if skill.activation in ("always", "request") else ():
        meant = _TRIGGER_FIELDS.get(str(key).lower())
        # `keywords` on a SKILL.md are tags for a catalogue.
        is_tags = key == "keywords" and skill.form == "folder"
        is_always = fields.value.get("alwaysApply") is True or node.value in ("always_on", "**")
        if meant and meant != key and node.value and not is_tags and not is_always:
            effect = "is always on" if skill.activation == "always" else "is never triggered"
            message = f"OpenHands does not read `{key}`, so this file {effect}."
            at = Place(skill.origin.path, node.line)
            yield warning("skill-field-misspelt", at, message, f"Did you mean `{meant}`?")


def _check_kind(skill: Skill, fields: Node) -> Iterator[Finding]:
    is_always = skill.activation == "always"
    effect = "an always-on rule" if is_always else "a skill"
    is_command = fields.child("argument-hint") or "$ARGUMENTS" in skill.body
    keys = [key for key in _AGENT_FIELDS if fields.child(key)]
    if is_always and is_command:
        message = f"This takes arguments like a command, but with no trigger it is {effect}."
        yield warning("wrong-folder", skill.origin, message, f"Add `triggers: [/{skill.name}]`.")
    elif keys and (is_always or len(keys) > 1):
        at = Place(skill.origin.path, fields.children[keys[0]].line)
        cause = f"With `{'` and `'.join(keys)}` this is a sub-agent"
        message = f"{cause}, but here it is {effect} of the main agent."
        yield warning("wrong-folder", at, message, "Move it to .agents/agents.")
    elif is_always and skill.description:
        stem = skill.origin.path.stem
        message = "This has a description but no trigger, and is no SKILL.md, so it is always on."
        fix = f"To load it on demand, add `triggers` or move it to `{stem}/SKILL.md`."
        yield note("stray-always-on", skill.origin, message, fix)


def _check_stray(skill: Skill) -> Iterator[Finding]:
    path = skill.origin.path
    names = [folder.name for folder in path.parents]
    depth = next((at for at, name in enumerate(names) if name in ("skills", "microagents")), 0)
    is_resource = not _RESOURCE_FOLDERS.isdisjoint(names[:depth])
    is_in_skill = any(os.path.exists(folder / "SKILL.md") for folder in path.parents[:depth])
    if is_resource or is_in_skill or _NON_SKILL_NAMES.fullmatch(path.stem):
        yield warning(
            "stray-always-on",
            skill.origin,
            "A Markdown file without triggers is a rule, so all of this goes into every prompt.",
            "Move it into the folder of a skill that loads, or out of the skills folder.",
        )


def _check_prices(skill: Skill) -> Iterator[Finding]:
    from handrail.config.skills.expansion import PRICE
    from handrail.formats.markdown import prose

    if price := re.search(rf"(?<!\\){PRICE.pattern}", prose(skill.body)):
        message = (
            f"`{price[0]}` looks like a price, but `{price[0][:2]}` can stand for an argument."
        )
        at, fix = line_with(skill.origin, price[0]), f"Write `\\{price[0]}`."
        yield note("price-like-argument", at, message, fix)


def _check_reachable(skill: Skill) -> Iterator[Finding]:
    if not (skill.listed or skill.commands):
        cause = f"The model may not invoke this skill, and `/{skill.name}` is no command"
        fix = f"Add `triggers: [/{skill.name}]`."
        at = line_with(skill.origin, "disable-model-invocation")
        yield warning("skill-unreachable", at, f"{cause}, so nothing loads it.", fix)
