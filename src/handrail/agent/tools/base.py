"""The base class of tools, with their arguments, output and errors."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from handrail.agent.events import Diff
from handrail.agent.workspace import Escalation


class ToolError(Exception):
    """The call failed. The message is for the model, and says how to recover."""


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


@dataclass(frozen=True, slots=True)
class Output:
    text: str
    fields: Mapping[str, Any] = field(default_factory=dict)  # the rest of a hook's `tool_response`
    is_error: bool = False
    running: bool = False  # it has not ended, so asking again is no sign of being stuck
    images: tuple[str, ...] = ()  # data URLs
    diffs: tuple[Diff, ...] = ()
    note: str = ""  # follows the text for the model, but not for hooks


A = TypeVar("A", bound=BaseModel)


class Tool(ABC, Generic[A]):
    name: str
    kind: str  # its class name in OpenHands: hooks see `<kind>Action` and `<kind>Observation`
    description: str
    arguments: type[A]
    server: str | None = None  # the MCP server behind it
    always_harmless = False
    aliases: Sequence[str] = ()  # other names by which a matcher or an agent file may mean it

    @abstractmethod
    async def run(self, arguments: A) -> Output:
        """Do the work, or raise `ToolError`."""

    def describe(self) -> str:
        return self.description

    def schema(self) -> dict[str, Any]:
        return _schema(self.arguments)

    def parse(self, given: Mapping[str, Any]) -> A:
        # Models send null for what they mean to leave out.
        required = {key for key, each in self.arguments.model_fields.items() if each.is_required()}
        kept = {key: value for key, value in given.items() if value is not None or key in required}
        return validate_arguments(self.name, self.arguments, kept)

    def hook_input(self, arguments: A) -> dict[str, Any]:
        return {**arguments.model_dump(mode="json"), "kind": f"{self.kind}Action"}

    def title(self, arguments: A) -> str:
        """Return the call as a person reads it: all that they approve, apart from diffs."""
        return arguments.model_dump_json(exclude_defaults=True)

    def is_harmless(self, arguments: A) -> bool:
        """Return True if the call changes nothing and stays in the project: no need to ask."""
        return self.always_harmless

    def escalation(self, arguments: A) -> Escalation | None:
        """Return what the call needs beyond the sandbox, for the user to grant."""
        return None

    def interrupted_output(self) -> str:
        """Return, once, what the last `run` had produced when it was cancelled."""
        return ""

    def preview(self, arguments: A) -> tuple[Diff, ...]:
        """Return the changes that the call would make. May raise `ToolError`."""
        return ()

    def paths(self, arguments: A) -> Sequence[str]:
        """Return the files that the call touches, for path rules."""
        return ()

    def failure_fields(self, arguments: A) -> Mapping[str, Any]:
        """Return `Output.fields` for a call that raised."""
        return {}


def validate_arguments(tool: str, arguments: type[A], given: Mapping[str, Any]) -> A:
    try:
        return arguments.model_validate(given)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise ToolError(f"Invalid arguments for {tool}. {'; '.join(problems)}.") from None


@lru_cache
def _schema(arguments: type[BaseModel]) -> dict[str, Any]:
    schema = arguments.model_json_schema(schema_generator=_LeanSchema)
    return {key: value for key, value in schema.items() if key not in ("title", "description")}


class _LeanSchema(GenerateJsonSchema):
    """Schemas go out with every request, so they omit what tells the model nothing."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        generated = super().default_schema(schema)
        return {key: value for key, value in generated.items() if key != "default" or value}
