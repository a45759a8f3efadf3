"""Detecting an agent that repeats the same steps without progress."""

from collections.abc import Sequence

from handrail.agent.events import Replied, ToolFinished

SAME_STEPS = 4
ALTERNATING_STEPS = 6
EMPTY_REPLIES = 3


class StuckDetector:
    """Watches the steps of one turn."""

    def __init__(self) -> None:
        self._steps: list[tuple[object, ...]] = []

    def check(self, reply: Replied, results: Sequence[ToolFinished]) -> str | None:
        """Add a step, and describe what is being repeated, if anything is."""
        if any(result.outcome == "running" for result in results):
            self._steps.clear()  # waiting is not repeating
            return None
        calls = ((call.tool, call.arguments) for call in reply.calls)
        step = (*calls, *(result.text for result in results))
        steps = self._steps = [*self._steps[1 - ALTERNATING_STEPS :], step]
        if steps[-EMPTY_REPLIES:] == [()] * EMPTY_REPLIES:
            return f"the model sent {EMPTY_REPLIES} replies that were empty or cut off"
        if steps[-SAME_STEPS:] == [step] * SAME_STEPS:
            return f"it made the same {reply.calls[0].tool} call {SAME_STEPS} times to no effect"
        if steps == steps[:2] * (ALTERNATING_STEPS // 2) and len(steps) == ALTERNATING_STEPS:
            return f"it went back and forth between the same two calls for {len(steps)} steps"
        return None
