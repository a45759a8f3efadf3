"""The services that an agent shares with its sub-agents: the store, hooks, MCP servers, models."""

import asyncio
import fnmatch
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from handrail.agent.approvals import Approvals
from handrail.agent.changes import ChangeTracker
from handrail.agent.commit_gate import install_commit_gate
from handrail.agent.event_ids import E
from handrail.agent.events import Event, Notice, TransientEvent
from handrail.agent.mcp.pool import McpPool
from handrail.agent.models.base import Model
from handrail.agent.models.choice import ModelChoice, resolve_endpoint, subagent_choice
from handrail.agent.models.remote import RemoteModel
from handrail.agent.options import ConversationOptions
from handrail.agent.permissions import Permissions
from handrail.agent.policies import GuardPolicies
from handrail.agent.project_trust import format_diagnostic
from handrail.agent.roles import Roles
from handrail.agent.sandboxing import Sandbox
from handrail.agent.skill_activator import AskInput, SkillActivator
from handrail.agent.store import EventStore
from handrail.agent.tools.base import Tool
from handrail.agent.tree_state import describe_tree
from handrail.agent.turn_task import TurnTask
from handrail.agent.workspace import Workspace
from handrail.config.values import Project
from handrail.credentials.environment import child_environment, model_keys
from handrail.credentials.key_redaction import redact_keys
from handrail.credentials.shell_environment import shell_environment
from handrail.hooks.runner import HookRunner
from handrail.hooks.trust import ScriptWatch
from handrail.process.reaper import ProcessReaper
from handrail.process.runner import CommandRunner, uninterruptible
from handrail.toolcalls.names import BUILT_IN_TOOLS

Subscriber = Callable[[Event], object]


