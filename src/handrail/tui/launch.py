"""Start the terminal front end, and restore the terminal however the run ends."""

import asyncio
import contextlib
import os
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from handrail.errors import HandrailError
from handrail.signals import on_exit_signal
from handrail.tui.input_history import InputHistory
from handrail.tui.keys import bindings
from handrail.tui.screen import Screen


def run_interactive(options: Mapping[str, Any], task: str | None) -> bool:
    """Run with a `Conversation`'s `options`. Return whether it was the user who ended the run."""
    if os.environ.get("TERM") in ("dumb", "unknown"):
        raise HandrailError("This terminal cannot move its cursor (see TERM). Use --headless.")
    return asyncio.run(run_session(options, task))


async def run_session(options: Mapping[str, Any], task: str | None) -> bool:
    """Run until the user leaves or a signal arrives, on prompt_toolkit's current terminal."""
    ended: asyncio.Future[bool] = asyncio.Future()

    def end(by_user: bool) -> None:
        if not ended.done():
            ended.set_result(by_user)

    on_exit_signal(lambda: end(by_user=False))  # the screen takes Ctrl-C over once it is up
    screen = Screen(InputHistory(Path.cwd()), leave=lambda: end(by_user=True))
    screen.app.key_bindings = bindings(screen)
    if task:
        screen.submit(task)
    drawing = asyncio.create_task(screen.app.run_async(set_exception_handler=False))
    chatting = asyncio.create_task(_run_chat(screen, options))
    for part in (drawing, chatting):
        part.add_done_callback(lambda _: end(by_user=False))
    try:
        by_user = await ended
        chatting.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await chatting  # it closes its conversation
        return by_user
    finally:
        with contextlib.suppress(EOFError, OSError):  # the terminal may be gone
            if screen.app.future and not screen.app.is_done:
                screen.app.exit()
            await drawing
            screen.flush()


async def _run_chat(screen: Screen, options: Mapping[str, Any]) -> None:
    # The agent takes longer to import than all the rest, and the user can type meanwhile.
    await asyncio.to_thread(import_module, "handrail.tui.chat")
    from handrail.tui.chat import Chat

    await Chat(screen, options).run()
