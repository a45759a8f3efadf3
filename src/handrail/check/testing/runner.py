"""Running test cases, with the project shielded. Hooks run for real; tool calls never do."""

import asyncio
import json
import os
import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from handrail.check.rules.policy import is_handrail_hook
from handrail.check.testing.cases import Case, read_cases
from handrail.check.testing.payloads import payload_for
from handrail.check.testing.scratch import scratch_copy
from handrail.check.testing.shield import Shield, shield
from handrail.config.hooks.matchers import matches
from handrail.config.loader import load_project
from handrail.config.runtimes import Runtime
from handrail.config.scalars import did_you_mean
from handrail.config.skills.activation import by_message, by_path
from handrail.config.values import Hook, Project
from handrail.credentials.environment import child_environment
from handrail.errors import HandrailError
from handrail.git import without_git_variables
from handrail.guard.default import with_default
from handrail.guard.judge import AddDefault, judge
from handrail.hooks.payloads import Payload
from handrail.hooks.replies import HookReply
from handrail.hooks.runner import HookOutcome, HookRunner
from handrail.hooks.trust import policy_is_trusted, require_trust, unread_hooks
from handrail.standalone import claude_hook


@dataclass(frozen=True, slots=True)
class Result:
    case: Case
    runtime: str
    failures: tuple[str, ...] = ()
    replies: tuple[HookReply, ...] = ()
    notes: tuple[str, ...] = ()  # what else explains a failure
    seconds: float = 0


def run_cases(
    root: Path,
    runtimes: Sequence[Runtime],
    *,
    places: Sequence[Path] = (),
    only: str = "",
    trusted: bool = False,
    ask: Callable[[str], bool] | None = None,
) -> Iterator[Result]:
    cases = read_cases(root, places, trust=trusted)
    cases = [one for one in cases if only.lower() in f"{one.file} {one.name}".lower()]
    if not cases:
        raise HandrailError(f"no case has {only!r} in its name or its file's")
    # Without the user's own files, a suite means the same on every machine.
    load = partial(load_project, root, user=False)
    if not trusted and any(case.runs_hooks for case in cases):
        for runtime in runtimes:
            project = load(runtime)
            require_trust(load(runtime, trust=True) if unread_hooks(project) else project, ask)
    projects = [load(runtime, trust=trusted) for runtime in runtimes]
    default = partial(with_default, trusted=trusted or policy_is_trusted(root))
    with ExitStack() as stack:
        get_shield = cache(lambda: stack.enter_context(shield(projects[0].root)))
        for runtime, project in zip(runtimes, projects, strict=True):
            for case in cases:
                started = time.monotonic()
                result = _run(case, project, runtime, default, get_shield)
                yield replace(result, seconds=time.monotonic() - started)


def _run(
    case: Case,
    project: Project,
    runtime: Runtime,
    default: AddDefault,
    get_shield: Callable[[], Shield],
) -> Result:
    if project.hooks_error and case.runs_hooks:
        cause = project.hooks_error
        failure = f"{cause.path.name}:{cause.line}: {cause.message}"
        return Result(case, runtime.name, (failure,))
    failures = list(_activation_failures(case, project))
    if not case.runs_hooks:
        return Result(case, runtime.name, tuple(failures))
    # The hooks stay those that were trusted, whatever the case writes into its copy.
    root = project.root
    copy = nullcontext(root) if case.tree is None else scratch_copy(root, case.tree, get_shield())
    with copy as folder:
        payload = payload_for(case, folder, runtime)
        outcome, notes = _decide(project, runtime, payload, default, get_shield)
    failures += _hook_failures(case, outcome)
    return Result(case, runtime.name, tuple(failures), outcome.replies, tuple(notes))


