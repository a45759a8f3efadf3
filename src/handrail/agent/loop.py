"""The loop: ask the model and do what it says, until the Stop hooks agree that it is done."""

import asyncio
from collections.abc import Sequence

from handrail.agent import condensing
from handrail.agent.calls import abandon, perform
from handrail.agent.events import Notice, Prompted, Replied, Result, Status, ToolFinished
from handrail.agent.models.base import ContextWindowError, ModelError, Request
from handrail.agent.prompt import system_prompt
from handrail.agent.state import AgentState
from handrail.agent.stuck import Repetition
from handrail.agent.toolbox import Toolbox
from handrail.agent.tools.base import clip
from handrail.record import events as log
from handrail.text import count, one_line

MAX_STOP_DENIALS = 5


class _Halt(Exception):
    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status = status


class Agent:
    def __init__(self, state: AgentState, toolbox: Toolbox) -> None:
        self.state = state
        self.toolbox = toolbox
        project = state.services.project
        skills = [skill for skill in project.skills if skill.name in state.role.skills]
        self._system = system_prompt(project, state.role.prompt, skills)
        self._awake = False
        self._steps = 0

    async def turn(self, text: str, images: Sequence[str] = ()) -> Result:
        """Ends with a `Result` event, also when it is cancelled."""
        self._steps = 0
        try:
            abandon(self.state)  # those of a process that was killed
            await self._submit_prompt(text, images)
            await self._connect_tools()
            return self.end("finished", await self._work())
        except _Halt as halt:
            return self.end(halt.status, str(halt))
        except ModelError as error:
            return self.end("error", str(error))
        except asyncio.CancelledError:
            abandon(self.state)
            self.end("interrupted", "Interrupted.")
            raise

    async def condense(self) -> bool:
        abandon(self.state)
        condensed = await condensing.condense(self.state.history, self.state.ask)
        return bool(condensed and self.state.emit(condensed))

    async def end_session(self) -> None:
        """End this agent's session. A later turn starts another."""
        try:
            if self._awake:
                self._awake = False
                await self.state.announce("SessionEnd")
        finally:
            await self.toolbox.terminal.close()

    async def _work(self) -> str:
        state, repetition, denials = self.state, Repetition(), 0
        while True:
            await state.services.task.raise_if_interrupted()
            self._check_limits()
            reply = await self._step()
            results = [await perform(state, self.toolbox, call) for call in reply.calls]
            answer = _answer(reply, results)
            if answer is None:
                if repeated := repetition.found_after(reply, results):
                    raise _Halt("stuck", f"The agent is stuck: {repeated}.")
                if not results:
                    nudge = "Your reply was empty or cut off. Go on, or call finish."
                    state.emit(Prompted(nudge, source="handrail"))
                continue
            gate = await state.announce("Stop", stop_denied_before=denials > 0)
            if not gate.denied:
                return answer
            denials += 1
            if denials == MAX_STOP_DENIALS:
                why = _briefly(gate.reason)
                raise _Halt(
                    "stop_denied", f"The Stop hook refused {denials} times, last with: {why}"
                )
            state.emit(Prompted(f"[Stop hook feedback] {clip(gate.reason)}", source="stop_hook"))

    async def _submit_prompt(self, text: str, images: Sequence[str]) -> None:
        state, activator = self.state, self.state.services.activator
        if not self._awake:
            self._awake = True
            if briefing := (await state.announce("SessionStart")).context:
                state.emit(Prompted(clip(briefing), source="session_start"))
        by_user = state.parent is None
        text = await activator.completed(text) if by_user else text
        verdict = await state.announce("UserPromptSubmit", message=text)
        if verdict.denied:
            state.recorder.write(log.blocked(state.payload("UserPromptSubmit"), verdict.reason))
            raise _Halt("blocked", f"A hook blocked the prompt: {_briefly(verdict.reason)}")
        skills = await activator.for_message(text, state.history.skills, commands=by_user)
        context = "\n\n".join(
            filter(None, [*(skill.text for skill in skills), clip(verdict.context)])
        )
        state.emit(Prompted(text, context, tuple(images)))
        for skill in skills:
            state.emit(skill)

    async def _connect_tools(self) -> None:
        await self.toolbox.ready()
        if missing := self.toolbox.missing():
            self.state.emit(Notice(f"{self.state.name} works without: {', '.join(missing)}."))

    async def _step(self) -> Replied:
        state = self.state
        limit = state.services.options.condense_at or condensing.threshold(
            state.model.context_window
        )
        if state.role.condense and state.history.grown_past(limit):
            await self.condense()
        for last_try in (False, False, True):
            request = Request(self._system, state.history.messages, self.toolbox.specs())
            try:
                reply = await state.model.reply(request, state.emit)
                break
            except ContextWindowError:
                if last_try or not (state.role.condense and await self.condense()):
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
                raise _Halt(
                    "cost_limit", f"Stopped at ${cost:.4f}, past the cost limit of ${limit:g}."
                )

    def end(self, status: Status, message: str) -> Result:
        replayed = self.state.services.choice is None
        return self.state.emit(Result(status, message, self._steps, self.state.usage, replayed))


def _briefly(reason: str) -> str:
    return one_line(" ".join(reason.split()), 400)


def _answer(reply: Replied, results: Sequence[ToolFinished]) -> str | None:
    """The agent's last word, or None if it has more to do."""
    if not reply.calls:
        return reply.text if reply.text.strip() and not reply.cut_short else None
    finishes = (r.text for r in results if r.tool == "finish" and r.outcome == "ok")
    return next(finishes, None)
