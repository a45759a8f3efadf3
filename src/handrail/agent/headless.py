"""`handrail run --headless`: running one task, and printing its progress and result."""

import asyncio
import io
import sys
from contextlib import suppress
from dataclasses import replace

from handrail.agent import commands
from handrail.agent.conversation import Conversation
from handrail.agent.display.plain_text import format_event
from handrail.agent.events import Event, Result, to_json
from handrail.signals import on_exit_signal
from handrail.text import one_line, printable


def run_headless(conversation: Conversation, task: str, *, as_json: bool) -> bool:
    """Print the answer, or the events `as_json`, and return whether the agent finished."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the locale may lack some letters
    conversation.subscribe(_print_json if as_json else _print_progress)
    result = asyncio.run(_run(conversation, task))
    finished = result.status == "finished"
    if as_json:
        print(to_json(result), flush=True)
    elif finished:
        print(printable(result.message), flush=True)
    for name, problem in result.failed_servers.items():
        print(one_line(f"handrail: the MCP server {name} failed: {problem}"), file=sys.stderr)
    if not finished:
        print(f"handrail: {one_line(result.message)}", file=sys.stderr)
    return finished


async def _run(conversation: Conversation, task: str) -> Result:
    on_exit_signal(conversation.interrupt)
    try:
        result = await _send(conversation, task)
    finally:
        closing = asyncio.create_task(conversation.aclose())
        on_exit_signal(closing.cancel)  # a SessionEnd hook may hang
        with suppress(asyncio.CancelledError):
            await closing
    return replace(result, usage=conversation.usage)


async def _send(conversation: Conversation, task: str) -> Result:
    """Run a task or a built-in command. A task is never a `!command`: it may be a stranger's."""
    if not commands.match_built_in(task):
        commands.require_known_command(conversation, task, only_typos=True)
        return await conversation.send(task)
    conversation.start()
    reply = await commands.submit(conversation, task)
    assert isinstance(reply, commands.Reply)
    text = "\n".join([reply.text, *(diff.text for diff in reply.diffs)])
    return Result(status="finished", message=text, steps=0, usage=conversation.usage)


def _print_json(event: Event) -> None:
    # The result is printed last of all, after the SessionEnd hooks.
    if event.type not in ("delta", "progress") and (event.type != "result" or event.agent):
        print(to_json(event), flush=True)


def _print_progress(event: Event) -> None:
    for line in format_event(event):
        print(line, file=sys.stderr, flush=True)
