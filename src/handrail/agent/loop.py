"""The agent loop: ask the model and run its tool calls, until the Stop hooks let it finish."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from handrail.agent import condensing
from handrail.agent.calls import close_unanswered_calls, run_call
from handrail.agent.events import Notice, Prompted, Replied, Result, Status, ToolFinished
from handrail.agent.models.base import ContextWindowError, ModelError, Request
from handrail.agent.prompt import system_prompt
from handrail.agent.state import AgentState
from handrail.agent.stuck import StuckDetector
from handrail.agent.toolbox import Toolbox
from handrail.record import events as log
from handrail.text import clip, count, one_line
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
        project = state.services.project
        skills = [skill for skill in project.skills if skill.name in state.role.skills]
        self._system = system_prompt(
            project, state.role.prompt, skills, state.services.withheld_variables
        )
        self._session_started = False
        self._steps = 0

    async def turn(self, text: str, images: Sequence[str] = ()) -> Result:
        """Run one turn. It always ends with a `Result` event, even when it is cancelled."""
        self._steps = 0
        try:
            close_unanswered_calls(self.state)  # those of a process that was killed
            await self._submit_prompt(text, images)
            await self._connect_tools()
            return self.end("finished", await self._run_steps())
        except _Halt as halt:
            return self.end(halt.status, str(halt))
        except ModelError as error:
            return self.end("error", str(error))
        except asyncio.CancelledError:
            close_unanswered_calls(self.state)
            self.end("interrupted", "Interrupted.")
            raise

    async def run_once(self, prompt: str) -> Result:
        """Run one turn in a session of its own, as a sub-agent does."""
        try:
            return await self.turn(prompt)
        finally:
            await self.end_session()

    async def condense(self) -> bool:
        close_unanswered_calls(self.state)
        condensed = await condensing.condense(self.state.history, self.state.ask_model)
        return bool(condensed and self.state.emit(condensed))

    async def end_session(self) -> None:
        """Run the SessionEnd hooks and close the shell. A later turn starts a new session."""
        try:
            if self._session_started:
                self._session_started = False
                await self.state.run_session_hooks("SessionEnd")
        finally:
            await self.toolbox.terminal.close()

    async def _run_steps(self) -> str:
        """Take steps until the agent has an answer that the Stop hooks accept, and return it."""
        state, detector, denials = self.state, StuckDetector(), 0
        while True:
            await state.services.task.raise_if_interrupted()
            self._check_limits()
            reply = await self._step()
            results = [await run_call(state, self.toolbox, call) for call in reply.calls]
            answer = _final_answer(reply, results)
            if answer is None:
                if repeated := detector.check(reply, results):
                    raise _Halt("stuck", f"The agent is stuck: {repeated}.")
                if not results:
                    nudge = "Your reply was empty or cut off. Go on, or call finish."
                    state.emit(Prompted(nudge, source="handrail"))
                continue
            hooks = await state.run_session_hooks("Stop", stop_denied=denials > 0)
            if not hooks.denied:
                return answer
            denials += 1
            if denials == MAX_STOP_DENIALS:
                why = f"The Stop hook refused {denials} times, last with: {_shorten(hooks.reason)}"
                raise _Halt("stop_denied", why)
            state.emit(Prompted(f"[Stop hook feedback] {clip(hooks.reason)}", source="stop_hook"))

    async def _submit_prompt(self, text: str, images: Sequence[str]) -> None:
        state, activator = self.state, self.state.services.activator
        if not self._session_started:
            self._session_started = True
            if context := (await state.run_session_hooks("SessionStart")).context:
                state.emit(Prompted(clip(context), source="session_start"))
        by_user = state.parent is None
        text = await activator.ask_for_inputs(text) if by_user else text
        hooks = await state.run_session_hooks("UserPromptSubmit", message=text)
        if hooks.denied:
            state.recorder.write(log.blocked(state.hook_payload("UserPromptSubmit"), hooks.reason))
            raise _Halt("blocked", f"A hook blocked the prompt: {_shorten(hooks.reason)}")
        skills = await activator.for_message(text, state.history.skills, commands=by_user)
        context = "\n\n".join(filter(None, [*(each.text for each in skills), clip(hooks.context)]))
        state.emit(Prompted(text=text, context=context, images=tuple(images)))
        for skill in skills:
            state.emit(skill)

    async def _connect_tools(self) -> None:
        await self.toolbox.wait_for_servers()
        if missing := self.toolbox.unavailable_tools():
            self.state.emit(Notice(f"{self.state.name} works without: {', '.join(missing)}."))

    async def _step(self) -> Replied:
        state, options = self.state, self.state.services.options
        limit = options.condense_at or condensing.threshold(state.model.context_window)
        if state.role.condense and state.history.needs_condensing(limit):
            await self.condense()
        for attempt in range(1, MAX_ATTEMPTS + 1):
            request = Request(self._system, state.history.messages, self.toolbox.specs())
            try:
                reply = await state.model.reply(request, state.emit)
                break
            except ContextWindowError:
                if attempt == MAX_ATTEMPTS or not (state.role.condense and await self.condense()):
                    raise
        self._steps += 1
        return state.emit(reply)

    def _check_limits(self) -> None:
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
        return state.emit(replace(result, replayed=state.services.is_replay))


def _shorten(reason: str) -> str:
    return one_line(" ".join(reason.split()), 400)


def _final_answer(reply: Replied, results: Sequence[ToolFinished]) -> str | None:
    """Return the agent's answer to the user, or None if it has more to do."""
    if not reply.calls:
        return reply.text if reply.text.strip() and not reply.cut_short else None
    finishes = (r.text for r in results if r.tool == names.FINISH and r.outcome == "ok")
    return next(finishes, None)
