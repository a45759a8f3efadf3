"""`Conversation`: the public way to run the agent, for front ends and Python programs alike."""

import asyncio
import fnmatch
import os
import re
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import fields, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar

from handrail.agent.approvals import MODES, Approvals, Approver, Mode
from handrail.agent.events import Event, Notice, Result, Started, Usage
from handrail.agent.mcp.values import ServerStatus
from handrail.agent.models.base import Model
from handrail.agent.models.choice import choose_model, resolve_endpoint
from handrail.agent.models.remote import RemoteModel
from handrail.agent.models.replay import ReplayModel
from handrail.agent.options import MAX_STEPS, ConversationOptions
from handrail.agent.roles import Factory, Role
from handrail.agent.services import SharedServices, Subscriber
from handrail.agent.skill_activator import AskInput
from handrail.agent.state import AgentState
from handrail.agent.store import EventStore
from handrail.agent.subagents.spawn import build_agent
from handrail.agent.tools.function import FunctionTool
from handrail.config.context import label
from handrail.config.loader import load_project
from handrail.config.values import Diagnostic, McpServer, Project
from handrail.errors import HandrailError
from handrail.hooks.trust import policy_is_trusted, require_trust
from handrail.toolcalls.names import BUILT_IN_TOOLS

T = TypeVar("T")
_IMAGE = re.compile(r"data:image/[\w.+-]+;base64,([A-Za-z0-9+/]+={0,2})")


