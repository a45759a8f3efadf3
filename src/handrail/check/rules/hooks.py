"""Applies every hook rule to each hook. Also holds the rules for timeouts and sub-agents."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from pathlib import Path

from handrail import places
from handrail.check.findings import Finding, note, warning
from handrail.check.lines import line_with
from handrail.check.rules.hook_analysis import HookAnalysis
from handrail.check.rules.hook_inputs import check_inputs
from handrail.check.rules.hook_matchers import check_matcher
from handrail.check.rules.hook_messages import check_messages
from handrail.check.rules.hook_replies import check_replies
from handrail.check.rules.hook_startup import check_startup
from handrail.check.scripts.analyse import HookLocation, analyse_hook
from handrail.check.scripts.facts import Language
from handrail.config.hooks.matchers import matches
from handrail.config.reader import real_path
from handrail.config.runtimes import Runtime
from handrail.config.values import Hook, Verdict
from handrail.toolcalls.names import TASK, TERMINAL

_NESTED_REPEAT = re.compile(r"[*+}]\)+[*+{]")  # trying such a matcher can take for ever


def check_hooks(
    hooks: Sequence[Hook], loaded: Set[Hook], project: Path | None, runtime: Runtime, has_mcp: bool
) -> tuple[list[Finding], dict[Path, Verdict]]:
    """Return the findings, even for hooks that are not `loaded`, and a verdict on each script."""
    hooks_by_script: dict[Path, list[Hook]] = defaultdict(list)
    analyses = [_analyse(hook, project, runtime, hooks_by_script) for hook in hooks]
    for analysis in analyses:
        for script in _scripts(analysis):
            hooks_by_script[script].append(analysis.hook)
    findings: list[Finding] = []
    working: set[Path] = set()
    for hook, analysis in zip(hooks, analyses, strict=True):
        found = list(_check_timeout(hook))
        if hook.dialect == "openhands" and hook == analysis.hook:
            at = line_with(hook.origin, "matcher", hook.matcher, backwards=True)
            found += check_matcher(hook.event, hook.matcher, at, has_mcp)
        found += [*check_startup(analysis), *check_inputs(analysis), *check_replies(analysis)]
        found += check_messages(analysis)
        if hook in loaded and all(one.verdict != "inert" for one in found):
            working |= {hook.origin.path, *_scripts(analysis)}
        # One broken hook does not make its file inert.
        findings += [
            replace(one, verdict="degraded") if one.verdict == "inert" else one for one in found
        ]
    if not runtime.subagents_inherit_hooks:
        findings += _check_delegation(analyses)
    hook_files = [hook.origin.path for hook in loaded if hook.origin.path.suffix == ".json"]
    files = [*hooks_by_script, *hook_files]
    return findings, {path: "loads" if path in working else "inert" for path in files}


def _analyse(
    hook: Hook, project: Path | None, runtime: Runtime, hooks_by_script: dict[Path, list[Hook]]
) -> HookAnalysis:
    place = line_with(hook.origin, "command", json.dumps(hook.command, ensure_ascii=False)[1:-1])
    location = HookLocation(
        project and real_path(project / hook.origin.cwd), hook.origin.plugin_root
    )
    if hook.origin.scope == "user" or str(hook.origin.path.parent) == places.openhands_dir():
        location = HookLocation(None, None, Path.home())  # it runs in every project
    if _NESTED_REPEAT.search(hook.matcher):
        hook = replace(hook, matcher="*")
    shell: Language = "sh" if hook.dialect == "openhands" else "bash"
    facts = analyse_hook(hook.command, place, location, shell)
    return HookAnalysis(hook, place, facts, location, runtime, hooks_by_script)


def _scripts(analysis: HookAnalysis) -> set[Path]:
    files = {call.target for call in analysis.facts.calls if isinstance(call.target, Path)}
    return {path for path in files if analysis.location.owns(path) and os.path.isfile(path)}


def _check_timeout(hook: Hook) -> Iterator[Finding]:
    # 1800 and 7200 are how people write long waits in seconds; 5000 is not.
    seconds = hook.timeout
    is_round_time = seconds % 3600 == 0 and seconds <= 86_400
    if seconds >= 1000 and seconds != 1500 and seconds % 500 == 0 and not is_round_time:
        wait = f"{seconds // 60:,} minutes"
        message = f"`timeout` is in seconds, so a hook that hangs holds the agent for {wait}."
        fix = f"Did you mean {(seconds + 999) // 1000}?"
        at = line_with(hook.origin, "timeout", str(seconds))
        yield warning("timeout-in-milliseconds", at, message, fix)


def _check_delegation(analyses: list[HookAnalysis]) -> Iterator[Finding]:
    guards = [one for one in analyses if one.hook.event == "PreToolUse" and one.denies]
    matchers = [one.hook.matcher for one in guards]
    guards_task = any(matches(one, TASK) and not matches(one, TERMINAL) for one in matchers)
    # OpenHands loads plugins for a sub-agent too, and Handrail's stands in for its other hook.
    inherited = [one for one in guards if one.hook.origin.plugin and one.runtime.discovers_plugins]
    if any("handrail-hook" in one.hook.command for one in inherited):
        inherited += [one for one in guards if "handrail-hook" in one.hook.command]
    shared = [x for x in guards if x.hook.origin.path.suffix == ".json" and x not in inherited]
    if shared and not guards_task:
        yield note(
            "subagents-escape-guard",
            shared[0].place,
            "Sub-agents do not inherit hooks, so what this guard denies can still be delegated.",
            "Move it to a plugin, repeat it in each agent's `hooks`, or deny the `task` tool.",
        )
