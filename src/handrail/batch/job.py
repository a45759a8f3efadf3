"""What a job is and what comes of it, as plain data that can be sent to another machine."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from handrail.agent.events import Event, Status, Usage
from handrail.agent.models.base import Effort
from handrail.edits import File
from handrail.process.sandbox.policy import SandboxMode

JobStatus = Status | Literal["timeout"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """How the agent runs in every job. It holds no key: each worker uses its own."""

    model: str | None = None
    base_url: str | None = None
    effort: Effort | None = None
    replay: bytes | None = None  # the file's content
    trust: bool = False
    setup: bool = False  # run setup.sh even in a source that is not trusted
    sandbox: SandboxMode = "workspace"
    network: bool = False
    pass_env: tuple[str, ...] = ()
    max_steps: int = 500


@dataclass(frozen=True, slots=True, kw_only=True)
class JobResult:
    name: str
    status: JobStatus
    message: str  # the agent's answer, or why there is none
    verified: bool | None = None  # None if no command ran
    patch: str | None = None  # its path in the output folder, if anything changed
    commit: str | None = None  # of the source, to which the patch applies
    usage: Usage = field(default_factory=Usage)  # the agent's, without the grader's
    seconds: float = 0.0  # of the agent's turn
    notes: tuple[str, ...] = ()  # what was left out or switched off
    grading: Any = None  # what the grader returned


@dataclass(frozen=True, slots=True, kw_only=True)
class Attempt:
    """What a grader is shown, on the worker."""

    root: Path  # the agent wrote what is in it, links included
    result: JobResult
    events: Sequence[Event]
    patch: bytes
    verify_output: str
    ask: Callable[[str, str], Awaitable[str]]  # the model's reply to instructions and a question


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    """One task in one fresh clone. Paths in the clone are relative to the project's folder."""

    name: str  # its folder in the output folder, which may hold slashes
    task: str
    source: str | None = None  # a path or a git URL; None for an empty repository
    remove: tuple[str, ...] = ()  # taken out first, and the git history with them
    files: Mapping[str, File] = field(default_factory=dict)  # then these are committed
    hidden: tuple[Path, ...] = ()  # absolute paths that the sandbox hides, where they exist
    verify: str | None = None
    verify_files: Mapping[str, File] = field(default_factory=dict)  # added after the agent's turn
    # It returns JSON data. Use a frozen dataclass: it is pickled, and its repr identifies the job.
    grader: Callable[[Attempt], Awaitable[Any]] | None = None
