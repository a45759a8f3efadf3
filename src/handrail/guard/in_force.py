"""Finds the policies in force: the files, and the last version of any that has gone or is empty.

`git stash -u`, `git clean` and a checkout can all take a policy away in the middle of a task. So
the guard keeps a copy of each one that it enforces, until `handrail guard disable`.
"""

import os
from contextlib import suppress

from handrail.guard import last_seen_name, last_seen_path, policy_files, policy_places, user_policy
from handrail.guard.policy import InvalidFile, Policy, Problem, cache_name, load, read_limited
from handrail.places import keep_state, state_dir
from handrail.record.recorder import report_error


def policies_in_force(workspace: str, *, remember: bool = False) -> list[Policy]:
    """Return the policies, the user's first. Raises InvalidFile if one is broken."""
    files = {path: load(path) for path in policy_files(workspace)}
    found = []
    for path in policy_places(workspace):
        policy = files.get(path)
        if policy is None or policy.is_empty:
            policy = _stand_in(path, is_empty=policy is not None)
        elif remember:
            _remember(policy)
        if policy:
            found.append(policy)
    return found


def warnings(workspace: str) -> list[Problem]:
    """Return each way in which the policies in force are not what their files say."""
    try:
        policies = policies_in_force(workspace)
    except InvalidFile:
        return []  # That is an error, which `policy.problems` reports.
    return [Problem(policy.path, 1, policy.note) for policy in policies if policy.note]


def forget(workspace: str) -> None:
    """Remove the copies and caches that belong to a workspace which is about to be deleted."""
    from handrail.guard import hook_files  # The hook does without it.

    own = [path for path in policy_places(workspace) if path != user_policy()]
    for name in (hook_files.cache_name(workspace), *map(cache_name, own)):
        with suppress(OSError):
            os.remove(os.path.join(state_dir(), "policy-cache", name))
    for copy in map(last_seen_path, own):
        with suppress(OSError):
            os.remove(copy)
            os.removedirs(os.path.dirname(copy))


def _stand_in(path: str, *, is_empty: bool) -> Policy | None:
    """Return what applies in place of a missing or empty file."""
    command = "handrail guard disable" + (" --level user" if path == user_policy() else "")
    until = f"until the user writes it again or runs `{command}`."
    if os.path.lexists(copy := last_seen_path(path)):
        state = "empty" if is_empty else "gone"
        note = f"The policy file is {state}, so its last version stays in force {until}"
        last = load(copy)._replace(path=path, env=(), note=note)
        return last._replace(preset="standard") if is_empty else last
    note = f"The policy file is empty, so the standard preset applies {until}"
    return Policy(path, "standard", note=note) if is_empty else None


def _remember(policy: Policy) -> None:
    """Keep a copy of a policy that has rules, and forget one that has none."""
    copy = last_seen_path(policy.path)
    try:
        if not policy.has_rules:
            if os.path.lexists(copy):
                os.remove(copy)
            return
        data = read_limited(policy.path)
        with suppress(InvalidFile):
            if read_limited(copy) == data:
                return
        keep_state(data, *last_seen_name(policy.path))
    except OSError as error:
        report_error("hook", f"The guard could not keep a copy of {policy.path}: {error}")
