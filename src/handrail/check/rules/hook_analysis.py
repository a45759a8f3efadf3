"""`HookAnalysis`: one hook and the facts about its code, which the hook rules examine."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from handrail.check.findings import Place
from handrail.check.scripts.analyse import HookLocation
from handrail.check.scripts.facts import UNKNOWN, Exit, Facts, Mention, Reply
from handrail.config.runtimes import Runtime
from handrail.config.values import Hook, HookEvent

# The events on which a hook can deny, and what happens when it does and does not.
WHEN_DENIED: Mapping[HookEvent, str] = {
    "PreToolUse": "every call that it matches is blocked",
    "UserPromptSubmit": "every prompt is blocked",
    "Stop": "the agent can never stop",
}
WHEN_ALLOWED: Mapping[HookEvent, str] = {
    "PreToolUse": "the call goes ahead",
    "UserPromptSubmit": "the prompt goes through",
    "Stop": "the agent stops anyway",
}
_REFUSALS = {"deny", "denied", "block", "blocked", "reject", "ask", "ask_user", "forbid"}
_VERDICT_KEYS = {"decision", "permissionDecision", "permission", "behavior"}
_LOOSE_KEYS = {"action", "verdict"}  # which logs and tables of rules have too
_REFUSING_FLAGS = {
    **dict.fromkeys(("block", "blocked", "deny", "cancel"), "true"),
    **dict.fromkeys(("allow", "allowed", "approved"), "false"),
}


@dataclass(frozen=True, slots=True)
class HookAnalysis:
    hook: Hook
    place: Place  # of its command
    facts: Facts
    location: HookLocation
    runtime: Runtime
    hooks_by_script: Mapping[Path, list[Hook]]
    failure: str = ""  # the effect of any failure, for a script that is no hook

    def hooks_running(self, place: Place) -> list[Hook]:
        """Return the hooks that run this code. A line is useless only if it is for them all."""
        return self.hooks_by_script.get(place.path, [self.hook])

    def events(self, place: Place) -> set[HookEvent]:
        return {hook.event for hook in self.hooks_running(place)}

    def outcome(self, status: int | None = None) -> str:
        """Describe what happens when the hook fails with this exit status."""
        table = WHEN_DENIED if status == 2 and not self.hook.background else WHEN_ALLOWED
        return self.failure or table.get(self.hook.event, "the hook does nothing")

    def output_beside(self, reply: Reply) -> Mention | None:
        """Return a command whose output would make this reply unreadable."""
        is_last = self.exit_after(reply.place) is not None
        always = (one for one in self.facts.plain_output if not is_last or one.place < reply.place)
        return reply.beside or next(always, None)

    def exit_after(self, place: Place) -> Exit | None:
        """Return the exit on this line or the next."""
        near = (place, Place(place.path, place.line + 1))
        exits = [one for one in self.facts.exits if one.place in near]
        return max(exits, key=lambda one: one.status == 2, default=None)

    @property
    def denies(self) -> bool:
        """Whether its code holds a denial that OpenHands understands."""
        exits = any(one.status == 2 for one in self.facts.exits)
        return exits or any(is_denial(one) and not one.defect for one in self.facts.replies)

    @property
    def may_deny(self) -> bool:
        computed = any(one.status is None for one in self.facts.exits) or any(
            UNKNOWN in (one.fields.get("decision"), one.fields.get("continue"))
            for one in self.facts.replies
        )
        return self.denies or computed or self.facts.incomplete


def is_denial(reply: Reply) -> bool:
    stops = reply.fields.get("continue") in ("false", "null", "0", "")
    return stops or reply.fields.get("decision") == "deny"


def foreign_refusal(reply: Reply) -> str | None:
    """Return the field by which a reply denies in another agent's protocol, if it does."""
    is_bare = reply.fields.keys() <= {*_LOOSE_KEYS, "reason", "message"}
    for key, value in reply.fields.items():
        name = key.rpartition(".")[2]
        if name == "permissionDecision" and value == UNKNOWN:
            return key
        is_loose_verdict = is_bare and name in _LOOSE_KEYS and value in ("block", "deny")
        is_verdict = name in _VERDICT_KEYS or is_loose_verdict
        if (is_verdict and value in _REFUSALS) or _REFUSING_FLAGS.get(key) == value:
            return None if is_denial(reply) else f"{key}: {value}"
    return None
