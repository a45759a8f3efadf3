"""From a PreToolUse payload to a verdict."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from handrail.guard import PROJECT_POLICY, policy_files, standard, user_policy
from handrail.guard.calls import Step, steps
from handrail.guard.policy import BrokenFile, Entry, Policy, load
from handrail.guard.shell.values import shown
from handrail.guard.standard.protected_paths import ProtectedPaths
from handrail.guard.verdict import Action, Verdict
from handrail.shell.limits import TooComplex

_OWN_ADVICE: dict[Action, str] = {
    "deny": "Do the task without it, or tell the user why you need it.",
    "ask": "Ask the user to approve it, or to do it themselves.",
    "log": "",
}


def judge(
    payload: Mapping[str, Any], cwd: str | None = None, environment: Mapping[str, str] = os.environ
) -> Verdict | None:
    """The strictest verdict of the policies that apply, or None if no rule matches.

    `cwd` is where the agent's shell stands, if that is known and is not the workspace.
    """
    if payload.get("tool_name") in ("finish", "think"):
        return None  # Even under a broken policy, the agent must be able to stop and say why.
    try:
        policies = [load(path) for path in policy_files(_workspace(payload))]
    except BrokenFile as broken:
        reason = f"no tool can run until the user mends the policy. Stop and tell them:\n{broken}"
        return Verdict("deny", "broken-policy", _headed("broken-policy", reason))
    return judge_by(policies, payload, cwd, environment)


def judge_by(
    policies: Sequence[Policy],
    payload: Mapping[str, Any],
    cwd: str | None = None,
    environment: Mapping[str, str] = os.environ,
) -> Verdict | None:
    """Each policy judges alone, which is why a project's cannot loosen the user's."""
    if not policies:
        return None
    workspace = os.path.realpath(_workspace(payload))
    try:
        call = list(steps(payload, workspace, cwd or workspace, environment))
        verdicts = [found for policy in policies for found in _verdicts(policy, call, workspace)]
    except TooComplex as limit:
        reason = f"the command cannot be judged: {limit}. Split it into simpler commands."
        verdicts = [_verdict(policy, "deny", "too-complex", reason) for policy in policies]
    return max(verdicts, key=_strictness, default=None)


def _verdicts(policy: Policy, call: Sequence[Step], workspace: str) -> Iterator[Verdict]:
    root, protected = workspace, ProtectedPaths(workspace)
    if policy.path != user_policy():
        root = os.path.realpath(policy.path.removesuffix(PROJECT_POLICY))
    for rule, check in standard.RULES.items() if policy.preset == "standard" else ():
        for step in call:
            harm = check(step, protected)
            if harm and not _excepted(policy, rule, step, root):
                yield _verdict(policy, "deny", rule, f"{_quoted(step)} {harm}")
                break
    for entry in policy.rules:
        from handrail.guard.patterns import rule_matches  # Most policies never pay for it.

        if matched := next((step for step in call if rule_matches(entry, step, root)), None):
            yield _own_verdict(policy, entry, matched)


def _excepted(policy: Policy, rule: str, step: Step, root: str) -> bool:
    if not policy.allow:
        return False
    from handrail.guard.patterns import exception_matches

    return any(exception_matches(entry, rule, step, root) for entry in policy.allow)


def _own_verdict(policy: Policy, rule: Entry, step: Step) -> Verdict:
    action = next(name for name in _OWN_ADVICE if name == rule.get("action", "deny"))
    pattern = rule.get("command") or rule.get("path") or rule["mcp"]
    sentences = [f"{_quoted(step)} matches `{pattern}`", rule.get("reason"), _OWN_ADVICE[action]]
    reason = " ".join(text if text[-1] in ".!?" else f"{text}." for text in sentences if text)
    return _verdict(policy, action, rule["id"], reason)


def _verdict(policy: Policy, action: Action, rule: str, reason: str) -> Verdict:
    observed = policy.mode == "observe" and action != "log"
    return Verdict(action, rule, _headed(rule, reason), observed, policy.path)


def _strictness(verdict: Verdict) -> tuple[bool, int]:
    return verdict.blocks, ("log", "ask", "deny").index(verdict.action)


def _headed(rule: str, reason: str) -> str:
    return shown(f"Handrail guard, rule {rule}: {reason}")


def _quoted(step: Step) -> str:
    # Cut between words: half a secret would get past the log's redactor.
    words = [word if len(word) <= 300 else "…" for word in step.source.split()]
    return f"`{' '.join(words if len(words) <= 24 else [*words[:24], '…'])}`"


def _workspace(payload: Mapping[str, Any]) -> str:
    return str(payload.get("working_dir") or os.getcwd()).replace("\0", "")
