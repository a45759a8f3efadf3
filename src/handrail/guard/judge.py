"""Judges a PreToolUse payload by the policies that apply, and returns a verdict."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from handrail.guard import PROJECT_POLICY, standard, user_policy
from handrail.guard.calls import Step, steps
from handrail.guard.in_force import policies_in_force
from handrail.guard.paths import ProtectedPaths
from handrail.guard.policy import Entry, InvalidFile, Policy
from handrail.guard.shell.state import for_display
from handrail.shell.limits import TooComplex
from handrail.toolcalls import names

Action = Literal["deny", "ask", "log"]
AddDefault = Callable[[Sequence[Policy]], Sequence[Policy]]
_BY_STRICTNESS = ("log", "ask", "deny")
_ADVICE: dict[Action, str] = {
    "deny": "Do the task without it, or tell the user why you need it.",
    "ask": "Ask the user to approve it, or to do it themselves.",
    "log": "",
}


class Verdict(NamedTuple):
    action: Action
    rule: str
    reason: str  # For the model: the rule, what it saw and a safe way forward. Not redacted.
    observed: bool = False  # The policy only observes: log the verdict and let the call run.

    @property
    def blocks(self) -> bool:
        return self.action != "log" and not self.observed


def judge(
    payload: Mapping[str, Any],
    cwd: str | None = None,
    environment: Mapping[str, str] = os.environ,
    *,
    default: AddDefault | None = None,
    remember: bool = False,
) -> Verdict | None:
    """Return the strictest verdict of the policies that apply, or None if no rule matches.

    `cwd` is where the agent's shell is, if that is known and is not the workspace. `default` adds
    the default of Handrail's agent. `remember` keeps the policies in force should their files go.
    """
    if str(payload.get("tool_name")) in names.ALWAYS_AVAILABLE:
        return None  # Even under a broken policy, the agent must be able to stop and say why.
    try:
        policies = policies_in_force(_workspace(payload), remember=remember)
    except InvalidFile as broken:
        reason = f"no tool can run until the user fixes the policy. Stop and tell them:\n{broken}"
        return Verdict("deny", "broken-policy", _format_reason("broken-policy", reason))
    return judge_with(default(policies) if default else policies, payload, cwd, environment)


def judge_with(
    policies: Sequence[Policy],
    payload: Mapping[str, Any],
    cwd: str | None = None,
    environment: Mapping[str, str] = os.environ,
) -> Verdict | None:
    """Return the strictest verdict. Each policy judges alone, so none can loosen another."""
    policies = [policy for policy in policies if policy.has_rules]
    if not policies:
        return None
    workspace = os.path.realpath(_workspace(payload))
    watched = [rule["path"] for policy in policies for rule in policy.rules if "path" in rule]
    try:
        call = list(steps(payload, workspace, cwd or workspace, environment, watched))
        verdicts = [found for policy in policies for found in _verdicts(policy, call, workspace)]
    except TooComplex as limit:
        reason = f"the command cannot be judged: {limit}. Split it into simpler commands."
        verdicts = [_verdict(policy, "deny", "too-complex", reason) for policy in policies]
    return max(verdicts, key=lambda v: (v.blocks, _BY_STRICTNESS.index(v.action)), default=None)


def _verdicts(policy: Policy, call: Sequence[Step], workspace: str) -> Iterator[Verdict]:
    root, protected = _root(policy.path, workspace), ProtectedPaths(workspace)
    preset = standard.RULES if policy.preset == "standard" else {}
    for rule, check in preset.items():
        for step in call:
            violation = check(step, protected)
            if violation and not _has_exception(policy, rule, step, workspace):
                yield _verdict(policy, "deny", rule, f"{_quote(step)} {violation}")
                break
    for entry in policy.rules:
        from handrail.guard.patterns import rule_matches  # Most policies never pay for it.

        if matched := next((step for step in call if rule_matches(entry, step, root)), None):
            yield _custom_verdict(policy, entry, matched)


def _has_exception(policy: Policy, rule: str, step: Step, workspace: str) -> bool:
    if not policy.allow:
        return False
    from handrail.guard.patterns import exception_matches

    return any(
        exception_matches(entry, rule, step, _root(entry.get("policy", policy.path), workspace))
        for entry in policy.allow
    )


def _root(path: str, workspace: str) -> str:
    """Return the folder that the relative paths in a policy start from."""
    if path in ("", user_policy()):
        return workspace
    return os.path.realpath(path.removesuffix(PROJECT_POLICY))


def _custom_verdict(policy: Policy, rule: Entry, step: Step) -> Verdict:
    action = next(name for name in _ADVICE if name == rule.get("action", "deny"))
    pattern = rule.get("command") or rule.get("path") or rule["mcp"]
    sentences = [f"{_quote(step)} matches `{pattern}`", rule.get("reason"), _ADVICE[action]]
    reason = " ".join(text if text[-1] in ".!?" else f"{text}." for text in sentences if text)
    return _verdict(policy, action, rule["id"], reason)


def _verdict(policy: Policy, action: Action, rule: str, reason: str) -> Verdict:
    observed = policy.mode == "observe" and action != "log"
    if policy.note:
        reason += f" {policy.path}: {policy.note}" if policy.path else f" {policy.note}"
    return Verdict(action, rule, _format_reason(rule, reason), observed=observed)


def _format_reason(rule: str, reason: str) -> str:
    return for_display(f"Handrail guard, rule {rule}: {reason}")


def _quote(step: Step) -> str:
    # Cut between words: half a secret would get past the log's redactor.
    words = [word if len(word) <= 300 else "…" for word in step.source.split()]
    return f"`{' '.join(words if len(words) <= 24 else [*words[:24], '…'])}`"


def _workspace(payload: Mapping[str, Any]) -> str:
    return str(payload.get("working_dir") or os.getcwd()).replace("\0", "")
