"""A conversation's events, which front ends show, the store saves and history is built from."""

import json
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic_core import from_json

from handrail.process.sandbox.policy import SandboxStatus
from handrail.text import count

Status = Literal[
    "finished",
    "blocked",  # a hook refused the prompt
    "stop_denied",  # the Stop hooks kept refusing
    "step_limit",
    "cost_limit",
    "stuck",
    "interrupted",
    "paused",  # by `pause`, or closed while a question was open; `proceed` goes on
    "error",
]
Outcome = Literal["ok", "failed", "running", "invalid", "denied", "rejected", "interrupted"]


@dataclass(frozen=True, slots=True)
class Text:
    """Part of a reply. `vendor` is what the provider wants back with it, such as a signature."""

    text: str
    type: Literal["text", "thinking"] = "text"
    vendor: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    tool: str
    arguments: str  # JSON as the model wrote it, so perhaps malformed
    type: Literal["call"] = "call"
    vendor: dict[str, Any] = field(default_factory=dict)
    key: str = ""  # unique in the conversation, unlike `id`, which providers reuse

    def parse(self) -> dict[str, Any]:
        """Return the arguments, or raise `ValueError`. Raw line breaks and lone surrogates pass.

        What could not be written as JSON again does not: NaN, or endless nesting.
        """
        try:
            lenient = json.loads(self.arguments.strip() or "{}", strict=False)
            strict = without_lone_surrogates(json.dumps(lenient, ensure_ascii=False))
            given = from_json(strict, allow_inf_nan=False)
        except RecursionError:
            raise ValueError("nested too deeply") from None
        if not isinstance(given, dict):
            raise ValueError("a JSON object is needed")
        return given


@dataclass(frozen=True, slots=True)
class Diff:
    path: str
    text: str  # unified


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens and cost. The four token counts are disjoint, so they add up to the total."""

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float | None = 0.0  # None once any request had no known price

    def __add__(self, other: "Usage") -> "Usage":
        ours, theirs = self.cost_usd, other.cost_usd
        return Usage(
            self.requests + other.requests,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            None if ours is None or theirs is None else ours + theirs,
        )

    @property
    def tokens(self) -> int:
        cached = self.cache_read_tokens + self.cache_write_tokens
        return self.input_tokens + self.output_tokens + cached

    def __str__(self) -> str:
        cost = "cost unknown" if self.cost_usd is None else f"${self.cost_usd:.4f}"
        return f"{count(self.tokens, 'token')}, {cost}"


@dataclass(frozen=True, slots=True, kw_only=True)
class BaseEvent:
    """The fields of every event. They are filled in when the event is emitted."""

    id: int = 0  # its position among the saved events, from 1; 0 for a transient event
    turn: int = 0  # the number of the user's turn, from 1; 0 before the first
    conversation: str = ""  # the id of the agent that emitted it: a sub-agent has its own
    agent: str | None = None  # a sub-agent's name
    parent_call: str | None = None  # the id of the call under which a sub-agent works
    parent_call_key: str | None = None  # and that call's key
    time: str = field(default_factory=lambda: datetime.now(UTC).isoformat())


@dataclass(frozen=True, slots=True)
class CallEvent(BaseEvent):
    """An event about one tool call. Match such events by `call_key`, never by `call_id`."""

    call_id: str
    call_key: str = field(default="", kw_only=True)


@dataclass(frozen=True, slots=True)
class Started(BaseEvent):
    """A conversation or a sub-agent begins, or is resumed."""

    root: str
    model: str
    replayed: bool = False
    resumed: bool = False
    parent: str | None = None  # the id of a sub-agent's parent
    task_id: str | None = None  # and what that parent calls it
    color: str | None = None  # as a sub-agent's file names it
    sandbox: SandboxStatus | None = None  # the main agent's, which binds its sub-agents too
    type: Literal["started"] = "started"


@dataclass(frozen=True, slots=True)
class Prompted(BaseEvent):
    text: str
    context: str = ""  # follows the text, for the model: skills and what hooks added
    images: tuple[str, ...] = ()  # data URLs
    source: Literal["user", "session_start", "stop_hook", "handrail"] = "user"
    withheld: bool = False  # stopped before the prompt hooks had passed it, so never sent
    type: Literal["prompt"] = "prompt"


@dataclass(frozen=True, slots=True)
class SkillActivated(BaseEvent):
    name: str
    reason: str
    text: str
    type: Literal["skill"] = "skill"


@dataclass(frozen=True, slots=True)
class Delta(BaseEvent):
    """A piece of the reply under way. `Replied` repeats it whole."""

    text: str
    thinking: bool = False
    type: Literal["delta"] = "delta"


@dataclass(frozen=True, slots=True)
class Retrying(BaseEvent):
    """The request failed and is sent again, so the deltas since the last reply are void."""

    reason: str
    seconds: float
    type: Literal["retry"] = "retry"


@dataclass(frozen=True, slots=True)
class Replied(BaseEvent):
    parts: tuple[Text | Call, ...]
    model: str
    usage: Usage
    cut_short: bool = False  # by the model's output limit
    type: Literal["reply"] = "reply"

    @property
    def text(self) -> str:
        return "".join(p.text for p in self.parts if isinstance(p, Text) and p.type == "text")

    @property
    def calls(self) -> list[Call]:
        return [part for part in self.parts if isinstance(part, Call)]


@dataclass(frozen=True, slots=True)
class ToolStarted(CallEvent):
    tool: str
    title: str  # the command, or the verb and path
    arguments: dict[str, Any]
    type: Literal["tool_call"] = "tool_call"

    @property
    def call(self) -> Call:
        return Call(self.call_id, self.tool, json.dumps(self.arguments), key=self.call_key)


@dataclass(frozen=True, slots=True)
class ToolProgress(CallEvent):
    """The latest line of a command that is taking a while."""

    text: str
    type: Literal["progress"] = "progress"


@dataclass(frozen=True, slots=True)
class ToolQueued(CallEvent):
    """The call begins or ceases to wait behind another agent's question."""

    waiting: bool
    type: Literal["queued"] = "queued"


