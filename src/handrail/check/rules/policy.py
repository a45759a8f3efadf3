"""Rules for the guard's policy: whether it is valid, and whether a hook applies it."""

from collections.abc import Iterator
from pathlib import Path

from handrail.check.findings import Finding, Place, error, note, warning
from handrail.config.runtimes import Runtime
from handrail.config.values import Hook, Project
from handrail.guard import is_on
from handrail.guard.in_force import warnings
from handrail.guard.policy import problems
from handrail.record.hook_protocol import fails_open


def is_handrail_hook(hook: Hook) -> bool:
    return "handrail-hook" in hook.command


def check_policy(project: Project, runtime: Runtime) -> Iterator[Finding]:
    for problem in problems(str(project.root)):
        message = f"Tool calls are denied while the policy is broken: {problem.message}"
        fix = "Correct it; `handrail guard try 'ls'` shows when it reads again."
        at = Place(Path(problem.path), problem.line)
        yield error("policy-invalid", at, message, fix, "dropped")
    for path, line, message in warnings(str(project.root)):
        fix = "Correct the file; `handrail guard try 'ls'` shows what is in force."
        yield warning("policy-not-as-written", Place(Path(path), line), message, fix)
    for hook in project.hooks if runtime.sdk and is_on(str(project.root)) else ():
        if hook.event == "PreToolUse" and fails_open(hook.command):
            message = "Where handrail-hook cannot run, this hook allows every call."
            fix = "Run `handrail hooks install` again."
            yield warning("policy-hook-outdated", hook.origin, message, fix)
    own = project.root / ".handrail/policy.yaml"
    is_applied = any(is_handrail_hook(one) and one.event == "PreToolUse" for one in project.hooks)
    if runtime.sdk and own.exists() and not is_applied:
        message = "No hook here calls Handrail, so OpenHands runs without this policy."
        yield note("policy-not-applied", Place(own), message, "Run `handrail hooks install`.")
