"""An editor made with the official client library, which validates all that it receives."""

import asyncio
import contextlib
import os
import socket

import acp
import pytest
from acp.schema import (
    AllowedOutcome,
    DeniedOutcome,
    Implementation,
    RequestPermissionResponse,
    TextContentBlock,
)

from handrail.acp.server import Server
from tests.support.files import write
from tests.support.mcp import until

NAMED = Implementation(name="editor", version="1")


class Editor:
    """`answers` are the options to choose, in order: an id, "cancel", "wait" or "fail".

    A function is given the options, and returns one.
    """

    def __init__(self, runner, root):
        self.run, self.root = runner.run, root
        self.answers, self.questions, self.updates, self.wire = [], [], [], []

    async def request_permission(self, session_id, tool_call, options, **_):
        self.questions.append((tool_call, [option.option_id for option in options]))
        answer = self.answers.pop(0)
        answer = answer(options).option_id if callable(answer) else answer
        if answer == "fail":
            raise acp.RequestError.method_not_found("session/request_permission")
        if answer == "wait":
            await asyncio.Event().wait()
        chosen = AllowedOutcome(outcome="selected", option_id=answer)
        cancelled = DeniedOutcome(outcome="cancelled")
        return RequestPermissionResponse(outcome=cancelled if answer == "cancel" else chosen)

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    def on_connect(self, agent):
        self.agent = agent

    def see(self, event):
        if event.direction == "incoming":
            self.wire.append(event.message)

    def new(self, **more):
        self.session = self.run(self.agent.new_session(cwd=str(self.root), **more))
        self.id = self.session.session_id
        return self

    def sending(self, *blocks):
        prompt = [TextContentBlock(text=each) if isinstance(each, str) else each for each in blocks]
        return self.agent.prompt(session_id=self.id, prompt=prompt)

    def send(self, *blocks):
        return self.run(self.sending(*blocks)).stop_reason

    def send_then(self, text, condition, act):
        """Sends, and awaits `act()` once `condition` holds."""

        async def both():
            turn = asyncio.create_task(self.sending(text))
            await until(condition)
            await act()
            return (await turn).stop_reason

        return self.run(both())

    def cancel(self):
        return self.agent.cancel(session_id=self.id)

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.of(kind))

    @property
    def calls(self):
        """Each tool call's fields, after all its updates."""
        calls = {}
        for update in self.updates:
            if update.session_update in ("tool_call", "tool_call_update"):
                assert (update.tool_call_id in calls) == (update.session_update != "tool_call")
                calls.setdefault(update.tool_call_id, {}).update(
                    update.model_dump(exclude_none=True)
                )
        return list(calls.values())


@pytest.fixture
def stack():
    """An event loop, and what to close on it after the test."""
    with asyncio.Runner() as runner:
        closing = contextlib.AsyncExitStack()
        yield runner, closing
        runner.run(closing.aclose())


@pytest.fixture
def spawn(stack, project):
    """Starts the real `handrail acp`."""
    runner, closing = stack

    def start(*flags):
        editor = Editor(runner, project)
        spawned = acp.spawn_agent_process(
            editor, "handrail", "acp", *map(str, flags), env=os.environ, observers=[editor.see]
        )
        _, editor.process = runner.run(closing.enter_async_context(spawned))
        editor.about = runner.run(editor.agent.initialize(protocol_version=1, client_info=NAMED))
        return editor

    return start


@pytest.fixture
def attach(stack, project, tmp_path):
    """Like `spawn`, but in this process over a socket pair, which saves seconds of imports."""
    runner, closing = stack

    async def connect(editor, server):
        (our_in, our_out), (its_in, its_out) = [
            await asyncio.open_connection(sock=end) for end in socket.socketpair()
        ]
        serving = asyncio.create_task(server.serve(its_in, its_out))
        agent = acp.connect_to_agent(editor, our_out, our_in, observers=[editor.see])

        async def leave():
            await agent.close()
            our_out.close()
            await serving
            its_out.close()

        editor.leave = leave
        closing.push_async_callback(leave)

    def start(*turns, client_info=NAMED, **options):
        replay = write(tmp_path, {"turns.json": turns}) / "turns.json" if turns else None
        editor = Editor(runner, project)
        defaults = {"trust": False, "approvals": "always", "replay": replay}
        runner.run(connect(editor, Server(defaults | options)))
        runner.run(editor.agent.initialize(protocol_version=1, client_info=client_info))
        editor.wire.clear()
        return editor

    return start