@dataclass
class SharedServices:
    options: ConversationOptions
    parent_environment: Mapping[str, str]  # with the model's keys, unlike `environment`
    project: Project
    store: EventStore
    model: Model
    choice: ModelChoice | None  # None when the model is replayed
    approvals: Approvals
    custom_tools: list[Tool[Any]]
    ask_input: AskInput | None
    policy_trusted: bool = False  # the project's policy may replace the guard's default
    subscribers: list[Subscriber] = field(default_factory=list)
    scripts: ScriptWatch = field(default_factory=ScriptWatch)
    steering: deque[str] = field(default_factory=deque)  # the user's messages for the next step
    secrets: dict[str, str] = field(default_factory=dict, repr=False)  # for the agent's shell
    tasks_this_turn: int = 0
    pausing: bool = False  # the turn is to end before its next step
    closing: bool = False

    def __post_init__(self) -> None:
        api_key = self.choice.api_key if self.choice else None
        self.keys = set(model_keys(self.parent_environment, api_key))
        self.effort = self.options.effort
        self.task = TurnTask()
        self.reaper = ProcessReaper()
        inherited = child_environment(self.parent_environment, self.keys)
        self.environment = {**inherited, self.reaper.marker_variable: "1"}
        self.guard = GuardPolicies(self.project.root, trusted=self.policy_trusted)
        passed = [*self.options.pass_env, *self.guard.passed_variables()]
        self.shell_environment = shell_environment(
            self.environment, self.parent_environment, passed
        )
        root, saved_output = self.project.root, self.store.path.with_name("observations")
        readable = [saved_output, *self.store.plugins]
        self.pending_setup = self.project.setup_script if self.options.setup else None
        if self.options.setup and (script := self.project.pre_commit_script):
            readable.append(git_hooks := self.store.path.with_name("git-hooks"))
            self.shell_environment |= install_commit_gate(script, git_hooks, self.shell_environment)
        self.sandbox = Sandbox(
            root,
            mode=self.options.sandbox,
            network=self.options.network,
            environment=self.shell_environment,
            trusted=self.policy_trusted,
            readable=readable,
            hidden=self.options.hidden,
        )
        self.sandbox.read_only = self.approvals.mode == "plan"
        self.workspace = Workspace(
            root, self.shell_environment, saved_output, self.sandbox, self.secrets
        )
        self.changes = ChangeTracker(
            root,
            self.store,
            self.notify,
            enabled=self.options.checkpoints and not self.options.scratch,
        )
        self.permissions = Permissions(root)
        # This keeps an installed handrail-hook from recording everything a second time.
        for_hooks = {**self.environment, "HANDRAIL_IN_PROCESS": "1"}
        servers = [server.name for server in self.project.mcp_servers]
        self.hooks = HookRunner(
            self.project.root, environment=for_hooks, servers=servers, scripts=self.scripts
        )
        self._inline = CommandRunner(self.project.root, self.environment)
        self.activator = SkillActivator(self.project, self._inline, self.ask_input, self.scripts)
        reserved = [*BUILT_IN_TOOLS, *(tool.name for tool in self.custom_tools)]
        self.mcp = McpPool(self.project.root, self.environment, self.notify, reserved, self.scripts)
        self.roles = Roles(self.project)
        self._models = {self.model.name: self.model}
        self._earlier_choices: list[ModelChoice] = []
        self._opened_models = [self.model]
        self._last_save_worked = True
        self._building = asyncio.Lock()

    @property
    def is_replay(self) -> bool:
        return self.choice is None

    @property
    def lacks_sandbox(self) -> bool:
        """Whether a sandbox is wanted and no backend works."""
        return self.sandbox.status.backend == "none" and self.options.sandbox != "off"

    @cached_property
    def tree_state(self) -> "asyncio.Task[str]":
        """The branch and the uncommitted changes, read once: a changing prompt is not cached."""
        return asyncio.create_task(asyncio.to_thread(describe_tree, self.project.root))

    @property
    def withheld_variables(self) -> list[str]:
        """The names of the user's variables that the agent's shell does not get."""
        return sorted(self.parent_environment.keys() - self.shell_environment.keys())

    def warnings(self) -> Iterator[str]:
        """Yield what the user should know as the conversation starts."""
        if self.lacks_sandbox:
            yield f"You are asked before each command. {self.sandbox.remedies}"
        yield from self.guard.new_notices()
        for name in self.options.pass_env:
            if not fnmatch.filter(self.shell_environment, name):
                yield f"{name} is not set, so the agent's shell does not get it."
        for diagnostic in self.project.diagnostics:
            if diagnostic.severity != "note":
                yield format_diagnostic(diagnostic, self.project.root)

    def model_named(self, name: str) -> Model:
        """Return the model that a sub-agent asks for. A replay stands in for every model."""
        if self.choice is None:
            return self.model
        if name not in self._models:
            self._models[name] = self._open_model(self.choose(name))
        return self._models[name]

    def choose(self, model: str) -> ModelChoice:
        """Choose a model, with the URL and key that its provider last had here."""
        assert self.choice
        return subagent_choice(self.choice, model, *reversed(self._earlier_choices))

    def switch_model(self, choice: ModelChoice) -> None:
        self.model = self._open_model(choice)
        self._earlier_choices += filter(None, [self.choice])
        self.choice = choice
        self._models = {self.model.name: self.model}

    def stamp(self, event: E) -> E:
        """Make an event ready to publish: redact the model's keys, and give it its ids."""
        return self.store.ids.stamp(redact_keys(event, self.keys))

    def publish(self, event: Event) -> None:
        """Save an event, then send it to the subscribers, so a resume knows all that was shown."""
        if not isinstance(event, TransientEvent):
            self._save(event)
        self._broadcast(event)

    def notify(self, text: str) -> None:
        self.publish(self.stamp(Notice(text=text, conversation=self.store.id)))

    async def prepare_sandbox(self) -> None:
        """Build its policy off the event loop, since that searches the project and runs git."""
        async with self._building:
            await uninterruptible(asyncio.to_thread(self.sandbox.confinement))

    async def close(self) -> None:
        try:
            await self.hooks.close()
            self._inline.close()
            await self.mcp.close()
            for model in self._opened_models:
                await model.close()
        finally:
            await asyncio.to_thread(self.reaper.kill_all)
            await asyncio.to_thread(self.sandbox.close)
            self.store.close()

    def _open_model(self, choice: ModelChoice) -> Model:
        model = RemoteModel(resolve_endpoint(choice, self.parent_environment))
        self.keys |= model_keys({}, choice.api_key)
        self._opened_models.append(model)
        return model

    def _save(self, event: Event) -> None:
        try:
            self.store.add(event)
        except OSError as error:
            if self._last_save_worked:
                text = f"The conversation is not being saved to {self.store.path}: {error}"
                self._broadcast(Notice(text, conversation=self.store.id, turn=self.store.ids.turn))
            self._last_save_worked = False
        else:
            self._last_save_worked = True

    def _broadcast(self, event: Event) -> None:
        for subscriber in list(self.subscribers):
            try:
                subscriber(event)
            except Exception as error:  # noqa: BLE001 (`send` raises it again)
                # Raised here, it would pass for a failure of the model or of a tool.
                self.task.fail(error)
