"""The bodies of OpenHands' requests, with the fields that are honoured, ignored or refused."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self
from uuid import UUID

from pydantic import (
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)
from starlette.exceptions import HTTPException

from handrail.agent.approvals import Mode
from handrail.agent.options import MAX_STEPS
from handrail.credentials.shell_environment import holds_secret
from handrail.ship.plugin_cache import PluginSource
from handrail.toolcalls import names

Json = dict[str, Any]
_TOOLS = (
    *names.BUILT_IN_TOOLS,
    names.READ_FILE,
    names.LIST_DIRECTORY,
    names.WRITE_FILE,
    names.EDIT,
)
_BROWSER = "browser_tool_set"  # the default agent lists it, and works without


class Body(BaseModel):
    """A field that is neither declared nor `IGNORED` must be empty, or as `DEFAULTS` has it."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
    IGNORED: ClassVar[str] = ""  # they tune or describe, and restrict nothing
    DEFAULTS: ClassVar[Mapping[str, object]] = {}

    @classmethod
    def parse(cls, text: str | bytes) -> Self:
        """Parse JSON, or raise with each wrong field's name. Values may be secrets, so none is."""
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            raise HTTPException(422, " ".join(_problems(error))) from None

    @model_validator(mode="before")
    @classmethod
    def _drop_what_asks_nothing(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        known = {*cls.model_fields, "agent_settings"}
        return {
            name: value
            for name, value in given.items()
            if value is not None
            and name not in cls.IGNORED.split()
            and (name in known or not cls._is_default(name, value))
        }

    @classmethod
    def _is_default(cls, name: str, value: object) -> bool:
        if name in cls.DEFAULTS:
            return value == cls.DEFAULTS[name]
        return value is False or value in ("", [], {})  # but a limit of 0 restricts


def _problems(error: ValidationError) -> Iterator[str]:
    for each in error.errors()[:20]:
        where = ".".join(map(str, each["loc"])) or "The body"
        if each["type"] == "extra_forbidden":
            yield f"{where} cannot be honoured by this server."
        else:
            yield f"{where}: {each['msg'].removeprefix('Value error, ')}."


class Content(Body):
    IGNORED = "type cache_prompt enable_truncation"
    text: str = ""
    image_urls: list[str] = []


class Message(Body):
    IGNORED = "sender"
    role: Literal["user"] = "user"
    content: list[Content] = []
    run: bool = False

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.content if part.text)

    @property
    def images(self) -> list[str]:
        return [url for part in self.content for url in part.image_urls]


class Policy(Body):
    kind: Literal["NeverConfirm", "AlwaysConfirm", "ConfirmRisky"] = "NeverConfirm"
    threshold: Literal["LOW", "MEDIUM", "HIGH"] | None = None
    confirm_unknown: bool | None = None

    @property
    def mode(self) -> Mode:
        """The loosest mode that asks whenever this policy would."""
        if self.kind == "ConfirmRisky" and self.threshold in (None, "HIGH"):
            return "risky"
        return "never" if self.kind == "NeverConfirm" else "always"


class Analyzer(Body):
    kind: Literal["LLMSecurityAnalyzer"]


class Secret(Body):
    IGNORED = "description"
    kind: Literal["StaticSecret"] = "StaticSecret"
    value: str = Field(default="", pattern=r"^[^\x00]*$")

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: object) -> object:
        return {"value": given} if isinstance(given, str) else given


