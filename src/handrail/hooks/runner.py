"""Run the hooks that match an event, in order, and combine their replies."""

import asyncio
import json
import os
import re
import shlex
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from handrail.config.hooks.matchers import matches
from handrail.config.runtimes import HANDRAIL, Runtime
from handrail.config.values import Hook
from handrail.credentials.environment import child_environment
from handrail.credentials.masking import mask_command
from handrail.hooks.payloads import Payload
from handrail.hooks.replies import HookReply, build_reply, parse_reply
from handrail.hooks.trust import ScriptWatch
from handrail.process.runner import CommandResult, CommandRunner
from handrail.shell.scripts import scripts_run
from handrail.standalone import claude_hook

BLOCKING_EVENTS = ("UserPromptSubmit", "PreToolUse", "Stop")
BACKGROUND_GRACE = 2  # seconds that background hooks get to finish when the session ends
_NOT_FOUND = re.compile(r"(?i)no such file|not found|not (find|open)")
ModelHookRunner = Callable[[Hook, Payload], Awaitable[HookReply]]
OnFailure = Callable[[HookReply], object]


@dataclass(frozen=True, slots=True)
class HookOutcome:
    """The combined replies. `denied` and `context` are set only where they take effect."""

    replies: tuple[HookReply, ...] = ()
    denied: bool = False
    reason: str = ""
    context: str = ""

    @property
    def missing_verdicts(self) -> str:
        """Say which hooks gave no verdict, and why. Empty if all gave one."""
        failed = (reply for reply in self.replies if reply.has_no_verdict)
        return " ".join(
            f"The hook `{hook_label(each.hook)}` gave no verdict: it {each.problem.rstrip('.')}."
            for each in failed
        )


def hook_label(hook: Hook) -> str:
    return hook.name or mask_command(hook.command) or f"{hook.type} hook"


