"""The `task` and `delegate` tools, and the sub-agents that they create and run."""

import asyncio
import itertools
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal

from handrail.agent.events import Event, Notice, Prompted, Result, Started
from handrail.agent.loop import Agent
from handrail.agent.roles import AgentType, Role
from handrail.agent.state import AgentState
from handrail.agent.tools.base import Arguments, Output, Tool, ToolError
from handrail.config.values import TOOL_EVENTS, Hook
from handrail.errors import HandrailError
from handrail.text import clip
from handrail.toolcalls import names

MAX_TASKS = 30  # in the whole tree, for one message of the user's
MAX_PARALLEL = 5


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
            replayed=state.services.models.is_replay,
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
        # After a restart with an open question, the call is made again, and its tasks go on.
        earlier = [e for e in self._under_this_call() if e.conversation == state.id]
        results = [e for e in earlier if isinstance(e, Result)]
        if results and results[-1].status not in ("paused", "interrupted"):
            return results[-1]
        was_prompted = any(isinstance(e, Prompted) and e.source == "user" for e in earlier)
        return await self._build_agent(state).run_once(None if was_prompted else prompt)

    def spawned_by_this_call(self) -> str | None:
        started = (e for e in self._under_this_call() if isinstance(e, Started))
        return next((e.task_id for e in started), None)

    def _under_this_call(self) -> list[Event]:
        call, events = self._parent.history.running, self._parent.services.store.events
        return [event for event in events if call and event.parent_call_key == call.call_key]

    def _load(self, type_name: str, agent_id: str) -> AgentState:
        parent = self._parent
        role = self.find_type(type_name).factory(parent.model.name)
        state = child_state(parent, type_name, role, agent_id)
        if role.model:
            try:
                state.model = parent.services.models.named(role.model)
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


class TaskArguments(Arguments):
    prompt: str
    """All that it needs to know: it does not see this conversation."""
    subagent_type: str = "general-purpose"
    description: str | None = None
    """A few words for the user."""
    resume: str | None = None
    """The id of an earlier task, to go on with its memory."""


class Task(Tool[TaskArguments]):
    name = names.TASK
    kind = "Task"
    arguments = TaskArguments
    always_harmless = True  # each of the sub-agent's calls is approved on its own

    def __init__(self, children: Children) -> None:
        self._children = children

    def describe(self) -> str:
        types = self._children.roles.types
        kinds = "\n".join(f"- {name}: {each.description}" for name, each in types.items())
        return f"Hand one task to a sub-agent and wait for its answer. The types:\n{kinds}"

    def parse(self, given: Any) -> TaskArguments:
        return super().parse({name: value for name, value in given.items() if name != "max_turns"})

    def hook_input(self, arguments: TaskArguments) -> dict[str, Any]:
        return {"max_turns": None, **super().hook_input(arguments)}  # OpenHands sends it, unused

    def title(self, arguments: TaskArguments) -> str:
        who = arguments.resume or arguments.subagent_type
        return f"{who}: {arguments.description or arguments.prompt}"

    def failure_fields(self, arguments: TaskArguments) -> dict[str, Any]:
        return {"task_id": "unknown", "subagent": arguments.subagent_type, "status": "error"}

    async def run(self, arguments: TaskArguments) -> Output:
        children = self._children
        task_id = arguments.resume or children.spawned_by_this_call()
        children.check_task_limit(1)
        if not task_id:
            ids = (f"task_{number:08}" for number in itertools.count(1))
            task_id = next(free for free in ids if free not in children.started)
            children.spawn(task_id, arguments.subagent_type)
        children.require_started([task_id])
        result = await children.run(task_id, arguments.prompt)
        done = result.status == "finished"
        status = "completed" if done else "error"
        fields = {"task_id": task_id, "subagent": children.started[task_id].agent, "status": status}
        return Output(_result_text(result), fields, is_error=not done, note=f"[Task id: {task_id}]")


class DelegateArguments(Arguments):
    command: Literal["spawn", "delegate"]
    ids: list[str] | None = None
    """spawn: a name for each."""
    agent_types: list[str] | None = None
    """spawn: the type of each, as listed for `task`."""
    tasks: dict[str, str] | None = None
    """delegate: a prompt for each name."""


class Delegate(Tool[DelegateArguments]):
    name = names.DELEGATE
    kind = "Delegate"
    description = (
        f"Run up to {MAX_PARALLEL} sub-agents in parallel: spawn them, then delegate to them, as "
        "often as needed. They share the files, so give each its own."
    )
    arguments = DelegateArguments
    always_harmless = True

    def __init__(self, children: Children) -> None:
        self._children = children

    def title(self, arguments: DelegateArguments) -> str:
        return f"{arguments.command} {', '.join(arguments.ids or arguments.tasks or ())}"

    def failure_fields(self, arguments: DelegateArguments) -> dict[str, Any]:
        return {"command": arguments.command}

    async def run(self, arguments: DelegateArguments) -> Output:
        if arguments.command == "spawn":
            return self._spawn(arguments.ids or [], arguments.agent_types or [])
        tasks = arguments.tasks or {}
        if not 0 < len(tasks) <= MAX_PARALLEL:
            raise ToolError(f"delegate needs from 1 to {MAX_PARALLEL} tasks.")
        self._children.require_started(tasks)
        self._children.check_task_limit(len(tasks))
        async with asyncio.TaskGroup() as group:
            runs = {n: group.create_task(self._children.run(n, tasks[n])) for n in tasks}
        text = "\n\n".join(f"## {name}\n{_result_text(run.result())}" for name, run in runs.items())
        failed = all(run.result().status != "finished" for run in runs.values())
        return Output(text, {"command": "delegate"}, is_error=failed)

    def _spawn(self, ids: list[str], kinds: list[str]) -> Output:
        if not 0 < len(ids) <= MAX_PARALLEL or len(kinds) > len(ids):
            raise ToolError(
                f"spawn needs from 1 to {MAX_PARALLEL} ids, and no more types than ids."
            )
        if len({*ids} - self._children.started.keys()) < len(ids):
            raise ToolError("Each id must be new.")
        wanted = dict(itertools.zip_longest(ids, kinds, fillvalue="general-purpose"))
        for kind in wanted.values():
            self._children.find_type(kind)  # all or none
        for task_id, kind in wanted.items():
            self._children.spawn(task_id, kind)
        spawned = ", ".join(f"{task_id} ({kind})" for task_id, kind in wanted.items())
        return Output(f"Ready: {spawned}.", {"command": "spawn"})


def _result_text(result: Result) -> str:
    return clip(result.message if result.status == "finished" else f"Unfinished. {result.message}")
