"""Numbering a conversation's events and turns, and giving each tool call a unique key."""

from dataclasses import replace
from typing import Any, TypeVar

from handrail.agent import events as e

E = TypeVar("E", bound=e.Event)


class EventIds:
    """Stamps events in the order in which they happen.

    An agent runs its calls one at a time and in order, so an event about a call belongs to the
    first call of that agent that has no result yet. With no such call, it is the user's own.
    """

    def __init__(self) -> None:
        self.turn = 0
        self._last_id = 0
        self._unanswered: dict[str, list[e.Call]] = {}  # by the id of the agent that made them
        self._parents: dict[str, str] = {}

    def stamp(self, event: E) -> E:
        """Return a new event with its id, turn and call keys."""
        event_id = 0 if isinstance(event, e.TransientEvent) else self._last_id + 1
        fields: dict[str, Any] = {"id": event_id, "turn": self.turn}
        if isinstance(event, e.Replied):
            fields["parts"] = tuple(
                replace(part, key=f"{event_id}.{index}") if isinstance(part, e.Call) else part
                for index, part in enumerate(event.parts)
            )
        if isinstance(event, e.CallEvent) and (calls := self._unanswered.get(event.conversation)):
            fields["call_key"] = calls[0].key
        elif isinstance(event, e.ToolStarted):
            fields["call_key"] = f"{event_id}.0"
        return self._track(replace(event, **fields))

    def restore(self, event: e.Event) -> e.Event:
        """Take in a saved event. One from a version 1 file has no id, and is stamped now."""
        if event.id:
            self.turn = event.turn
            return self._track(event)
        if isinstance(event, e.Prompted) and event.source == "user" and not event.agent:
            self.turn += 1
        if isinstance(event, e.Started) and event.parent:
            self._parents[event.conversation] = event.parent
        return self.stamp(replace(event, parent_call_key=self._parent_call_key(event)))

    def _track(self, event: E) -> E:
        self._last_id = event.id or self._last_id
        if isinstance(event, e.Replied):
            self._unanswered[event.conversation] = event.calls
        elif isinstance(event, e.ToolStarted) and not self._unanswered.get(event.conversation):
            self._unanswered[event.conversation] = [event.call]
        elif isinstance(event, e.ToolFinished):
            del self._unanswered.get(event.conversation, [])[:1]
        return event

    def _parent_call_key(self, event: e.Event) -> str | None:
        """Find the running call that `parent_call` names. A hook's agent has no known parent."""
        parent = self._parents.get(event.conversation)
        for agent, calls in reversed(self._unanswered.items()):
            is_parent = agent == parent if parent else agent != event.conversation
            if is_parent and calls and calls[0].id == event.parent_call:
                return calls[0].key
        return None
