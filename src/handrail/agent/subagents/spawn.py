"""Making agents, and what a sub-agent inherits."""

import uuid
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from handrail.agent.events import Notice, Result, Started
from handrail.agent.loop import Agent
from handrail.agent.model_hooks import judge
from handrail.agent.roles import Entry, Role
from handrail.agent.state import AgentState
from handrail.agent.subagents.tools import Delegate, Task
from handrail.agent.toolbox import Toolbox
from handrail.agent.tools.base import ToolError
from handrail.config.values import TOOL_EVENTS, Hook
from handrail.errors import HandrailError

MAX_DEPTH = 2  # a sub-agent may delegate, and its sub-agents may not
MAX_TASKS = 30  # in the whole tree, for one message of the user's


def assemble(state: AgentState) -> Agent:
    state.judge = partial(judge, state, partial(_consult, state))
    children = Children(state)
    may_delegate = len(list(state.lineage())) <= MAX_DEPTH
    return Agent(state, Toolbox(state, [Task(children), Delegate(children)] * may_delegate))


class Children:
    """One agent's sub-agents, by the id that it knows them by. Their state is their events."""

    def __init__(self, parent: AgentState) -> None:
        self.roles = parent.services.roles
        self._parent = parent
        self._known = {
            event.task_id: event
            for event in parent.services.store.events
            if isinstance(event, Started) and event.parent == parent.id and event.task_id
        }

    def kinds(self) -> dict[str, str]:
        return {task_id: started.agent or "" for task_id, started in self._known.items()}

    def entry(self, kind: str) -> Entry:
        if found := self.roles.find(kind):
            return found
        raise ToolError(f"There is no agent {kind}. There are: {', '.join(self.roles.entries)}.")

    def spawn(self, task_id: str, kind: str) -> None:
        state = self._new_state(kind, str(uuid.uuid4()))
        root, replayed = str(state.services.project.root), state.services.choice is None
        started = Started(root, state.model.name, replayed, parent=self._parent.id, task_id=task_id)
        self._known[task_id] = state.emit(replace(started, color=state.role.color))

    def check_room(self, tasks: int) -> None:
        if self._parent.services.tasks_this_turn + tasks > MAX_TASKS:
            raise ToolError(f"At most {MAX_TASKS} tasks may be delegated. Do the rest yourself.")

    async def run(self, task_id: str, prompt: str) -> Result:
        started = self._known[task_id]
        self._parent.services.tasks_this_turn += 1
        agent = assemble(self._new_state(started.agent or "", started.conversation))
        return await _one_turn(agent, prompt)

    def _new_state(self, kind: str, conversation: str) -> AgentState:
        parent = self._parent
        role = self.entry(kind).factory(parent.model.name)
        state = _child(parent, kind, role, _inherited(parent.hooks, role.hooks), conversation)
        if role.model:
            try:
                state.model = parent.services.model_named(role.model)
            except HandrailError as error:
                state.emit(Notice(f"{kind} uses {parent.model.name} instead. {error}"))
        return state


def _inherited(parents: Sequence[Hook], own: Sequence[Hook]) -> list[Hook]:
    """Tool hooks pass down. A Stop gate does not: a reviewer cannot make the tests pass."""
    passed = [hook for hook in parents if hook.event in TOOL_EVENTS]
    # Agents written for OpenHands repeat the project's guards, since there nothing passes down.
    return passed + [
        hook for hook in own if all(replace(each, origin=hook.origin) != hook for each in passed)
    ]


def _child(
    parent: AgentState, name: str, role: Role, hooks: list[Hook], conversation: str
) -> AgentState:
    call = parent.history.running
    return AgentState(parent.services, role, parent.model, hooks, conversation, name, parent, call)


async def _consult(parent: AgentState, name: str, role: Role, prompt: str) -> Result:
    """The agent of an agent hook. Hooks that ask a model skip it, or they would never end."""
    hooks = [hook for hook in _inherited(parent.hooks, ()) if hook.type == "command"]
    state = _child(parent, name, role, hooks, str(uuid.uuid4()))
    return await _one_turn(Agent(state, Toolbox(state, ())), prompt)


async def _one_turn(agent: Agent, prompt: str) -> Result:
    try:
        return await agent.turn(prompt)
    finally:
        await agent.end_session()