Secrets = dict[Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")], Secret]


class Llm(Body):
    IGNORED = """
        openrouter_site_url openrouter_app_name num_retries retry_multiplier retry_min_wait
        retry_max_wait timeout stream_idle_timeout max_message_chars temperature top_p top_k seed
        model_canonical_name api_mode capability_overrides input_cost_per_token usage_id stream
        output_cost_per_token drop_params modify_params disable_stop_word caching_prompt
        log_completions log_completions_folder custom_tokenizer force_string_serializer
        inline_image_urls reasoning_summary enable_encrypted_reasoning prompt_cache_retention
        extended_thinking_budget
    """
    DEFAULTS = {"auth_type": "api_key", "native_tool_calling": True}
    model: str | None = None
    base_url: str | None = None
    api_key: str | None = Field(default=None, exclude=True, repr=False)
    api_version: str | None = None
    reasoning_effort: Literal["none", "low", "medium", "high", "xhigh"] = "high"
    max_input_tokens: int | None = Field(default=None, ge=1)

    @model_validator(mode="after")
    def _check_url(self) -> Self:
        if {"@", "?"} & set(self.base_url or ""):
            raise ValueError("base_url is saved, so it cannot hold a password or a query")
        return self


class ToolParams(Body):
    IGNORED = "terminal_type no_change_timeout_seconds"


class Tool(Body):
    name: str
    params: ToolParams = ToolParams()

    @model_validator(mode="after")
    def _check_name(self) -> Self:
        if names.openhands_name(self.name) not in (*_TOOLS, _BROWSER):
            raise ValueError(f"this server has no tool {self.name}")
        return self


class Trigger(Body):
    type: Literal["keyword", "path"]
    keywords: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()


class Skill(Body):
    IGNORED = "source version license compatibility metadata resources"
    name: str
    content: str
    description: str | None = None
    trigger: Trigger | None = None
    is_agentskills_format: bool = False
    disable_model_invocation: bool = False


class Context(Body):
    IGNORED = """
        load_user_skills load_public_skills load_project_skills marketplace_path current_datetime
    """
    skills: list[Skill] = []
    disabled_skills: list[str] = []
    system_message_suffix: str = ""
    user_message_suffix: str = ""
    secrets: Secrets = Field(default={}, exclude=True, repr=False)


class Agent(Body):
    IGNORED = """
        condenser tool_concurrency_limit system_prompt_kwargs schema_version enable_switch_llm_tool
    """
    DEFAULTS = {
        "agent": "CodeActAgent",
        "agent_kind": "openhands",
        "include_default_tools": ["FinishTool", "ThinkTool"],
        "system_prompt_filename": "system_prompt.j2",
        "security_policy_filename": "security_policy.j2",
    }
    kind: Literal["Agent"] = "Agent"
    llm: Llm = Llm()
    tools: list[Tool] | None = None
    enable_sub_agents: bool = True
    system_prompt: str | None = None
    agent_context: Context = Context()
    mcp_config: Json = Field(default={}, exclude=True, repr=False)

    @property
    def secret_values(self) -> list[str]:
        """The model's key, and the secrets anywhere in the MCP servers' settings."""
        return [self.llm.api_key or "", *_secrets_in(self.mcp_config)]

    @property
    def tool_names(self) -> list[str]:
        """The tools that it lists, or else all that are built in."""
        listed = names.BUILT_IN_TOOLS if self.tools is None else [t.name for t in self.tools]
        return [name for name in listed if name != _BROWSER]


class AgentDefinition(Body):
    IGNORED = "source level when_to_use_examples metadata condenser"
    name: str
    description: str = ""
    system_prompt: str = ""
    model: str = "inherit"
    color: str | None = None
    tools: list[str] = []
    skills: list[str] = []
    hooks: Json | None = None
    permission_mode: str | None = None
    max_iteration_per_run: int | None = None
    max_budget_per_run: float | None = None


class Workspace(Body):
    IGNORED = "kind"
    working_dir: str


class Start(Body):
    """A new conversation. Its dump is saved, and so leaves out all that may hold a secret."""

    IGNORED = """
        tool_module_qualnames stuck_detection autotitle title_llm_profile user_id observability_tags
        observability_metadata observability_span_name observability_parent_span_context
    """
    workspace: Workspace
    conversation_id: UUID | None = None
    agent: Agent = Field(default=Agent(), validation_alias=AliasChoices("agent", "agent_settings"))
    confirmation_policy: Policy = Policy()
    security_analyzer: Analyzer | None = None
    max_iterations: int = Field(default=MAX_STEPS, ge=1)
    hook_config: Json | None = None
    agent_definitions: list[AgentDefinition] = []
    tags: dict[str, str] = {}
    initial_message: Message | None = Field(default=None, exclude=True, repr=False)
    plugins: list[PluginSource] = Field(default=[], max_length=50, exclude=True, repr=False)
    secrets: Secrets = Field(default={}, exclude=True, repr=False)

    @field_validator("agent_definitions", mode="before")
    @classmethod
    def _drop_built_in(cls, given: object) -> object:
        """Leave out OpenHands' own sub-agents, for which Handrail has its own."""
        if not isinstance(given, list):
            return given
        return [
            one for one in given if not (isinstance(one, dict) and one.get("level") == "builtin")
        ]


class NewPolicy(Body):
    policy: Policy


class NewAnalyzer(Body):
    security_analyzer: Analyzer | None = None


class NewSecrets(Body):
    secrets: Secrets


class Confirmation(Body):
    accept: bool
    reason: str = ""


class Update(Body):
    title: str | None = Field(default=None, max_length=200)
    tags: dict[str, str] | None = None


class Command(Body):
    command: str
    cwd: str = "."
    timeout: float = Field(default=300, ge=0)


def _secrets_in(settings: Json) -> Iterator[str]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _secrets_in(value)
        elif isinstance(value, str) and holds_secret(name.replace("-", "_"), value):
            yield value.removeprefix("Bearer ")