class HookRunner:
    def __init__(
        self,
        root: Path,
        runtime: Runtime = HANDRAIL,
        environment: Mapping[str, str] | None = None,
        servers: Iterable[str] = (),
        scripts: ScriptWatch | None = None,
    ) -> None:
        self._root = root
        self._runtime = runtime
        self._servers = list(servers)
        self._scripts = scripts or ScriptWatch()
        self._environment = environment or child_environment(os.environ)
        self._processes: dict[Path, CommandRunner] = {}  # by folder
        self._background: set[asyncio.Task[None]] = set()

    async def fire(
        self,
        hooks: Iterable[Hook],
        payload: Payload,
        *,
        judge: ModelHookRunner | None = None,
        aliases: Sequence[str] = (),
        stop_denied_before: bool = False,
        on_background_failure: OnFailure = lambda _: None,
    ) -> HookOutcome:
        """Run the matching hooks until one blocks. `judge` runs those that ask a model.

        `aliases` are the tool's other names: OpenHands prefixes an MCP tool with its server or not,
        depending on how many servers there are, and a guard must fire under either spelling.
        """
        event, replies = payload["event_type"], []
        for hook in hooks:
            if hook.event != event:
                continue
            for sent in self._matching_payloads(hook, payload, aliases, stop_denied_before):
                replies.append(await self._run(hook, sent, judge, on_background_failure))
                if replies[-1].denied and event in BLOCKING_EVENTS:
                    return self._combine(event, replies)
        return self._combine(event, replies)

    async def close(self) -> None:
        if self._background:
            _, overdue = await asyncio.wait(self._background, timeout=BACKGROUND_GRACE)
            for task in overdue:
                task.cancel()
            await asyncio.gather(*overdue, return_exceptions=True)
        for processes in self._processes.values():
            processes.close()

    def _folder(self, hook: Hook) -> Path:
        return Path(os.path.normpath(self._root / hook.origin.cwd))

    def _matching_payloads(
        self, hook: Hook, payload: Payload, aliases: Sequence[str], stop_denied: bool
    ) -> Sequence[Payload]:
        if hook.dialect == "claude":
            return claude_hook.payloads(
                payload, hook.matcher, servers=self._servers, stop_hook_active=stop_denied
            )
        for name in (payload["tool_name"], *aliases):
            if matches(hook.matcher, name):
                return [{**payload, "tool_name": name}]
        return []

    async def _run(
        self, hook: Hook, sent: Payload, judge: ModelHookRunner | None, on_failure: OnFailure
    ) -> HookReply:
        if hook.type != "command" and self._runtime.model_hooks:
            return await judge(hook, sent) if judge else HookReply(hook, problem="needs a model")
        if not hook.background:
            return await self._run_command(hook, sent)
        task = asyncio.create_task(self._run_in_background(hook, sent, on_failure))
        self._background.add(task)
        task.add_done_callback(self._background.discard)
        return HookReply(hook)

    async def _run_in_background(self, hook: Hook, sent: Payload, on_failure: OnFailure) -> None:
        try:
            reply = await self._run_command(hook, sent)
        except asyncio.CancelledError:
            on_failure(HookReply(hook, problem="was still running when the session ended"))
            raise
        if reply.problem:
            on_failure(reply)

    async def _run_command(self, hook: Hook, sent: Payload) -> HookReply:
        if objection := self._scripts.objection(hook.origin, hook.command):
            return HookReply(hook, problem=f"was not run, because {objection}")
        is_claude = hook.dialect == "claude"
        # Compact and unescaped, as OpenHands sends it: hooks grep this text.
        text = json.dumps(sent, ensure_ascii=False, separators=(",", ":"))
        if (folder := self._folder(hook)) not in self._processes:
            self._processes[folder] = CommandRunner(folder, self._environment)
        completed = await self._processes[folder].run(
            f"exec {shlex.join(claude_hook.argv(hook.command))}" if is_claude else hook.command,
            timeout=hook.timeout,
            stdin=text.encode(errors="backslashreplace"),
            variables=self._variables(hook, sent),
        )
        if script := self._missing_script(hook, completed):
            problem = f"could not run {script}, which is missing"
            return HookReply(hook, problem=problem, completed=completed, lacks_script=True)
        reply = parse_reply(hook, completed, forgiving=self._runtime.forgiving)
        return _from_claude(reply, completed, sent) if is_claude else reply

    def _missing_script(self, hook: Hook, completed: CommandResult) -> str | None:
        """Return the script that an interpreter did not find: node exits with 1, Python with 2."""
        is_asked = hook.event == "PreToolUse" and self._runtime.forgiving
        if not (is_asked and completed.exit_code in (1, 2) and _NOT_FOUND.search(completed.stderr)):
            return None
        scripts = scripts_run(hook.command, str(self._folder(hook)), hook.origin.plugin_variables)
        if any(map(os.path.exists, scripts)):  # It ran, so the status is its own.
            return None
        return next((each for each in scripts if os.path.basename(each) in completed.stderr), None)

    def _variables(self, hook: Hook, sent: Payload) -> dict[str, str]:
        variables = {
            "OPENHANDS_EVENT_TYPE": hook.event,
            "OPENHANDS_PROJECT_DIR": str(self._folder(hook)),
            "OPENHANDS_SESSION_ID": sent["session_id"],
        }
        if sent["tool_name"]:
            variables["OPENHANDS_TOOL_NAME"] = sent["tool_name"]
        if self._runtime.plugin_root_variables:
            variables |= hook.origin.plugin_variables
        if hook.dialect == "claude":
            plugin_root = str(hook.origin.plugin_root or "")
            variables |= claude_hook.environment(str(self._root), plugin_root)
        return variables

    def _combine(self, event: str, replies: list[HookReply]) -> HookOutcome:
        context = "\n".join(reply.context for reply in replies if reply.context)
        denied = event in BLOCKING_EVENTS and any(reply.denied for reply in replies)
        if event == "UserPromptSubmit" and context and self._runtime.context_cancels_deny:
            denied = False
        if denied:
            reason = context if event == "Stop" and context else replies[-1].reason
            reason = reason or "The hook gave no reason."
            return HookOutcome(tuple(replies), denied=True, reason=reason)
        at_start = event == "SessionStart" and self._runtime.session_start_context
        delivered = event == "UserPromptSubmit" or at_start
        return HookOutcome(tuple(replies), context=context if delivered else "")


def _from_claude(native: HookReply, completed: CommandResult, sent: Payload) -> HookReply:
    """Reinterpret a Claude Code hook's output by Claude Code's rules."""
    if completed.stdout_too_long and native.denied:
        return native
    output = claude_hook.reply(sent, completed.exit_code, completed.stdout, completed.stderr)
    return build_reply(native.hook, completed, output)
