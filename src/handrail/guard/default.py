"""The default of Handrail's own agent: the standard preset, unless a trusted policy changes it."""

from collections.abc import Sequence

from handrail.guard import user_policy
from handrail.guard.policy import Policy

UNTRUSTED = (
    "The project's policy may loosen the standard preset once the user runs `handrail trust`."
)


def with_default(policies: Sequence[Policy], *, trusted: bool) -> list[Policy]:
    """Add the default to the policies in force. `trusted` is whether the project's are.

    A `preset` replaces the default. Without one, a policy's `mode` and `allow` apply to it.
    """
    files = [policy for policy in policies if not policy.note]  # A stand-in only adds denials.
    deciding = [policy for policy in files if trusted or policy.path == user_policy()]
    if any(policy.preset for policy in deciding):
        return list(policies)
    observes = any(policy.mode == "observe" for policy in deciding)
    default = Policy(
        path="",
        preset="standard",
        mode="observe" if observes else "enforce",
        allow=[{**entry, "policy": each.path} for each in deciding for entry in each.allow],
        note=UNTRUSTED if any(each.loosens for each in files if each not in deciding) else "",
    )
    return [*policies, default]
