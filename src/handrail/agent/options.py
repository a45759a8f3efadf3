"""The settings of a conversation as plain data, which can be sent to another process."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, get_args
from uuid import UUID

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from handrail.agent.approvals import MODES, Mode
from handrail.agent.models.base import EFFORTS, Effort
from handrail.config.values import McpServer
from handrail.errors import HandrailError
from handrail.process.sandbox.policy import SandboxMode

MAX_STEPS = 500


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True, slots=True, kw_only=True)
class ConversationOptions:
    """The arguments of `Conversation` that are not functions.

    Where `api_key` and `environment` are None, the process that runs the conversation uses its
    own, so the JSON holds no secret that was not put there.
    """

    project: Path
    model: str | None = None
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    effort: Effort | None = None
    replay: Path | None = None  # a file of turns, in place of the model
    trust: bool = False
    sandbox: SandboxMode = "workspace"
    network: bool = False
    hidden: tuple[Path, ...] = ()  # more folders that the sandbox hides
    setup: bool = False  # run the project's setup.sh first, and hold commits to its pre-commit.sh
    mcp_servers: tuple[McpServer, ...] = field(default=(), repr=False)
    approvals: Mode | None = None  # None is "always" with an approver, else "never"
    use_permissions: bool = True  # False asks even about what the user always allows
    resume: str | None = None  # a saved conversation's id, or "last"
    max_steps: int = MAX_STEPS  # in each turn
    max_cost: float | None = None  # dollars, for the whole conversation
    condense_at: int | None = None  # tokens
    pass_env: tuple[str, ...] = ()  # the secret variables that the agent's shell may have
    environment: Mapping[str, str] | None = field(default=None, repr=False)

    # For the server, the launcher and jobs.
    plugins: tuple[Path, ...] = ()  # folders, which the caller trusts; a resume brings them back
    allowed_tools: tuple[str, ...] | None = None  # of the built-in ones, for sub-agents too
    may_escalate: bool = True  # False denies a call that would leave the sandbox, asking nobody
    without_skills: tuple[str, ...] = ()  # their copies outside the project are left out and hidden
    new_id: UUID | None = None  # the id of a new conversation
    checkpoints: bool = True  # copies of the files, for `diff` and `undo`
    scratch: Path | None = None  # a folder to save it in, unlisted and without checkpoints

    @property
    def is_trial(self) -> bool:
        """Whether it evaluates a skill, and so says nothing of how skills are really used."""
        return bool(self.without_skills)

    def __post_init__(self) -> None:
        require_choice("sandbox", self.sandbox, get_args(SandboxMode))
        require_choice("effort", self.effort or EFFORTS[0], EFFORTS)
        require_choice("approvals", self.approvals or MODES[0], MODES)
        if self.max_steps < 1:
            raise HandrailError("max_steps must be at least 1.")
        if any("=" in name for name in self.pass_env):  # not quoted, as it holds the secret
            raise HandrailError("--env and pass_env take a variable's name, without its value.")

    def to_json(self) -> str:
        return TypeAdapter(type(self)).dump_json(self).decode()

    @classmethod
    def from_json(cls, text: str) -> Self:
        try:
            return TypeAdapter(cls).validate_json(text)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"])) or "JSON"
            raise HandrailError(f"The options are not valid: {where}: {first['msg']}.") from None


def require_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise HandrailError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
