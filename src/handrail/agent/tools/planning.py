"""The `think`, `task_tracker` and `finish` tools, which touch no file and run nothing."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from handrail.agent.tools.base import Arguments, Output, Tool
from handrail.toolcalls.names import FINISH, TASK_TRACKER, THINK


class ThinkArguments(Arguments):
    thought: str


class Think(Tool[ThinkArguments]):
    name = THINK
    kind = "Think"
    description = "Reason through a hard step before you act. Changes nothing."
    arguments = ThinkArguments
    always_harmless = True

    def title(self, arguments: ThinkArguments) -> str:
        return arguments.thought

    async def run(self, arguments: ThinkArguments) -> Output:
        return Output("Noted.")


class FinishArguments(Arguments):
    message: str
    """Your answer: what you did, how you checked it, what is left."""


class Finish(Tool[FinishArguments]):
    name = FINISH
    kind = "Finish"
    description = "End your turn, when the task is done or you cannot go on."
    arguments = FinishArguments
    always_harmless = True

    def title(self, arguments: FinishArguments) -> str:
        return ""

    async def run(self, arguments: FinishArguments) -> Output:
        return Output(arguments.message)


class Step(Arguments):
    title: str
    notes: str = ""
    status: Literal["todo", "in_progress", "done"] = "todo"


class TrackerArguments(Arguments):
    command: Literal["view", "plan"] = "view"
    task_list: tuple[Step, ...] = ()
    """plan: the whole list, replacing the last."""


class TaskTracker(Tool[TrackerArguments]):
    name = TASK_TRACKER
    kind = "TaskTracker"
    description = "Keep a checklist that the user can see, for work of several steps."
    arguments = TrackerArguments
    always_harmless = True

    def __init__(self, saved: Callable[[], Sequence[Any]] = list) -> None:
        self._saved = saved  # the history keeps the list, so that an undo takes it back too

    def title(self, arguments: TrackerArguments) -> str:
        return arguments.command

    async def run(self, arguments: TrackerArguments) -> Output:
        given = arguments.task_list if arguments.command == "plan" else self._saved()
        steps = list(map(Step.model_validate, given))
        task_list = [step.model_dump() for step in steps]
        fields = {"command": arguments.command, "task_list": task_list}
        return Output("\n".join(map(_format_step, steps)) or "The list is empty.", fields)


def _format_step(step: Step) -> str:
    mark = {"todo": " ", "in_progress": ">", "done": "x"}[step.status]
    return f"[{mark}] {step.title} ({step.notes})" if step.notes else f"[{mark}] {step.title}"
