"""The `task` and `delegate` tools, with which an agent hands work to sub-agents."""

import asyncio
import itertools
import re
from typing import Any, Literal

from handrail.agent.events import Result
from handrail.agent.subagents.children import Children
from handrail.agent.tools.base import Arguments, Output, Tool, ToolError
from handrail.text import clip
from handrail.toolcalls import names

MAX_PARALLEL = 5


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
        kinds = "\n".join(f"- {name}: {_shorten(each.description)}" for name, each in types.items())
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
        children, task_id = self._children, arguments.resume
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


def _shorten(description: str) -> str:
    return clip(" ".join(re.sub(r"(?s)<example>.*?</example>", "", description).split()), 1024)
