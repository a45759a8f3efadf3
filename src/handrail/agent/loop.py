"""The agent loop: ask the model and run its tool calls, until the Stop hooks let it finish."""

import asyncio
import json
from collections.abc import Awaitable, Sequence
from contextlib import nullcontext
from dataclasses import replace

from handrail.agent import condensing
from handrail.agent.calls import close_unanswered_calls, run_call
from handrail.agent.events import (
    Call,
    Notice,
    Prompted,
    Replied,
    Result,
    Status,
    Text,
    ToolFinished,
)
from handrail.agent.history import USER_CALL
from handrail.agent.inbox import Blocked, Inbox, shorten
from handrail.agent.mcp.prompts import PromptError
from handrail.agent.models.base import ContextWindowError, ModelError, Request
from handrail.agent.prompt import describe_limits, system_prompt
from handrail.agent.setup_script import SetupError
from handrail.agent.state import AgentState
from handrail.agent.stuck import StuckDetector
from handrail.agent.toolbox import Toolbox
from handrail.hooks.runner import HookOutcome
from handrail.text import clip, count
from handrail.toolcalls import names

MAX_STOP_DENIALS = 5
MAX_ATTEMPTS = 3  # at one request, condensing the history between them


class _Halt(Exception):
    """Ends the turn early, with this status."""

    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status = status


