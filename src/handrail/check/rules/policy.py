"""Rules for the guard's policy: whether it is valid, and whether a hook applies it."""

from collections.abc import Iterator
from pathlib import Path

from handrail.check.findings import Finding, Place, error, note
from handrail.config.runtimes import Runtime
from handrail.config.values import Hook, Project
from handrail.guard.policy import problems


def is_handrail_hook(hook: Hook) -> bool:
    return "handrail-hook" in hook.command


def check_policy(project: Project, runtime: Runtime) -> Iterator[Finding]:
    for problem in problems(str(project.root)):
        message = f"Tool calls are denied while the policy is broken: {problem.message}"
        fix = "Correct it; `handrail guard try 'ls'` shows when it reads again."
        at = Place(Path(problem.path), problem.line)
        yield error("policy-invalid", at, message, fix, "dropped")
    own = project.root / ".handrail/policy.yaml"
    is_applied = any(is_handrail_hook(one) and one.event == "PreToolUse" for one in project.hooks)
    if runtime.sdk and own.exists() and not is_applied:
        message = "No hook here calls Handrail, so OpenHands runs without this policy."
        yield note("policy-not-applied", Place(own), message, "Run `handrail hooks install`.")