def _decide(
    project: Project,
    runtime: Runtime,
    payload: Payload,
    default: AddDefault,
    get_shield: Callable[[], Shield],
) -> tuple[HookOutcome, list[str]]:
    """Return what the guard and the hooks make of an event, and notes on why."""
    hooks = [hook for hook in project.hooks if hook.event == payload["event_type"]]
    is_call, is_ours = payload["event_type"] == "PreToolUse", runtime.sdk is None
    notes = []
    if is_call:
        tool = payload["tool_name"]
        calls_guard = any(is_handrail_hook(one) and matches(one.matcher, tool) for one in hooks)
        verdict = judge(payload, default=default if is_ours else None)
        if verdict and verdict.blocks and (calls_guard or is_ours):
            notes.append(f"The guard said: {verdict.reason}")
            return HookOutcome(denied=True, reason=verdict.reason), notes
        if verdict and verdict.blocks:
            notes.append(
                f"The guard's rule {verdict.rule} would deny this, but no hook of the project "
                "calls it. Run `handrail hooks install --level project`."
            )
    # The guard was asked above, and a call that never happened does not belong in the log.
    outcome = HookOutcome()
    if others := [hook for hook in hooks if not is_handrail_hook(hook)]:
        outcome = asyncio.run(_run_hooks(others, project, runtime, payload, get_shield()))
    if not outcome.replies:
        matchers = ", ".join(dict.fromkeys(f"`{hook.matcher}`" for hook in hooks))
        tool = payload["tool_name"] or "an event without a tool"
        cause = f"{matchers} does not match {tool}" if hooks else "there is none for this event"
        notes.append(f"No hook ran: {cause}.")
    if is_call and is_ours and not outcome.denied and (reason := outcome.missing_verdicts):
        notes.append(f"{reason} Handrail asks the user, and with nobody to ask denies the call.")
        outcome = replace(outcome, denied=True, reason=reason)
    return outcome, notes


async def _run_hooks(
    hooks: list[Hook], project: Project, runtime: Runtime, payload: Payload, cover: Shield
) -> HookOutcome:
    launcher = cover.reset()
    shielded = [_shielded(hook, launcher, cover) for hook in hooks]
    payload = json.loads(cover.translate(json.dumps(payload, ensure_ascii=False)))
    servers = [server.name for server in project.mcp_servers]
    inherited = without_git_variables(child_environment(os.environ))
    environment = {name: cover.translate(value) for name, value in inherited.items()}
    runner = HookRunner(Path(payload["working_dir"]), runtime, environment, servers)
    try:
        outcome = await runner.fire(shielded, payload)
    finally:
        await runner.close()
    replies = (replace(one, hook=hooks[shielded.index(one.hook)]) for one in outcome.replies)
    return replace(outcome, replies=tuple(replies))


def _shielded(hook: Hook, launcher: Sequence[str], cover: Shield) -> Hook:
    """Return a hook that does the same, behind the shield."""
    command, origin = cover.translate(hook.command), hook.origin
    shell = claude_hook.argv(command) if hook.dialect == "claude" else ["/bin/sh", "-c", command]
    if origin.plugin_root:
        origin = replace(origin, plugin_root=Path(cover.translate(str(origin.plugin_root))))
    return replace(hook, command=f"exec {shlex.join([*launcher, *shell])}", origin=origin)


def _hook_failures(case: Case, outcome: HookOutcome) -> Iterator[str]:
    answer = "deny" if outcome.denied else "allow"
    unasked = any(reply.problem and not reply.completed for reply in outcome.replies)
    if unasked and outcome.denied and not any(reply.denied for reply in outcome.replies):
        yield "A hook needs a model, so this case cannot be decided."
    elif case.expect and case.expect != answer:
        yield f"Expected {case.expect}, got {answer}."
    elif case.reason and case.reason not in outcome.reason:
        yield f"Expected a reason that holds {case.reason!r}, got {outcome.reason!r}."
    elif case.expect == "allow":
        # A hook that crashes lets everything through, which is not what the case means to show.
        for reply in outcome.replies:
            if reply.problem and reply.completed:
                yield f"It was allowed only because a hook failed: it {reply.problem}."
    if case.context is not None and case.context not in outcome.context:
        yield f"Expected the model to be given {case.context!r}, got {outcome.context!r}."


def _activation_failures(case: Case, project: Project) -> Iterator[str]:
    if not (case.activates or case.not_activates):
        return
    if case.prompt:
        found = by_message(project, case.prompt)
    else:
        found = by_path(project, str(case.arguments["path"]))
    triggers = {one.skill.name: one.trigger for one in found}
    skills = {skill.name: skill for skill in project.skills}
    for name in (*case.activates, *case.not_activates):
        if name not in skills:
            hint = did_you_mean(name, skills, "`handrail check` says why a skill is dropped.")
            yield f"No skill called `{name}` is loaded. {hint}"
        elif name in case.activates and name not in triggers:
            expected = ", ".join(f"`{word}`" for word in skills[name].keywords + skills[name].globs)
            hint = f"It waits for {expected}." if expected else "It has no trigger."
            yield f"`{name}` was not activated. {hint}"
        elif name in case.not_activates and name in triggers:
            yield f"`{name}` was activated, by `{triggers[name]}`."
        elif name in case.not_activates and skills[name].activation == "always":
            yield f"`{name}` is always on."