class Conversation:
    """Use it in `with` and call `run`, or in `async with` and await `send`.

    `trust` is True to let the project execute its hooks, servers and inline commands this once, or
    a function that is shown their list and whose yes is remembered. `approvals` says when
    `approver` is asked: by default, always. `resume` is a saved conversation's id, or "last".
    `max_steps` bounds each turn, and `max_cost` the whole conversation, in dollars. `pass_env`
    names the secret variables that the agent's shell may have. `environment` replaces `os.environ`.
    """

    def __init__(
        self,
        project: Project | str | PathLike[str] = ".",
        *,
        model: str | None = None,
        base_url: str | None = None,
        api_key: str | None = None,
        replay: str | PathLike[str] | None = None,
        trust: bool | Callable[[str], bool] = False,
        tools: Sequence[Callable[..., Any]] = (),
        mcp_servers: Sequence[McpServer] = (),
        on_event: Subscriber | None = None,
        approvals: Mode | None = None,
        approver: Approver | None = None,
        ask_input: AskInput | None = None,
        resume: str | None = None,
        max_steps: int = MAX_STEPS,
        max_cost: float | None = None,
        condense_at: int | None = None,
        pass_env: Sequence[str] = (),
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self.options = ConversationOptions(
            project=project.root if isinstance(project, Project) else Path(project).absolute(),
            model=model,
            base_url=base_url,
            api_key=api_key,
            replay=Path(replay).absolute() if replay else None,
            trust=trust is True,
            mcp_servers=tuple(mcp_servers),
            approvals=approvals,
            resume=resume,
            max_steps=max_steps,
            max_cost=max_cost,
            condense_at=condense_at,
            pass_env=(pass_env,) if isinstance(pass_env, str) else tuple(pass_env),
            environment=None if environment is None else dict(environment),
        )
        approvals = approvals or ("always" if approver else "never")
        environment = dict(os.environ if environment is None else environment)
        custom = [FunctionTool(function) for function in tools]
        names = [*BUILT_IN_TOOLS, *(tool.name for tool in custom)]
        if taken := [tool.name for tool in custom if names.count(tool.name) > 1]:
            raise HandrailError(f"There is already a tool named {taken[0]}.")
        choice = None if replay else choose_model(model, base_url, api_key, environment=environment)
        if choice:
            client: Model = RemoteModel(resolve_endpoint(choice, environment))
            model = choice.model
        else:
            client = ReplayModel(Path(replay or ""))
        if not isinstance(project, Project):
            project = load_project(project, model=model, environ=environment)
        # A project that the caller loaded may hold the instructions of every model family.
        skills = [s for s in project.skills if not model or (s.family or "") in model.lower()]
        self._trust = trust
        self._require_trust(project)
        servers = {server.name: server for server in (*project.mcp_servers, *mcp_servers)}
        self.project = replace(project, skills=tuple(skills), mcp_servers=tuple(servers.values()))
        self._services = SharedServices(
            options=self.options,
            parent_environment=environment,
            project=self.project,
            store=EventStore(project.root, resume),
            model=client,
            choice=choice,
            approvals=Approvals(approvals, approver),
            custom_tools=list(custom),
            ask_input=ask_input,
            policy_trusted=trust is True or policy_is_trusted(project.root),
            subscribers=[on_event] if on_event else [],
        )
        self.approvals = approvals
        self.id = self._services.store.id
        self.model = client.name
        role = Role(max_steps=max_steps, max_cost=max_cost)
        self._agent = build_agent(AgentState(self._services, role, client, project.hooks, self.id))
        self._started = self._closed = False
        self._runner: asyncio.Runner | None = None

    @classmethod
    def from_options(cls, options: ConversationOptions, **callbacks: Any) -> Self:
        """Open a conversation from its data. `callbacks` are the other arguments."""
        data = {each.name: getattr(options, each.name) for each in fields(options)}
        return cls(**data | callbacks)

    @property
    def events(self) -> Sequence[Event]:
        """The saved events so far, those from before a resume included."""
        return self._services.store.events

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

    @property
    def busy(self) -> bool:
        return self._services.task.busy

    @property
    def approvals(self) -> Mode:
        return self._services.approvals.mode

    @approvals.setter
    def approvals(self, mode: Mode) -> None:
        if mode not in MODES:
            raise HandrailError(f"approvals must be one of {', '.join(MODES)}, not {mode!r}.")
        self._services.approvals.mode = mode

    def subscribe(self, subscriber: Subscriber) -> Callable[[], None]:
        """Call `subscriber` with each event from now on. Returns a function to stop."""
        self._services.subscribers.append(subscriber)
        return lambda: self._services.subscribers.remove(subscriber)

    def register_agent(self, name: str, factory: Factory, description: str) -> None:
        """Add a type of sub-agent. `factory` is given the name of the parent's model."""
        self._services.roles.register(name, factory, description)

    def register_file_agents(self, directory: str | PathLike[str]) -> list[str]:
        """Add the agents of another project, and return the names that were free."""
        other = load_project(directory, environ=self._services.parent_environment)
        self._require_trust(Project(other.root, other.runtime, agents=other.agents))
        return self._services.roles.add_files(other.agents)

    async def send(self, text: str, images: Sequence[str] = ()) -> Result:
        """Run one turn. `images` are data URLs. A turn that fails says so in its result."""
        if not text.strip() and not images:
            raise HandrailError("The message is empty.")
        if not all((found := _IMAGE.fullmatch(url)) and len(found[1]) % 4 == 0 for url in images):
            raise HandrailError("An image must be a data URL, such as data:image/png;base64,….")
        earlier = len(self.events)
        if result := await self._run_exclusive(self._turn(text, images)):
            return result
        ends = (e for e in self.events[earlier:] if isinstance(e, Result) and not e.agent)
        return next(ends, None) or self._agent.end("interrupted", "Interrupted.")

    def run(self, text: str, images: Sequence[str] = ()) -> Result:
        """Run one turn like `send`, in a program that has no event loop."""
        return self._event_loop().run(self.send(text, images))

    async def condense(self) -> bool:
        """Summarise the older messages now, and say whether there were any."""
        return bool(await self._run_exclusive(self._agent.condense()))

    def interrupt(self) -> None:
        """End the turn under way, from any thread. The conversation can go on."""
        self._services.task.interrupt()

    def start(self) -> None:
        """Begin loading the model and the servers, without waiting. `send` does so if need be."""
        if self._started:
            return
        self._started = True
        state, services = self._agent.state, self._services
        services.reaper.start_watchdog()
        if isinstance(services.model, RemoteModel):
            services.model.warm_up()
        services.mcp.start(self.project.mcp_servers)
        root, resumed = str(self.project.root), bool(self.options.resume)
        started = Started(root=root, model=self.model, replayed=services.is_replay, resumed=resumed)
        state.emit(started)
        for name in self.options.pass_env:
            if not fnmatch.filter(services.shell_environment, name):
                state.emit(Notice(f"{name} is not set, so the agent's shell does not get it."))
        for diagnostic in self.project.diagnostics:
            if diagnostic.severity != "note":
                state.emit(Notice(_format_diagnostic(diagnostic, self.project.root)))

    async def aclose(self) -> None:
        """Run the SessionEnd hooks, and end every process that the conversation started."""
        if self._closed:
            return
        self._closed = True
        try:
            await self._services.task.stop()
            await self._agent.end_session()
        finally:
            await self._services.close()
        self._services.task.raise_failure()

    def close(self) -> None:
        if not self._closed:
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

    def _require_trust(self, project: Project) -> None:
        if refused := project.hooks_error:
            problem = _format_diagnostic(refused, project.root)
            raise HandrailError(f"Nothing runs without its hooks. {problem}")
        if self._trust is not True:
            require_trust(project, self._trust or None)

    async def _turn(self, text: str, images: Sequence[str]) -> Result:
        self._services.tasks_this_turn = 0
        self._services.store.ids.turn += 1
        return await self._agent.turn(text, images)

    async def _run_exclusive(self, work: Coroutine[Any, Any, T]) -> T | None:
        """Run `work` as the task that `interrupt` cancels. Return None if it did."""
        if self.busy or self._closed:
            work.close()
            raise HandrailError(f"The conversation is {'closed' if self._closed else 'busy'}.")
        self.start()
        return await self._services.task.run(work)


def _format_diagnostic(diagnostic: Diagnostic, root: Path) -> str:
    place = f"{label(diagnostic.path, root)}:{diagnostic.line}"
    return f"{place}: {diagnostic.message} {diagnostic.fix}"
