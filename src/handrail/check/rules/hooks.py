"""Every rule about hooks, applied to each hook."""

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
from handrail.check.rules.answers import check_answers
from handrail.check.rules.inputs import check_inputs
from handrail.check.rules.launching import check_launching
from handrail.check.rules.matchers import check_matcher
from handrail.check.rules.subject import Subject
from handrail.check.scripts.follow import Setting, follow
from handrail.config.hooks.matchers import matches
from handrail.config.runtimes import Runtime
from handrail.config.values import Hook, Verdict

_NESTED_REPEAT = re.compile(r"[*+}]\)+[*+{]")  # trying such a matcher can take for ever


def check_hooks(
    hooks: Sequence[Hook],
    loaded: Set[Hook],
    project: Path | None,
    runtime: Runtime,
    has_mcp: bool,
) -> tuple[list[Finding], dict[Path, Verdict]]:
    """The findings, and the fate of each script. Hooks that are not `loaded` are judged too."""
    users: dict[Path, list[Hook]] = defaultdict(list)
    subjects = [_subject(hook, project, runtime, users) for hook in hooks]
    for subject in subjects:
        for script in _scripts(subject):
            users[script].append(subject.hook)
    findings: list[Finding] = []
    alive: set[Path] = set()
    for hook, subject in zip(hooks, subjects, strict=True):
        found = list(_check_timeout(hook))
        if hook.dialect == "openhands" and hook == subject.hook:
            at = line_with(hook.origin, "matcher", hook.matcher, backwards=True)
            found += check_matcher(hook.event, hook.matcher, at, has_mcp)
        found += [*check_launching(subject), *check_inputs(subject), *check_answers(subject)]
        if hook in loaded and all(one.verdict != "inert" for one in found):
            alive |= {hook.origin.path, *_scripts(subject)}
        # One dead hook does not make its file inert.
        findings += [
            replace(one, verdict="degraded") if one.verdict == "inert" else one for one in found
        ]
    if not runtime.subagents_inherit_hooks:
        findings += _check_delegation(subjects)
    files = [*users, *(hook.origin.path for hook in loaded if hook.origin.path.suffix == ".json")]
    return findings, {path: "loads" if path in alive else "inert" for path in files}


def _subject(
    hook: Hook, project: Path | None, runtime: Runtime, users: dict[Path, list[Hook]]
) -> Subject:
    place = line_with(hook.origin, "command", json.dumps(hook.command, ensure_ascii=False)[1:-1])
    setting = Setting(project, hook.origin.plugin_root)
    if hook.origin.scope == "user" or str(hook.origin.path.parent) == places.openhands_dir():
        setting = Setting(None, None, Path.home())  # it runs in every project
    if _NESTED_REPEAT.search(hook.matcher):
        hook = replace(hook, matcher="*")
    facts = follow(hook.command, place, setting, "sh" if hook.dialect == "openhands" else "bash")
    return Subject(hook, place, facts, setting, runtime, users)


def _scripts(subject: Subject) -> set[Path]:
    files = {call.target for call in subject.facts.calls if isinstance(call.target, Path)}
    return {path for path in files if subject.setting.owns(path) and os.path.isfile(path)}


def _check_timeout(hook: Hook) -> Iterator[Finding]:
    # 1800 and 7200 are how people write long waits in seconds; 5000 is not.
    seconds = hook.timeout
    is_round_time = seconds % 3600 == 0 and seconds <= 86_400
    if seconds >= 1000 and seconds != 1500 and seconds % 500 == 0 and not is_round_time:
        yield warning(
            "timeout-in-milliseconds",
            line_with(hook.origin, "timeout", str(seconds)),
            f"`timeout` is in seconds, so a hook that hangs holds the agent for "
            f"{seconds // 60:,} minutes.",
            f"Did you mean {-(-seconds // 1000)}?",
        )


def _check_delegation(subjects: list[Subject]) -> Iterator[Finding]:
    guards = [one for one in subjects if one.hook.event == "PreToolUse" and one.denies]
    watches_task = any(
        matches(one.hook.matcher, "task") and not matches(one.hook.matcher, "terminal")
        for one in guards
    )
    shared = [one for one in guards if one.hook.origin.path.suffix == ".json"]
    if shared and not watches_task:
        yield note(
            "subagents-escape-guard",
            shared[0].place,
            "Sub-agents do not inherit hooks, so what this guard denies can still be delegated.",
            "Repeat it under `hooks` in each agent's frontmatter, or deny the `task` tool.",
        )
