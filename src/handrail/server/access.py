"""A client's own commands and file transfers, under the sandbox and the guard of their project."""

import asyncio
import os
import re
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException

from handrail.agent.confinement.sandbox import Sandbox
from handrail.agent.policies import GuardPolicies
from handrail.agent.workspace import Workspace
from handrail.credentials.environment import child_environment, model_keys
from handrail.credentials.key_redaction import redact_keys
from handrail.credentials.shell_environment import shell_environment
from handrail.guard.pre_tool import check_call
from handrail.hooks.payloads import Payload, payload
from handrail.hooks.trust import policy_is_trusted
from handrail.places import state_dir
from handrail.process.reaper import ProcessReaper
from handrail.record.recorder import Recorder
from handrail.server.host import Host
from handrail.server.settings import Settings

_MARKS = (".git", ".handrail", ".openhands")
_SESSION = uuid.uuid4()  # with a project's path, it names these calls in the audit log


@dataclass(frozen=True)
class Access:
    workspace: Workspace
    _guard: GuardPolicies
    _recorder: Recorder
    _secrets: list[str]

    async def require(self, tool: str, cwd: Path | None = None, **arguments: Any) -> Payload:
        """Raise unless the guard would let the agent make this call unasked. Log it either way."""
        root, environment = self.workspace.root, self.workspace.environment
        given = redact_keys(arguments, self._secrets)
        call = payload(
            "PreToolUse", self._recorder.session_id, root, tool_name=tool, tool_input=given
        )
        options: dict[str, Any] = {"environment": environment, "default": self._guard.with_default}
        decision = await asyncio.to_thread(
            check_call, self._recorder, call, cwd=str(cwd or root), **options
        )
        if decision:
            raise HTTPException(403, decision.reason)
        return call

    def log_result(self, call: Payload, response: Payload) -> None:
        result = redact_keys(response, self._secrets)
        self._recorder.record(call | {"event_type": "PostToolUse", "tool_response": result})


@asynccontextmanager
async def open_access(host: Host, folder: Path, command: str = "") -> AsyncIterator[Access]:
    """Yield access to the project that holds `folder`. What was started there ends afterwards.

    The root reaches none of the projects in it, so a `command` there that names one gets that.
    """
    hosted = list(host.by_id.values())
    known = {each.record.workspace for each in hosted}
    secrets = [host.settings.key, *(value for each in hosted for value in each.secret_values)]
    reaper = ProcessReaper()
    root, hidden = await asyncio.to_thread(_scope, host.settings, folder, known, command)
    access = await asyncio.to_thread(_open, host.settings, root, hidden, secrets, reaper)
    try:
        yield access
    finally:
        await asyncio.to_thread(_close, access, reaper)


def _open(
    settings: Settings, root: Path, hidden: list[Path], secrets: list[str], reaper: ProcessReaper
) -> Access:
    options = settings.defaults
    root.mkdir(exist_ok=True)
    inherited = {**child_environment(os.environ), reaper.marker_variable: "1"}
    trusted = options.trust or policy_is_trusted(root)
    guard = GuardPolicies(root, trusted=trusted)
    passed = [*options.pass_env, *guard.passed_variables()]
    environment = shell_environment(inherited, os.environ, passed)
    sandbox = Sandbox(
        root,
        mode=options.sandbox,
        network=options.network,
        environment=environment,
        trusted=trusted,
        hidden=hidden,
    )
    sandbox.confinement()  # built now, off the event loop
    reaper.start_watchdog()
    return Access(
        Workspace(root, environment, Path(state_dir(), "server-output"), sandbox),
        guard,
        Recorder(str(uuid.uuid5(_SESSION, ascii(root))), str(root)),
        [*secrets, *model_keys(os.environ)],
    )


def _close(access: Access, reaper: ProcessReaper) -> None:
    reaper.kill_all()
    access.workspace.sandbox.close()


def _scope(
    settings: Settings, folder: Path, known: set[Path], command: str
) -> tuple[Path, list[Path]]:
    """Return the project whose sandbox and guard apply, and what is hidden from it."""
    root, inner = settings.root, []
    project = _project_of(folder, root, known)
    if project == root and not (root / ".git").exists():  # a repository is one project
        marks = (
            path for mark in _MARKS for up in ("*", "*/*") for path in root.glob(f"{up}/{mark}")
        )
        found = {_project_of(mark.parent, root, known) for mark in marks} | known
        inner = [each for each in found - {root} if each.is_dir() and each == each.resolve()]
        named = sorted(each for each in inner if _is_named(each, root, command))
        if named and folder == root and named[-1].is_relative_to(named[0]):
            project, inner = named[-1], []
    return project, [*settings.hidden_from(project), *inner]


def _is_named(project: Path, root: Path, command: str) -> bool:
    """Whether a command in the root has a path into `project`. A wrong guess opens no other."""
    name, top = re.escape(str(project.relative_to(root))), re.escape(str(root))
    return bool(re.search(rf"(?<![\w./-])({top}/|\./)?{name}(?![\w.-])", command))


def _project_of(folder: Path, root: Path, known: set[Path]) -> Path:
    """Return the nearest workspace or repository around `folder`, or else its top folder."""
    around = [root]
    for name in folder.relative_to(root).parts:
        if name.startswith("."):  # as a project of its own, `.git` would be writable
            break
        around.append(around[-1] / name)
    for each in reversed(around):
        if each in known or any(os.path.lexists(each / mark) for mark in _MARKS):
            return each
    return around[:2][-1]
