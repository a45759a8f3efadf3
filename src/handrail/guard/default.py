"""The default of Handrail's own agent: the standard preset, unless a trusted policy changes it."""

from collections.abc import Sequence

from handrail.guard import user_policy
from handrail.guard.policy import Policy

UNTRUSTED = (
    "The project's policy is not trusted, so it only adds denials. It may loosen the standard"
    " preset once the user has run `handrail trust`."
)


def with_default(policies: Sequence[Policy], *, trusted: bool) -> list[Policy]:
    """Add the default to the policies in force. `trusted` is whether the project's are.

    A `preset` replaces the default. Without one, a policy's `mode` and `allow` apply to it.
    """
    deciding = _deciding(policies, trusted)
    if any(policy.preset for policy in deciding):
        return list(policies)
    observes = any(policy.mode == "observe" for policy in deciding)
    default = Policy(
        path="",
        preset="standard",
        mode="observe" if observes else "enforce",
        allow=[{**entry, "policy": each.path} for each in deciding for entry in each.allow],
        note=UNTRUSTED if not trusted and awaits_trust(policies) else "",
    )
    return [*policies, default]


def awaits_trust(policies: Sequence[Policy]) -> bool:
    """Whether trusting the project's policies would loosen the default."""
    users = _deciding(policies, False)
    projects = (policy for policy in _deciding(policies, True) if policy not in users)
    return not any(policy.preset for policy in users) and any(each.loosens for each in projects)


def _deciding(policies: Sequence[Policy], trusted: bool) -> list[Policy]:
    """Return those that may change the default. The stand-in for a lost file only adds denials."""
    return [each for each in policies if not each.note and (trusted or each.path == user_policy())]