class Agent:
    """Runs the turns of the main agent or of one sub-agent."""

    def __init__(self, state: AgentState, toolbox: Toolbox) -> None:
        self.state = state
        self.toolbox = toolbox
        self.inbox = Inbox(state)
        self._system: dict[str, str] = {}  # by the model, as some rules are for one family
        self._steps = 0

    async def turn(self, text: str | None, images: Sequence[str] = ()) -> Result:
        """Run one turn, or with no `text` go on with the last. It always ends with a `Result`."""
        return await self._to_result(self._converse(text, images))

    async def run_command(self, command: str) -> Result:
        """Run the user's own command in the agent's shell, as a turn without the model."""
        return await self._to_result(self._run_command(command))

    async def run_once(self, prompt: str | None) -> Result:
        """Run one turn in a session of its own, as a sub-agent does."""
        try:
            return await self.turn(prompt)
        finally:
            await self.end_session()

    async def post(self, text: str, images: Sequence[str] = ()) -> None:
        """Add a message after any that were waiting, or raise `Blocked`."""
        self._close_lost_calls()
        await self.inbox.post(text, images)

    async def condense(self, focus: str = "") -> bool:
        close_unanswered_calls(self.state)
        condensed = await condensing.condense(self.state.history, self.state.ask_model, focus)
        return bool(condensed and self.state.emit(condensed))

    async def end_session(self) -> None:
        """Run the SessionEnd hooks and close the shell. A later turn starts a new session."""
        try:
            await self.inbox.end_session()
        finally:
            await self.toolbox.terminal.close()

    async def _to_result(self, work: Awaitable[str]) -> Result:
        self._steps = 0
        try:
            return self.end("finished", await work)
        except _Halt as halt:
            return self.end(halt.status, str(halt))
        except Blocked as blocked:
            return self.end("blocked", str(blocked))
        except (ModelError, PromptError, SetupError) as error:
            return self.end("error", str(error))
        except asyncio.CancelledError:
            await self._stop()
            raise

    async def _stop(self) -> None:
        """End an interrupted turn, and any command that an earlier step left running."""
        state = self.state
        self.inbox.withdraw_steering()
        if state.keeps_question:
            self.end("paused", "Left with a question open. It is asked again on a resume.")
            return
        close_unanswered_calls(state)
        try:
            if self.toolbox.terminal.is_running:
                printed = clip(await self.toolbox.terminal.stop())
                text = f"The command that was still running has been stopped.\n{printed}".strip()
                state.emit(Prompted(f"[{text}]", source="handrail"))
                state.emit(Notice(clip(text, 2000)))
        finally:
            self.end("interrupted", "Interrupted.")

    def _close_lost_calls(self) -> None:
        """Close the calls of a process that was killed, unless they were waiting for the user."""
        if not self.state.has_open_question:
            close_unanswered_calls(self.state)

    async def _converse(self, text: str | None, images: Sequence[str]) -> str:
        state = self.state
        if text is None:
            self._close_lost_calls()
            await self.inbox.start_session()
        else:
            close_unanswered_calls(state)  # a new request is no yes to an open question
            await self.post(text, images)
        await self._connect_tools()
        for call in state.history.unanswered:
            await run_call(state, self.toolbox, call)
        if not await self.inbox.deliver_steering() and not state.history.awaits_reply:
            state.emit(Prompted("Go on from where you were.", source="handrail"))
        return await self._run_steps()

    async def _run_command(self, command: str) -> str:
        state = self.state
        close_unanswered_calls(state)
        await self.inbox.start_session()
        state.emit(Prompted(f"!{command}"))
        arguments = json.dumps({"command": command})
        await run_call(state, self.toolbox, Call(USER_CALL, names.TERMINAL, arguments))
        return ""

    async def _run_steps(self) -> str:
        """Take steps until the agent has an answer that the Stop hooks accept, and return it."""
        state, detector, denials = self.state, StuckDetector(), 0
        while True:
            await state.services.task.raise_if_interrupted()
            self._check_limits()
            reply = await self._step()
            results = [await run_call(state, self.toolbox, call) for call in reply.calls]
            answer = _final_answer(reply, results)
            if await self.inbox.deliver_steering():
                detector = StuckDetector()
            elif answer is None:
                if repeated := detector.check(reply, results):
                    raise _Halt("stuck", f"The agent is stuck: {repeated}.")
                if not results:
                    nudge = "Your reply was empty or cut off. Go on, or call finish."
                    state.emit(Prompted(nudge, source="handrail"))
            elif (hooks := await self._run_stop_hooks(denials > 0)).denied:
                denials += 1
                if denials == MAX_STOP_DENIALS:
                    why = f"The Stop hook refused {denials} times, last with: "
                    raise _Halt("stop_denied", why + shorten(hooks.reason))
                feedback = f"[Stop hook feedback] {clip(hooks.reason)}"
                state.emit(Prompted(feedback, source="stop_hook"))
            elif not await self.inbox.deliver_steering():
                return answer

    async def _run_stop_hooks(self, denied_before: bool) -> HookOutcome:
        """Run the Stop hooks. What they change, as a formatter does, is part of the turn."""
        state = self.state
        has_hooks = any(hook.event == "Stop" for hook in state.hooks)
        async with state.services.changes.watching() if has_hooks else nullcontext():
            return await state.run_session_hooks("Stop", stop_denied=denied_before)

    async def _connect_tools(self) -> None:
        await self.toolbox.wait_for_servers(patient=not self.state.services.approvals.approver)
        if missing := self.toolbox.unavailable_tools():
            self.state.emit(Notice(f"{self.state.name} works without: {', '.join(missing)}."))

    async def _step(self) -> Replied:
        state, options = self.state, self.state.services.options
        if len(state.history.messages) > 2:  # after a resume or a switch, its window is unknown
            await state.load_model()
        limit = options.condense_at or condensing.threshold(state.model.context_window)
        if state.role.condense and state.history.needs_condensing(limit):
            await self.condense()
        for attempt in range(1, MAX_ATTEMPTS + 1):
            tools, effort = self.toolbox.specs(), state.services.effort
            request = Request(await self._prompt(), state.history.messages, tools, effort=effort)
            try:
                reply = await state.model.reply(request, state.emit)
                break
            except ContextWindowError:
                if attempt == MAX_ATTEMPTS or not (state.role.condense and await self.condense()):
                    raise
        self._steps += 1
        return state.emit(replace(reply, parts=tuple(map(_as_the_models, reply.parts))))

    async def _prompt(self) -> str:
        services = self.state.services
        limits = describe_limits(services.sandbox.status, planning=services.sandbox.read_only)
        system = self._rules() + self.toolbox.server_instructions()
        if services.secrets:
            given = ", ".join(services.secrets)
            system += f"\n\nYour shell has these secrets as variables, to use unseen: {given}."
        tree = await asyncio.shield(services.tree_state)
        return "\n\n".join(filter(None, [system, tree, limits, self.state.role.prompt]))

    def _rules(self) -> str:
        services, model = self.state.services, self.state.model.name
        if model not in self._system:
            is_replay = services.models.is_replay
            project = services.project if is_replay else services.active.for_model(model)
            skills = [skill for skill in project.skills if skill.name in self.state.role.skills]
            self._system[model] = system_prompt(project, skills, services.withheld_variables)
        return self._system[model]

    def _check_limits(self) -> None:
        if self.state.services.pausing and self.state.parent is None:
            raise _Halt("paused", "Paused.")
        lineage = list(self.state.lineage())
        max_steps = next(state.role.max_steps for state in lineage if state.role.max_steps)
        if self._steps >= max_steps:
            raise _Halt("step_limit", f"Stopped at the limit of {count(max_steps, 'step')}.")
        for state in lineage:
            limit, cost = state.role.max_cost, state.usage.cost_usd
            if limit is None:
                continue
            unpriced = f"{self.state.model.name} has no known price"
            if cost is None and state.parent is None:
                raise _Halt("cost_limit", f"Stopped: {unpriced}, so the cost limit cannot be kept.")
            if cost is None and self._steps == 1 and state is self.state:
                state.emit(Notice(f"{unpriced}, so only the step limit bounds {state.name}."))
            if cost is not None and cost >= limit:
                why = f"Stopped at ${cost:.4f}, past the cost limit of ${limit:g}."
                raise _Halt("cost_limit", why)

    def end(self, status: Status, message: str) -> Result:
        state = self.state
        result = Result(status=status, message=message, steps=self._steps, usage=state.usage)
        replayed, failed = state.services.models.is_replay, state.services.mcp.failures()
        return state.emit(replace(result, replayed=replayed, failed_servers=failed))


def _as_the_models(part: Text | Call) -> Text | Call:
    """Keep a call from having the id of the user's own command, which needs no approval."""
    if isinstance(part, Call) and part.id == USER_CALL:
        return replace(part, id=f"call_{USER_CALL}")
    return part


def _final_answer(reply: Replied, results: Sequence[ToolFinished]) -> str | None:
    """Return the agent's answer to the user, or None if it has more to do."""
    if not reply.calls:
        return reply.text if reply.text.strip() and not reply.cut_short else None
    finishes = (r.text for r in results if r.tool == names.FINISH and r.outcome == "ok")
    return next(finishes, None)
