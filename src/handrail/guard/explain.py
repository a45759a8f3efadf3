"""What `handrail guard try` reports: a verdict, and what the guard saw on the way to it."""

import os
import shlex
from dataclasses import dataclass

from handrail.errors import HandrailError
from handrail.guard import policy_files
from handrail.guard.calls import steps
from handrail.guard.judge import Verdict, judge_with
from handrail.guard.policy import InvalidFile, Policy, load
from handrail.guard.shell.state import for_display
from handrail.text import one_line
from handrail.toolcalls import names


@dataclass(frozen=True, slots=True)
class Explanation:
    verdict: Verdict | None
    waived: str | None  # The preset's rule that would deny a command which the policies allow.
    policies: list[str]  # Empty while the guard is off: the preset then judges alone.
    commands: list[str]
    files: list[tuple[str, str]]  # The kind of access, and the path.

    def as_json(self) -> dict[str, object]:
        verdict = self.verdict
        return {
            "decision": verdict.action if verdict else "allow",
            "rule": verdict.rule if verdict else None,
            "reason": verdict.reason if verdict else None,
            "observed": bool(verdict and verdict.observed),
            "policies": self.policies,
            "commands": self.commands,
            "files": [{"access": kind, "path": path} for kind, path in self.files],
        }

    def as_text(self) -> str:
        lines = ["allow: no rule matches"]
        if self.waived:
            lines = [f"allow: rule {self.waived} matches, but is off or has an exception"]
        if verdict := self.verdict:
            observed = " (observed only: the call would run)" if verdict.observed else ""
            lines = [f"{verdict.action}{observed}: {verdict.reason}"]
        rows = [("runs", command) for command in self.commands]
        rows += [(f"{kind}s", path) for kind, path in self.files]
        rows += [("policy", path) for path in self.policies]
        lines += [f"  {label:<8}{value}" for label, value in rows]
        if not self.policies:
            lines.append("The guard is off: this is the verdict after `handrail guard enable`.")
        return "\n".join(map(one_line, lines))


def explain(command: str, workspace: str) -> Explanation:
    """Judge a shell command without running it. Raises if a policy is broken."""
    files = policy_files(workspace)
    preset = [Policy(workspace, "standard")]
    try:
        policies = [load(path) for path in files] or preset
    except InvalidFile as broken:
        raise HandrailError(f"Every call is denied until the policy is fixed:\n{broken}") from None
    arguments = {"command": command}
    payload = {"tool_name": names.TERMINAL, "tool_input": arguments, "working_dir": workspace}
    verdict = judge_with(policies, payload)
    waived = None if verdict else judge_with(preset, payload)
    judged = not (verdict and verdict.rule == "too-complex")
    call = list(steps(payload, workspace, workspace, os.environ)) if judged else []
    argvs = [step.command.argv for step in call if step.command]
    commands = [shlex.join(map(for_display, argv)) for argv in argvs if argv]
    touched = [(s.access.kind, for_display(s.access.path)) for s in call if s.access]
    return Explanation(
        verdict=verdict,
        waived=waived.rule if waived else None,
        policies=files,
        commands=list(dict.fromkeys(commands)),
        files=list(dict.fromkeys(touched)),
    )
