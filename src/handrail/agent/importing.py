"""Importing heavy libraries while the event loop goes on."""

import asyncio
import gc
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
# Two threads in the same circular imports can be handed each other's half-built modules.
_one_at_a_time = threading.Lock()


async def load_in_background(load: Callable[[], T]) -> T:
    """In a daemon thread, so that someone who leaves at once does not wait for it."""
    loaded: Future[T] = Future()

    def work() -> None:
        with _one_at_a_time:
            if loaded.set_running_or_notify_cancel():
                try:
                    with _without_collection():
                        result = load()
                    loaded.set_result(result)
                except Exception as error:  # noqa: BLE001 (raised again in the caller)
                    loaded.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return await asyncio.wrap_future(loaded)


@contextmanager
def _without_collection() -> Iterator[None]:
    """Spare the garbage collector from searching, again and again, modules that are all alive."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # the two calls move everything to the oldest generation
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()
