"""Plans the edits that switch the preset on and off, keeping the rest of a policy as it is."""

import os
import re
from pathlib import Path

from handrail.edits import Plan
from handrail.errors import HandrailError
from handrail.formats.strict_yaml import Mistake
from handrail.guard import PROJECT_POLICY, policy_files, user_policy
from handrail.guard.policy import InvalidFile, Problem
from handrail.guard.policy_yaml import parse


def policy_path(level: str) -> Path:
    if level == "user":
        return Path(user_policy()).resolve()  # It may be a link into their dotfiles.
    in_force = (path for path in policy_files(os.getcwd()) if path != user_policy())
    return Path(next(in_force, Path.cwd() / PROJECT_POLICY))


def enable(level: str, *, observe: bool) -> Plan:
    return _switch(level, {"preset": "standard", "mode": "observe" if observe else None})


def disable(level: str) -> Plan:
    return _switch(level, {"preset": None})


def _switch(level: str, changes: dict[str, str | None]) -> Plan:
    """Plan the changes, keeping the user's own rules. A policy left empty is deleted."""
    path = policy_path(level)
    plan = Plan(path.parent if level == "user" else path.parents[1])
    before = plan.read_text(path)
    text = before or "version: 1\n"
    if mistakes := _parse(text)[1]:
        raise InvalidFile([Problem(str(path), *mistake) for mistake in sorted(mistakes)])
    for key, value in changes.items():
        text = _set_key(text, key, value)
    settings, mistakes = _parse(text)
    if mistakes or any(settings.get(key) != value for key, value in changes.items()):
        problem = f"{path} is not in plain `key: value` lines."
        raise HandrailError(f"{problem} Set its `preset` yourself.")
    if settings.keys() - {"mode"} or "#" in text:
        plan.write_text(path, text)
    elif before is not None:
        plan.delete(path)
    return plan


def _set_key(text: str, key: str, value: str | None) -> str:
    if value is None:
        return re.sub(rf"(?m)^{key}:.*\n?", "", text)
    text, replaced = re.subn(rf"(?m)^({key}:[ \t]*)\S+", rf"\g<1>{value}", text)
    return text if replaced else text.removesuffix("\n") + f"\n{key}: {value}\n"


def _parse(text: str) -> tuple[dict[str, object], list[Mistake]]:
    return parse(text.encode(errors="surrogateescape"))
