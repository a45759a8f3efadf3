"""The guard's policies as one conversation sees them: which are trusted, and what to tell."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from handrail.guard import user_policy
from handrail.guard.default import UNTRUSTED, awaits_trust, with_default
from handrail.guard.in_force import policies_in_force, warnings
from handrail.guard.policy import InvalidFile, Policy
from handrail.hooks.trust import policy_is_trusted


class GuardPolicies:
    """`trusted` covers the policies as they are now, and not what a checkout may bring later."""

    def __init__(self, root: Path, *, trusted: bool) -> None:
        self._root = root
        at_start = self._in_force()
        self._trusted = at_start if trusted else []
        self._told: set[str] = set()

    def with_default(self, policies: Sequence[Policy]) -> list[Policy]:
        return with_default(policies, trusted=self._trusts(policies))

    def passed_variables(self) -> list[str]:
        """Return the `env` lists of the user's policy, and of the project's if they are trusted."""
        trusted = (p for p in self._in_force() if p in self._trusted or p.path == user_policy())
        return [name for policy in trusted for name in policy.env]

    def new_notices(self) -> list[str]:
        """Return what the user should know about the policies, and has not been told yet."""
        texts = [f"{each.path}: {each.message}" for each in warnings(str(self._root))]
        policies = self._in_force()
        if awaits_trust(policies) and not self._trusts(policies):
            texts.append(UNTRUSTED)
        new = [text for text in texts if text not in self._told]
        self._told.update(new)
        return new

    def _trusts(self, policies: Sequence[Policy]) -> bool:
        unchanged = all(each in self._trusted or each.path == user_policy() for each in policies)
        return unchanged or policy_is_trusted(self._root)

    def _in_force(self) -> list[Policy]:
        with suppress(InvalidFile):  # Each call is then denied with the cause.
            return policies_in_force(str(self._root), remember=True)
        return []
