"""The services that an agent shares with its sub-agents: the store, hooks, MCP servers, models."""

import asyncio
import fnmatch
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from handrail.agent.active_project import ActiveProject
from handrail.agent.approvals import Approvals
from handrail.agent.changes import ChangeTracker
from handrail.agent.commit_gate import install_commit_gate
from handrail.agent.confinement.sandbox import Sandbox
from handrail.agent.mcp.pool import McpPool
from handrail.agent.model_pool import ModelPool
from handrail.agent.options import ConversationOptions
from handrail.agent.permissions import Permissions
from handrail.agent.policies import GuardPolicies
from handrail.agent.project_trust import format_diagnostic
from handrail.agent.roles import Roles
from handrail.agent.skill_activator import AskInput, SkillActivator
from handrail.agent.store import EventStore
from handrail.agent.stream import EventStream
from handrail.agent.tools.base import Tool
from handrail.agent.tree_state import describe_tree
from handrail.agent.turn_task import TurnTask
from handrail.agent.workspace import Workspace
from handrail.config.values import Project
from handrail.credentials.environment import child_environment
from handrail.credentials.shell_environment import shell_environment
from handrail.hooks.runner import HookRunner
from handrail.process.reaper import ProcessReaper
from handrail.process.runner import CommandRunner, uninterruptible
from handrail.toolcalls.names import BUILT_IN_TOOLS


@dataclass
class SharedServices:
    options: ConversationOptions
    parent_environment: Mapping[str, str]  # with the model's keys, unlike `environment`
    models: ModelPool
    active: ActiveProject
    approvals: Approvals
    custom_tools: list[Tool[Any]]
    ask_input: AskInput | None
    steering: deque[str] = field(default_factory=deque)  # the user's messages for the next step
    secrets: dict[str, str] = field(default_factory=dict, repr=False)  # for the agent's shell
    tasks_this_turn: int = 0
    pausing: bool = False  # the turn is to end before its next step
    closing: bool = False

    def __post_init__(self) -> None:
        options, root, plugins = self.options, self.project.root, self.active.plugin_folders
        self.keys = self.models.keys  # and all else that is redacted
        self.effort = options.effort
        self.task = TurnTask()
        self.store = EventStore(root, options.resume, options.scratch, options.new_id, plugins)
        self.stream = EventStream(self.store, self.keys, self.task.fail)
        self.reaper = ProcessReaper()
        inherited = child_environment(self.parent_environment, self.keys)
        self.environment = {**inherited, self.reaper.marker_variable: "1"}
        tracks = options.checkpoints and not options.scratch
        self.changes = ChangeTracker(root, self.store, self.stream.notify, enabled=tracks)
        self.permissions = Permissions(root)
        self.roles = Roles()
        self._inline = CommandRunner(root, self.environment)
        self._building = asyncio.Lock()
        self.configure()

    def configure(self) -> None:
        """Build what depends on how far the project is trusted. None of it has started yet."""
        project, scripts, root = self.project, self.active.scripts, self.project.root
        self.guard = GuardPolicies(root, trusted=self.active.policy_trusted)
        self._confine()
        self.pending_setup = project.setup_script if self.options.setup else None
        # This keeps an installed handrail-hook from recording everything a second time.
        for_hooks = {**self.environment, "HANDRAIL_IN_PROCESS": "1"}
        servers = [server.name for server in project.mcp_servers]
        self.hooks = HookRunner(root, environment=for_hooks, servers=servers, scripts=scripts)
        self.activator = SkillActivator(
            project, self._inline, self.ask_input, scripts, self.sandbox
        )
        reserved = [*BUILT_IN_TOOLS, *(tool.name for tool in self.custom_tools)]
        self.mcp = McpPool(root, self.environment, self.stream.notify, reserved, scripts)
        self.roles.use(project)

    def _confine(self) -> None:
        """Build the shell's environment, the sandbox, and the tools' workspace within it."""
        options, root = self.options, self.project.root
        passed = [*options.pass_env, *self.guard.passed_variables()]
        variables = shell_environment(self.environment, self.parent_environment, passed)
        saved_output = self.store.path.with_name("observations")
        readable = [saved_output, *self.store.plugins]
        if options.setup and (script := self.project.pre_commit_script):
            readable.append(git_hooks := self.store.path.with_name("git-hooks"))
            variables |= install_commit_gate(script, git_hooks, variables)
        self.shell_environment = variables
        self.sandbox = Sandbox(
            root,
            mode=options.sandbox,
            network=options.network,
            environment=variables,
            trusted=self.active.policy_trusted,
            readable=readable,
            hidden=(*options.hidden, *self.active.left_out),
        )
        self.sandbox.read_only = self.approvals.mode == "plan"
        self.workspace = Workspace(root, variables, saved_output, self.sandbox, self.secrets)

    @property
    def project(self) -> Project:
        return self.active.project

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

    async def prepare_sandbox(self) -> None:
        """Build its policy off the event loop, since that searches the project and runs git."""
        async with self._building:
            await uninterruptible(asyncio.to_thread(self.sandbox.confinement))

    async def close(self) -> None:
        try:
            await self.hooks.close()
            self._inline.close()
            await self.mcp.close()
            await self.models.close()
        finally:
            await asyncio.to_thread(self.reaper.kill_all)
            await asyncio.to_thread(self.sandbox.close)
            self.store.close()
