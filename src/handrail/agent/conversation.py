"""`Conversation`: the public way to run the agent, for front ends and Python programs alike."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from dataclasses import fields
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar

from handrail.agent.active_project import ActiveProject
from handrail.agent.approvals import MODES, Approvals, Approver, Mode
from handrail.agent.calls import close_unanswered_calls
from handrail.agent.events import Cleared, Diff, Event, Notice, Result, Started, Undone, Usage
from handrail.agent.history import undone_turns
from handrail.agent.loop import Agent
from handrail.agent.mcp.values import ServerStatus
from handrail.agent.model_pool import ModelPool
from handrail.agent.models.base import EFFORTS, Effort
from handrail.agent.models.choice import ModelChoice
from handrail.agent.models.remote import RemoteModel
from handrail.agent.options import MAX_STEPS, ConversationOptions, require_choice
from handrail.agent.permissions import Permissions
from handrail.agent.project_trust import Trust
from handrail.agent.roles import Factory, Role
from handrail.agent.services import SharedServices
from handrail.agent.setup_script import run_setup_script
from handrail.agent.skill_activator import AskInput
from handrail.agent.state import AgentState
from handrail.agent.stream import Subscriber
from handrail.agent.subagents.spawn import build_agent
from handrail.agent.tools.function import FunctionTool
from handrail.agent.undo import undo_last_turn
from handrail.config.values import McpServer, Project
from handrail.credentials.key_redaction import redact_keys
from handrail.errors import HandrailError
from handrail.process.runner import CommandResult
from handrail.process.sandbox.policy import SandboxMode, SandboxStatus
from handrail.toolcalls.names import BUILT_IN_TOOLS

T = TypeVar("T")
MIN_SECRET_LENGTH = 6  # anything shorter turns up in ordinary text
_IMAGE = re.compile(r"data:image/[\w.+-]+;base64,([A-Za-z0-9+/]+={0,2})")


class Conversation:
    """Use it in `with` and call `run`, or in `async with` and await `send`.

    `trust` is True to let the project execute its hooks, servers and inline commands, follow its
    links outwards and set the guard's policy, this once. It may be a function that is shown their
    list and whose yes is remembered, or "later": see `trust_question`. `approver` answers
    questions, and `ask_input` supplies a task's missing inputs. `ConversationOptions` describes the
    arguments that are plain data, and `more` takes its other fields.
    """

    def __init__(
        self,
        project: Project | str | PathLike[str] = ".",
        *,
        model: str | None = None,
        base_url: str | None = None,
        api_key: str | None = None,
        effort: Effort | None = None,
        replay: str | PathLike[str] | None = None,
        trust: Trust = False,
        sandbox: SandboxMode = "workspace",
        network: bool = False,
        hidden: Sequence[str | PathLike[str]] = (),
        setup: bool = False,
        tools: Sequence[Callable[..., Any]] = (),
        mcp_servers: Sequence[McpServer] = (),
        on_event: Subscriber | None = None,
        approvals: Mode | None = None,
        approver: Approver | None = None,
        use_permissions: bool = True,
        ask_input: AskInput | None = None,
        resume: str | None = None,
        max_steps: int = MAX_STEPS,
        max_cost: float | None = None,
        condense_at: int | None = None,
        pass_env: Sequence[str] = (),
        environment: Mapping[str, str] | None = None,
        **more: Any,
    ) -> None:
        self.options = ConversationOptions(
            project=project.root if isinstance(project, Project) else Path(project).absolute(),
            model=model,
            base_url=base_url,
            api_key=api_key,
            effort=effort,
            replay=Path(replay).absolute() if replay else None,
            trust=trust is True,
            sandbox=sandbox,
            network=network,
            hidden=tuple(Path(path).absolute() for path in hidden),
            setup=setup,
            mcp_servers=tuple(mcp_servers),
            approvals=approvals,
            use_permissions=use_permissions,
            resume=resume,
            max_steps=max_steps,
            max_cost=max_cost,
            condense_at=condense_at,
            pass_env=(pass_env,) if isinstance(pass_env, str) else tuple(pass_env),
            environment=None if environment is None else dict(environment),
            **more,
        )
        environment = dict(os.environ if environment is None else environment)
        custom = [FunctionTool(function) for function in tools]
        names = [*BUILT_IN_TOOLS, *(tool.name for tool in custom)]
        if taken := [tool.name for tool in custom if names.count(tool.name) > 1]:
            raise HandrailError(f"There is already a tool named {taken[0]}.")
        models = ModelPool(self.options, environment, Path(replay) if replay else None)
        model = model if replay else models.current.name
        self._active = ActiveProject(project, self.options, trust, model, environment)
        self._active.on_trust = self._reconfigure
        asking = Approvals(approvals or ("always" if approver else "never"), approver)
        self._services = SharedServices(
            self.options, environment, models, self._active, asking, list(custom), ask_input
        )
        if self._services.lacks_sandbox and approver is None:
            self._services.store.close()
            raise HandrailError(f"Nothing was run. {self._services.sandbox.remedies}")
        if on_event:
            self.subscribe(on_event)
        self.id = self._services.store.id
        self._agent = self._build_agent()
        self._started = False
        self._runner: asyncio.Runner | None = None

    @classmethod
    def from_options(cls, options: ConversationOptions, **callbacks: Any) -> Self:
        """Open a conversation from its data. `callbacks` are the other arguments."""
        data = {each.name: getattr(options, each.name) for each in fields(options)}
        return cls(**data | callbacks)

    @property
    def project(self) -> Project:
        return self._services.project

    @property
    def events(self) -> Sequence[Event]:
        """The saved events so far, those from before a resume included."""
        return self._services.store.events

    @property
    def model(self) -> str:
        return self._agent.state.model.name

    @property
    def effort(self) -> Effort | None:
        """How hard the model reasons. None leaves it as in OpenHands."""
        return self._services.effort

    @effort.setter
    def effort(self, level: Effort | None) -> None:
        require_choice("effort", level or EFFORTS[0], EFFORTS)
        self._services.effort = level

    @property
    def sandbox(self) -> SandboxStatus:
        return self._services.sandbox.status

    @property
    def permissions(self) -> Permissions:
        """What the user always allows in this project."""
        return self._services.permissions

    @property
    def has_open_question(self) -> bool:
        """Whether a call waits for approval. After a resume, `proceed` asks about it again."""
        return self._agent.state.has_open_question

    @property
    def usage(self) -> Usage:
        return self._agent.state.usage

    @property
    def context(self) -> tuple[int, int | None]:
        """The tokens that the history takes up, and those that the model has room for."""
        state = self._agent.state
        return state.history.tokens, state.model.context_window

    @property
    def servers(self) -> list[ServerStatus]:
        """Each MCP server's state, once the conversation has started."""
        return self._services.mcp.statuses()

    async def wait_for_model(self) -> None:
        """Wait until the model's client has loaded, which is slow the first time in a process."""
        await self._agent.state.load_model()

    async def wait_for_servers(self) -> None:
        """Wait until each MCP server that is connecting is ready or has failed."""
        await self._services.mcp.settle()

    @property
    def busy(self) -> bool:
        return self._services.task.busy

    @property
    def approvals(self) -> Mode:
        return self._services.approvals.mode

    @approvals.setter
    def approvals(self, mode: Mode) -> None:
        require_choice("approvals", mode, MODES)
        self._services.approvals.mode = mode
        self._services.sandbox.read_only = mode == "plan"

    def subscribe(self, subscriber: Subscriber) -> Callable[[], None]:
        """Call `subscriber` with each event from now on. Returns a function to stop."""
        self._services.stream.subscribers.append(subscriber)
        return lambda: self._services.stream.subscribers.remove(subscriber)

    def set_secrets(self, secrets: Mapping[str, str]) -> None:
        """Give the agent's shell these variables from its next command on, and redact them."""
        if not all(name.isascii() and name.isidentifier() for name in secrets):
            raise HandrailError("A secret's name must be one that a shell variable can have.")
        if any("\0" in value for value in secrets.values()):
            raise HandrailError("A secret cannot contain a NUL character.")
        self.redact(*secrets.values())
        self._services.secrets.update(secrets)

    def redact(self, *values: str) -> None:
        """Keep these out of all that is sent, shown, logged or saved from now on."""
        self._services.keys.update(value for value in values if len(value) >= MIN_SECRET_LENGTH)

    def register_agent(self, name: str, factory: Factory, description: str) -> None:
        """Add a type of sub-agent. `factory` is given the name of the parent's model."""
        self._services.roles.register(name, factory, description)

    def register_file_agents(self, directory: str | PathLike[str]) -> list[str]:
        """Add the agents of another project, and return the names that were free."""
        return self._services.roles.add_files(self._active.load_agents(directory))

    def trust_question(self) -> str | None:
        """With `trust="later"`, return the list to show the user before the start, if any.

        Call `grant_trust` on a yes. Otherwise the conversation starts without the project's links
        and policy, or refuses to start if the project would execute something.
        """
        return self._active.question()

    def grant_trust(self, *, remember: bool) -> None:
        """Trust what `trust_question` listed, for this conversation or from now on."""
        self._active.grant(remember=remember)

    async def send(self, text: str, images: Sequence[str] = ()) -> Result:
        """Run one turn. `images` are data URLs. A turn that fails says so in its result."""
        _validate_message(text, images)
        return await self._run_turn(partial(self._agent.turn, text, images), is_new=True)

    def run(self, text: str, images: Sequence[str] = ()) -> Result:
        """Run one turn like `send`, in a program that has no event loop."""
        return self._event_loop().run(self.send(text, images))

    async def post(self, text: str, images: Sequence[str] = ()) -> None:
        """Add a message for `proceed` to act on. Raises if a prompt hook refuses it."""
        _validate_message(text, images)
        self._begin_turn()
        await self._run_exclusive(partial(self._agent.post, text, images))

    async def proceed(self) -> Result:
        """Go on with the last turn: after `post` or `pause`, or to be asked its open question."""
        if not self._agent.state.history.messages and not self._services.steering:
            raise HandrailError("There is nothing to go on with. Send a message first.")
        return await self._run_turn(partial(self._agent.turn, None), is_new=False)

    async def run_setup(self) -> None:
        """With `setup`, run `setup.sh` now and not with the first message. Raises if it fails."""
        await self._run_exclusive(partial(run_setup_script, self._agent.state))

    async def run_command(self, command: str) -> Result:
        """Run the user's own command in the agent's shell. The model sees it with the next turn."""
        _validate_message(command)
        return await self._run_turn(partial(self._agent.run_command, command), is_new=True)

    async def execute(self, command: str, *, timeout: float) -> CommandResult:
        """Run the caller's command in the sandbox. No hook, guard or model sees it."""
        self.start()
        done = await self._services.workspace.run(["bash", "-c", command], timeout=timeout)
        return redact_keys(done, self._services.keys)

    async def ask_model(self, instructions: str, question: str, images: Sequence[str] = ()) -> str:
        """Return the model's reply to one request, without the history or tools."""
        return await self._agent.state.ask_model(instructions, question, images)

    async def end_session(self) -> None:
        """Run the SessionEnd hooks and close the shell. A later turn starts a new session."""
        await self._run_exclusive(self._agent.end_session)

    def steer(self, text: str) -> None:
        """Add a message at the next tool boundary, from any thread. Between turns, it waits."""
        _validate_message(text)
        self._services.steering.append(text)

    @property
    def steering(self) -> tuple[str, ...]:
        """The messages that `steer` has yet to deliver."""
        return tuple(self._services.steering)

    def take_steering(self) -> list[str]:
        """Take back the messages that `steer` has yet to deliver."""
        waiting = self._services.steering
        return [waiting.popleft() for _ in range(len(waiting))]

    def interrupt(self) -> None:
        """End the turn under way and its command, from any thread. The conversation can go on."""
        self._services.task.interrupt()

    def pause(self) -> None:
        """End the turn under way once its current step is done, from any thread."""
        self._services.pausing = True

    async def condense(self, focus: str = "") -> bool:
        """Summarise the older messages now, minding `focus`, and say whether there were any."""
        self._begin_turn(is_new=False)
        return bool(await self._run_exclusive(partial(self._agent.condense, focus)))

    def clear(self) -> None:
        """Have the model forget the conversation so far. `undo` brings it back."""
        self._require_idle()
        close_unanswered_calls(self._agent.state)
        self._begin_turn()
        self._agent.state.emit(Cleared())

    def diff(self) -> tuple[Diff, ...]:
        """Return the agent's changes to files, apart from those that were undone."""
        turns = {event.turn for event in self.events} - undone_turns(self.events)
        return self._services.changes.diff(turns)

    def undo(self) -> Undone:
        """Revert the last turn's files and history. Later edits by the user are kept."""
        self._require_idle()
        close_unanswered_calls(self._agent.state)
        return undo_last_turn(self._agent.state)

    def switch_model(self, model: str | ModelChoice | None = None) -> None:
        """Go on with another model, or with None with what the settings choose by now."""
        models = self._services.models
        models.switch(model)
        self._agent.state.model = models.current
        self._active.switch_model(self.model)

    def start(self) -> None:
        """Begin loading the model and the servers, without waiting. `send` does so if need be."""
        if self._started:
            return
        self._active.close_question()
        self._started = True
        state, services = self._agent.state, self._services
        services.reaper.start_watchdog()
        if isinstance(state.model, RemoteModel):
            state.model.warm_up()
        services.mcp.start(self.project.mcp_servers)
        started = Started(
            root=str(self.project.root),
            model=self.model,
            replayed=services.models.is_replay,
            resumed=bool(self.options.resume),
            sandbox=self.sandbox,
        )
        state.emit(started)
        for text in services.warnings():
            state.emit(Notice(text))

    async def aclose(self) -> None:
        """Run the SessionEnd hooks, and end every process that the conversation started.

        A question that is open stays so, for a resume.
        """
        if self._services.closing:
            return
        self._services.closing = True
        try:
            await self._services.task.stop()
            await self._agent.end_session()
        finally:
            await self._services.close()
        self._services.task.raise_failure()

    def close(self) -> None:
        if not self._services.closing:
            with self._event_loop() as runner:
                runner.run(self.aclose())

    def __enter__(self) -> Self:
        self._event_loop()
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *failure: object) -> None:
        await self.aclose()

    def _event_loop(self) -> asyncio.Runner:
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            self._runner = self._runner or asyncio.Runner()
            return self._runner
        raise HandrailError("An event loop is running, so use `async with` and `await send(…)`.")

    def _reconfigure(self) -> None:
        self._services.configure()
        self._agent = self._build_agent()

    def _build_agent(self) -> Agent:
        services, options = self._services, self.options
        role = Role(
            tools=options.allowed_tools,
            all_servers=True,
            max_steps=options.max_steps,
            max_cost=options.max_cost,
        )
        model, hooks = services.models.current, self.project.hooks
        return build_agent(AgentState(services, role, model, hooks, self.id))

    def _begin_turn(self, *, is_new: bool = True) -> None:
        """Number what follows. Nothing may join a turn that was undone, or it would be lost."""
        self._require_idle()
        ids = self._services.store.ids
        if is_new or ids.turn in undone_turns(self.events):
            self._services.tasks_this_turn = 0
            ids.turn += 1

    async def _run_turn(self, turn: Callable[[], Awaitable[Result]], *, is_new: bool) -> Result:
        async def run() -> Result:
            try:
                return await turn()
            finally:
                await self._services.changes.settle()

        self._require_idle()
        self.start()
        self._begin_turn(is_new=is_new)
        self._services.pausing = False
        earlier = len(self.events)
        if result := await self._run_exclusive(run):
            return result
        ends = (e for e in self.events[earlier:] if isinstance(e, Result) and not e.agent)
        return next(ends, None) or self._agent.end("interrupted", "Interrupted.")

    async def _run_exclusive(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T | None:
        """Run `work` as the task that `interrupt` cancels. Return None if it did."""
        self._require_idle()
        self.start()
        return await self._services.task.run(work())

    def _require_idle(self) -> None:
        if self._services.closing:
            raise HandrailError("The conversation is closed.")
        if self.busy:
            raise HandrailError("The conversation is busy.")


def _validate_message(text: str, images: Sequence[str] = ()) -> None:
    if not text.strip() and not images:
        raise HandrailError("The message is empty.")
    if not all((found := _IMAGE.fullmatch(url)) and len(found[1]) % 4 == 0 for url in images):
        raise HandrailError("An image must be a data URL, such as data:image/png;base64,….")