@dataclass(frozen=True, slots=True)
class ApprovalRequested(CallEvent):
    """The call waits for a person. If no answer follows, a resumed conversation asks again."""

    reason: str = ""
    type: Literal["question"] = "question"


@dataclass(frozen=True, slots=True)
class Decided(CallEvent):
    """A person's answer to a request for approval."""

    approved: bool
    reason: str = ""
    type: Literal["approval"] = "approval"


@dataclass(frozen=True, slots=True)
class ToolFinished(CallEvent):
    tool: str
    outcome: Outcome
    text: str
    context: str = ""  # follows the text, for the model: the rules for the paths it touched
    images: tuple[str, ...] = ()
    diffs: tuple[Diff, ...] = ()
    exit_code: int | None = None  # a command's; -1 while it runs
    type: Literal["tool_result"] = "tool_result"


@dataclass(frozen=True, slots=True)
class HookRan(BaseEvent):
    event: str
    hook: str  # its name, else its command
    denied: bool = False  # only where a denial has an effect
    reason: str = ""
    problem: str = ""  # it failed or timed out, and so decided nothing
    type: Literal["hook"] = "hook"


@dataclass(frozen=True, slots=True)
class Condensed(BaseEvent):
    """`text` replaces the oldest `forgotten` messages: their summary, and what must be kept."""

    forgotten: int
    text: str
    type: Literal["condensed"] = "condensed"


@dataclass(frozen=True, slots=True)
class Cleared(BaseEvent):
    """The model forgets all that came before, apart from what SessionStart hooks told it."""

    type: Literal["cleared"] = "cleared"


@dataclass(frozen=True, slots=True)
class Undone(BaseEvent):
    """A turn is taken back: its events no longer count, and its changes to files are reverted."""

    undone_turn: int
    prompt: str  # what the user had asked
    restored: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()  # files left as they are, since the user changed the same lines
    notes: tuple[str, ...] = ()  # sentences on what else stays, such as a commit
    type: Literal["undone"] = "undone"


@dataclass(frozen=True, slots=True)
class Spent(BaseEvent):
    """The usage of a request outside the loop: for a summary, or for a hook's decision."""

    model: str
    usage: Usage
    type: Literal["usage"] = "usage"


@dataclass(frozen=True, slots=True)
class Notice(BaseEvent):
    """Something that the user should know and the model need not."""

    text: str
    type: Literal["notice"] = "notice"


@dataclass(frozen=True, slots=True)
class Result(BaseEvent):
    """The end of a turn. `usage` is the agent's total so far, sub-agents included."""

    status: Status
    message: str  # the answer, or one sentence on why there is none
    steps: int
    usage: Usage
    replayed: bool = False
    failed_servers: dict[str, str] = field(default_factory=dict)  # MCP servers, each with why
    type: Literal["result"] = "result"


Message = Prompted | Replied | ToolFinished
TransientEvent = Delta | Retrying | ToolProgress | ToolQueued  # shown, but not saved
_Lifecycle = Started | ToolStarted | ApprovalRequested | Decided | Result
_Report = SkillActivated | HookRan | Condensed | Cleared | Undone | Spent | Notice
Event = Message | TransientEvent | _Lifecycle | _Report


def to_json(event: Event) -> str:
    """Return one line of ASCII JSON, led by the event's `type`."""
    return json.dumps({"type": event.type, **_fields(event)}, default=_fields)


def _fields(value: Any) -> dict[str, Any]:
    """Return a dataclass's fields. `asdict` would copy them all first, which takes far longer."""
    return {each.name: getattr(value, each.name) for each in fields(value)}


def without_lone_surrogates(text: str) -> str:
    """Join a surrogate pair that a stream split, and replace a lone half, as in a file's name."""
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def model_text(message: Prompted | ToolFinished) -> str:
    return f"{message.text}\n\n{message.context}" if message.context else message.text
