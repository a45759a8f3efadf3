"""An agent's sub-agents: creating them, what they inherit, and running their turns."""

import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from handrail.agent.events import Notice, Result, Started
from handrail.agent.loop import Agent
from handrail.agent.roles import AgentType, Role
from handrail.agent.state import AgentState
from handrail.agent.tools.base import ToolError
from handrail.config.values import TOOL_EVENTS, Hook
from handrail.errors import HandrailError

MAX_TASKS = 30  # in the whole tree, for one message of the user's


class Children:
    """One agent's sub-agents, by task id. Each is rebuilt from its events for every task."""

    def __init__(self, parent: AgentState, build_agent: Callable[[AgentState], Agent]) -> None:
        self.roles = parent.services.roles
        self._parent = parent
        self._build_agent = build_agent
        self.started = {
            event.task_id: event
            for event in parent.services.store.events
            if isinstance(event, Started) and event.parent == parent.id and event.task_id
        }

    def find_type(self, name: str) -> AgentType:
        if found := self.roles.find(name):
            return found
        raise ToolError(f"There is no agent {name}. There are: {', '.join(self.roles.types)}.")

    def spawn(self, task_id: str, type_name: str) -> None:
        state = self._load(type_name, str(uuid.uuid4()))
        started = Started(
            root=str(state.services.project.root),
            model=state.model.name,
            replayed=state.services.is_replay,
            parent=self._parent.id,
            task_id=task_id,
            color=state.role.color,
        )
        self.started[task_id] = state.emit(started)

    def require_started(self, task_ids: Iterable[str]) -> None:
        if unknown := [each for each in task_ids if each not in self.started]:
            known = ", ".join(self.started) or "none"
            raise ToolError(f"No sub-agent has the id {unknown[0]}. Known: {known}.")

    def check_task_limit(self, new_tasks: int) -> None:
        if self._parent.services.tasks_this_turn + new_tasks > MAX_TASKS:
            raise ToolError(f"At most {MAX_TASKS} tasks may be delegated. Do the rest yourself.")

    async def run(self, task_id: str, prompt: str) -> Result:
        started = self.started[task_id]
        self._parent.services.tasks_this_turn += 1
        state = self._load(started.agent or "", started.conversation)
        return await self._build_agent(state).run_once(prompt)

    def _load(self, type_name: str, agent_id: str) -> AgentState:
        parent = self._parent
        role = self.find_type(type_name).factory(parent.model.name)
        state = child_state(parent, type_name, role, agent_id)
        if role.model:
            try:
                state.model = parent.services.model_named(role.model)
            except HandrailError as error:
                state.emit(Notice(f"{type_name} uses {parent.model.name} instead. {error}"))
        return state


def child_state(parent: AgentState, name: str, role: Role, agent_id: str) -> AgentState:
    hooks, call = _child_hooks(parent.hooks, role.hooks), parent.history.running
    return AgentState(
        parent.services, role, parent.model, hooks, agent_id, name, parent, parent_call=call
    )


def _child_hooks(parents: Sequence[Hook], own: Sequence[Hook]) -> list[Hook]:
    """Only tool hooks are inherited: a reviewer could not make a Stop hook's tests pass."""
    inherited = [hook for hook in parents if hook.event in TOOL_EVENTS]
    # Agents written for OpenHands repeat the project's guards, since there nothing is inherited.
    return inherited + [
        hook for hook in own if all(replace(each, origin=hook.origin) != hook for each in inherited)
    ]
