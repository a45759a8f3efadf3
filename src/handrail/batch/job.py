"""What a job is and what comes of it, as plain data that can be sent to another machine."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from handrail.agent.events import Event, Status, Usage
from handrail.agent.models.base import Effort
from handrail.agent.options import MAX_STEPS
from handrail.edits import File
from handrail.errors import HandrailError
from handrail.process.sandbox.policy import SandboxMode

JobStatus = Status | Literal["timeout"]
# These say nothing about the agent's work, so it is not verified, and the job is run again.
UNSETTLED = ("error", "timeout", "cost_limit", "interrupted")
TIMEOUT = 3600  # seconds
OVER_BUDGET = "Stopped, as the run has reached --max-cost."


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """How the agent runs in every job. It holds no key: each worker uses its own."""

    model: str | None = None
    base_url: str | None = None
    effort: Effort | None = None
    replay: bytes | None = None  # the file's content
    trust: bool = False
    setup: bool = False  # a setup.sh that is not trusted fails the job, and is not just skipped
    sandbox: SandboxMode = "workspace"
    network: bool = False
    pass_env: tuple[str, ...] = ()
    max_steps: int = MAX_STEPS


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
    ask: Callable[..., Awaitable[str]]  # as `Conversation.ask_model`
    out: Path  # the files that the grader leaves here go to the job's folder


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    """One task in one fresh clone. Paths in the clone are relative to the project's folder."""

    name: str  # its folder in the output folder, which may hold slashes
    task: str
    source: str | None = None  # a path or a git URL; None for an empty repository
    remove: tuple[str, ...] = ()  # taken out first, and the git history with them
    files: Mapping[str, File] = field(default_factory=dict)  # then these are committed
    hidden: tuple[Path, ...] = ()  # absolute paths that the sandbox hides, where they exist
    without_skills: tuple[str, ...] = ()  # of the worker's user
    verify: str | None = None
    verify_files: Mapping[str, File] = field(default_factory=dict)  # added after the agent's turn
    # It returns JSON data. Use a frozen dataclass: it is pickled, and its repr identifies the job.
    grader: Callable[[Attempt], Awaitable[Any]] | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Origin:
    """Where a worker gets a job's source: from `location`, from `bundle`, or as plain `files`."""

    location: str = ""
    ref: str = "HEAD"
    bundle: bytes = b""
    shallow: bytes = b""  # the commits at which the bundle's history ends
    files: Mapping[str, File] = field(default_factory=dict)
    folder: str = ""  # the project's, inside the repository
    trusted: frozenset[str] = frozenset()  # digests of what the user has trusted in it
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Order:
    """All that a worker is sent. The job's `source`, which may hold a token, is taken out."""

    job: Job
    origin: Origin
    settings: Settings
    timeout: float


@dataclass(frozen=True, slots=True)
class Report:
    """All that a worker sends back."""

    result: JobResult
    events: Sequence[Event] = ()
    patch: bytes = b""
    verify_output: str = ""
    files: Mapping[str, bytes] = field(default_factory=dict)  # the grader's

    @classmethod
    def failed(cls, job: Job, status: JobStatus, message: str) -> Self:
        return cls(JobResult(name=job.name, status=status, message=message))

    @classmethod
    def of_error(cls, job: Job, error: Exception) -> Self:
        kind = "" if isinstance(error, HandrailError) else f"{type(error).__name__}: "
        return cls.failed(job, "error", f"{kind}{error}")
