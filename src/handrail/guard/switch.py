"""Plans the edits that switch the preset on and off, keeping the rest of a policy as it is."""

import os
import re
from pathlib import Path

from handrail.edits import Plan
from handrail.encoding import decode_any
from handrail.errors import HandrailError
from handrail.guard import PROJECT_POLICY, last_seen_path, policy_files, policy_places, user_policy
from handrail.guard.policy import load, read_limited
from handrail.guard.policy_yaml import parse


def policy_path(level: str) -> Path:
    if level == "user":
        return Path(user_policy()).resolve()  # It may be a link into their dotfiles.
    places = (path for path in policy_places(os.getcwd()) if path != user_policy())
    in_force = (p for p in places if os.path.lexists(p) or os.path.lexists(last_seen_path(p)))
    return Path(next(in_force, Path.cwd() / PROJECT_POLICY))


def enable(level: str, *, observe: bool) -> Plan:
    """Plan `preset: standard`. A policy that has gone comes back, so that no rule is lost."""
    changes = {"preset": "standard", "mode": "observe" if observe else None}
    return _switch(level, changes, lost_version(level))


def disable(level: str) -> Plan:
    """Plan `preset: none`. With no preset at all, Handrail's agent would apply its default."""
    return _switch(level, {"preset": "none"})


def lost_version(level: str) -> str:
    """Return the text that is in force in place of a missing or empty policy, if there is any."""
    path = user_policy() if level == "user" else str(policy_path(level))
    copy = last_seen_path(path)
    is_lost = os.path.lexists(copy) and (not os.path.lexists(path) or load(path).is_empty)
    return decode_any(read_limited(copy)).text if is_lost else ""


def _switch(level: str, changes: dict[str, str | None], restored: str = "") -> Plan:
    """Plan the changes, keeping the user's own rules."""
    path = policy_path(level)
    folder = os.path.dirname(user_policy() if level == "user" else path)
    for file in policy_files(os.getcwd()):
        if os.path.dirname(file) == folder:
            load(file)  # Raises if it is broken or misnamed.
    plan = Plan(path.parent if level == "user" else path.parents[1])
    text = restored or plan.read_text(path) or "version: 1\n"
    for key, value in changes.items():
        text = _set_key(text, key, value)
    settings, mistakes = parse(text.encode(errors="surrogateescape"))
    if mistakes or any(settings.get(key) != value for key, value in changes.items()):
        problem = f"{path} is not in plain `key: value` lines."
        raise HandrailError(f"{problem} Set its `preset` yourself.")
    plan.write_text(path, text)
    return plan


def _set_key(text: str, key: str, value: str | None) -> str:
    if value is None:
        return re.sub(rf"(?m)^{key}:.*\n?", "", text)
    text, replaced = re.subn(rf"(?m)^({key}:[ \t]*)\S+", rf"\g<1>{value}", text)
    return text if replaced else text.removesuffix("\n") + f"\n{key}: {value}\n"
