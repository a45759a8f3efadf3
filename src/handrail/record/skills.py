"""Builds the log's events for skills, and finds them in a conversation that OpenHands saved.

They hold each skill's name and size, never its text.
"""

import html
import re
from collections.abc import Iterator, Mapping
from pathlib import PurePath

from handrail.record import Json, dig, text_at
from handrail.record.tool_events import event, text_of
from handrail.text import count

_LISTED = re.compile(r"<skill>\s*<name>([^<]*)</name>.*?</skill>", re.DOTALL)
_ALWAYS_ON = re.compile(r"\[BEGIN context from \[([^\n]*)\]\]\n(.*?)\n\[END Context\]", re.DOTALL)
_ADDED = re.compile(r"<EXTRA_INFO>.*?</EXTRA_INFO>", re.DOTALL)
_RULE_FILE = re.compile(r"^Rule location: (.+)", re.MULTILINE)


def listed(entries: Mapping[str, str], always_on: Mapping[str, str]) -> Json:
    """Build the event for a system prompt's skills: entries in its list, and whole texts."""
    message = f"{count(len(entries), 'skill')} listed, {len(always_on)} always on"
    skills = [*_sizes(entries, "listing_bytes"), *_sizes(always_on, "text_bytes")]
    return event("skill.listed", message) | {"skills": skills}


def carried_by(usage: Json, requests: int) -> Json:
    """Mark a usage event with how many of its requests carried the skills, as no summary does."""
    return usage | {"agent_requests": requests} if requests else usage


def activated(texts: Mapping[str, str]) -> Json:
    head = event("skill.activated", f"Activated {', '.join(texts)}")
    return head | {"skills": _sizes(texts, "text_bytes")}


def events_in(entry: Json) -> Iterator[Json]:
    """Yield the events for the skills in one entry of OpenHands' saved conversation."""
    prompt = text_at(entry, "system_prompt", "text") + text_at(entry, "dynamic_context", "text")
    entries = {html.unescape(each[1]): each[0] for each in _LISTED.finditer(prompt)}
    if (always_on := dict(_ALWAYS_ON.findall(prompt))) or entries:
        yield listed(entries, always_on)
    if texts := _activated_in(entry):
        yield activated(texts)


def _activated_in(entry: Json) -> dict[str, str]:
    blocks = _ADDED.findall(text_of(entry.get("extended_content")))
    texts = dict(zip(entry.get("activated_skills") or (), blocks, strict=False))
    for block in blocks:
        if rule := _RULE_FILE.search(block):  # the entry names only its file
            path = PurePath(rule[1])
            texts[path.parent.name if path.name == "SKILL.md" else path.stem] = block
    result = entry.get("observation")
    if dig(result, "kind") == "InvokeSkillObservation" and not dig(result, "is_error"):
        texts[text_at(result, "skill_name")] = text_of(dig(result, "content"))
    return texts


def _sizes(texts: Mapping[str, str], measure: str) -> list[Json]:
    return [{"name": name, measure: len(texts[name].encode(errors="replace"))} for name in texts]
