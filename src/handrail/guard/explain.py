"""What `handrail guard try` reports: a verdict, and what the guard saw on the way to it."""

import os
import shlex
from dataclasses import dataclass

from handrail.errors import HandrailError
from handrail.guard.calls import steps
from handrail.guard.default import with_default
from handrail.guard.in_force import policies_in_force, warnings
from handrail.guard.judge import Verdict, judge_with
from handrail.guard.policy import InvalidFile, Policy
from handrail.guard.shell.state import for_display
from handrail.text import one_line
from handrail.toolcalls import names


@dataclass(frozen=True, slots=True)
class Explanation:
    verdict: Verdict | None  # In Handrail's agent, which has a default.
    openhands: Verdict | None  # By the policies alone.
    is_hooked: bool  # Whether OpenHands asks the guard here.
    waived: str | None  # The preset's rule that would deny a command which the policies allow.
    policies: list[str]
    commands: list[str]
    files: list[tuple[str, str]]  # The kind of access, and the path.
    notes: list[str]

    def as_json(self) -> dict[str, object]:
        return {
            **_verdict_json(self.verdict),
            "openhands": {**_verdict_json(self.openhands), "hook_installed": self.is_hooked},
            "policies": self.policies,
            "commands": self.commands,
            "files": [{"access": kind, "path": path} for kind, path in self.files],
            "notes": self.notes,
        }

    def as_text(self) -> str:
        lines = [_verdict_text(self.verdict)]
        if self.waived:
            lines = [f"allow: rule {self.waived} matches, but is off or has an exception"]
        rows = [("runs", command) for command in self.commands]
        rows += [(f"{kind}s", path) for kind, path in self.files]
        rows += [("policy", path) for path in self.policies]
        rows += [("note", note) for note in self.notes]
        lines += [f"  {label:<8}{value}" for label, value in rows]
        if difference := self._under_openhands():
            lines.append(f"That is in Handrail's agent. {difference}")
        return "\n".join(map(one_line, lines))

    def _under_openhands(self) -> str:
        install = "`handrail hooks install`"
        if not self.policies:
            steps = "`handrail guard enable`" + ("" if self.is_hooked else f" and {install}")
            return f"The guard is off under OpenHands until you run {steps}."
        if not self.is_hooked:
            return f"OpenHands does not ask the guard until you run {install}."
        if self.openhands != self.verdict:
            return f"OpenHands has no default preset, and gets {_verdict_text(self.openhands)}"
        asks = self.verdict and self.verdict.blocks and self.verdict.action == "ask"
        return "OpenHands cannot ask, so it denies the call." if asks else ""


def explain(
    command: str, workspace: str, *, trusted: bool = False, is_hooked: bool = True
) -> Explanation:
    """Judge a shell command without running it. Raises if a policy is broken."""
    try:
        policies = policies_in_force(workspace)
    except InvalidFile as broken:
        raise HandrailError(f"Every call is denied until the policy is fixed:\n{broken}") from None
    arguments = {"command": command}
    payload = {"tool_name": names.TERMINAL, "tool_input": arguments, "working_dir": workspace}
    verdict = judge_with(with_default(policies, trusted=trusted), payload)
    waived = None if verdict else judge_with([Policy("", "standard")], payload)
    judged = not (verdict and verdict.rule == "too-complex")
    call = list(steps(payload, workspace, workspace, os.environ)) if judged else []
    argvs = [step.command.argv for step in call if step.command]
    commands = [shlex.join(map(for_display, argv)) for argv in argvs if argv]
    touched = [(s.access.kind, for_display(s.access.path)) for s in call if s.access]
    return Explanation(
        verdict=verdict,
        openhands=judge_with(policies, payload),
        is_hooked=is_hooked,
        waived=waived.rule if waived else None,
        policies=[policy.path for policy in policies],
        commands=list(dict.fromkeys(commands)),
        files=list(dict.fromkeys(touched)),
        notes=[warning.message for warning in warnings(workspace)],
    )


def _verdict_json(verdict: Verdict | None) -> dict[str, object]:
    return {
        "decision": verdict.action if verdict else "allow",
        "rule": verdict.rule if verdict else None,
        "reason": verdict.reason if verdict else None,
        "observed": bool(verdict and verdict.observed),
    }


def _verdict_text(verdict: Verdict | None) -> str:
    if verdict is None:
        return "allow: no rule matches"
    observed = " (observed only: the call would run)" if verdict.observed else ""
    return f"{verdict.action}{observed}: {verdict.reason}"
