"""A conversation's stream of events: each is stamped, saved, and sent to the subscribers."""

from collections.abc import Callable, Collection

from handrail.agent.event_ids import E
from handrail.agent.events import Event, Notice, TransientEvent
from handrail.agent.store import EventStore
from handrail.credentials.key_redaction import redact_keys

Subscriber = Callable[[Event], object]


class EventStream:
    def __init__(
        self, store: EventStore, keys: Collection[str], fail: Callable[[Exception], None]
    ) -> None:
        self.subscribers: list[Subscriber] = []
        self._store, self._keys, self._fail = store, keys, fail
        self._last_save_worked = True

    def stamp(self, event: E) -> E:
        """Make an event ready to publish: redact the model's keys, and give it its ids."""
        return self._store.ids.stamp(redact_keys(event, self._keys))

    def publish(self, event: Event) -> None:
        """Save an event, then send it to the subscribers, so a resume knows all that was shown."""
        if not isinstance(event, TransientEvent):
            self._save(event)
        self._broadcast(event)

    def notify(self, text: str) -> None:
        self.publish(self.stamp(Notice(text=text, conversation=self._store.id)))

    def _save(self, event: Event) -> None:
        store = self._store
        try:
            store.add(event)
        except OSError as error:
            if self._last_save_worked:
                text = f"The conversation is not being saved to {store.path}: {error}"
                self._broadcast(Notice(text, conversation=store.id, turn=store.ids.turn))
            self._last_save_worked = False
        else:
            self._last_save_worked = True

    def _broadcast(self, event: Event) -> None:
        for subscriber in list(self.subscribers):
            try:
                subscriber(event)
            except Exception as error:  # noqa: BLE001 (`send` raises it again)
                self._fail(error)  # raised here, it would pass for the model's or a tool's
