"""Wrapping a user's typed Python function as a tool."""

import asyncio
import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, PydanticUserError, create_model
from pydantic_core import to_json

from handrail.agent.tools.base import Output, Tool, validate_arguments
from handrail.errors import HandrailError
from handrail.text import clip

_PREFIX = "argument_"  # pydantic keeps names such as `schema` and `_x` for itself
_CONFIG = ConfigDict(
    extra="forbid", alias_generator=lambda name: name.removeprefix(_PREFIX), serialize_by_alias=True
)


class FunctionTool(Tool[BaseModel]):
    """A tool described by a function's name, signature and docstring. It may be `async`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = getattr(function, "__name__", "")
        if not re.fullmatch(r"\w{1,64}", self.name, re.ASCII):
            raise HandrailError(f"A tool must be a function with a plain name, not {function!r}.")
        self.kind = self.name.title().replace("_", "")
        self.description = inspect.getdoc(function) or self.name.replace("_", " ")
        self.arguments = _arguments(function)
        self._function = function

    def parse(self, given: Mapping[str, Any]) -> BaseModel:
        return validate_arguments(self.name, self.arguments, given)  # a null may be a value here

    async def run(self, arguments: BaseModel) -> Output:
        given = {name.removeprefix(_PREFIX): value for name, value in arguments}
        if inspect.iscoroutinefunction(self._function):
            value = await self._function(**given)
        else:
            value = await asyncio.to_thread(self._function, **given)
        text = value if isinstance(value, str) else to_json(value, fallback=str).decode()
        return Output(clip(text))


def _arguments(function: Callable[..., Any]) -> type[BaseModel]:
    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        named = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        if name not in hints or not named:
            raise HandrailError(f"{function.__name__}: {name} must be a named, typed parameter.")
        default = ... if parameter.default is parameter.empty else parameter.default
        fields[_PREFIX + name] = (hints[name], default)
    try:
        return create_model(function.__name__, __config__=_CONFIG, **fields)
    except PydanticUserError as error:
        raise HandrailError(f"{function.__name__} takes a type that JSON cannot carry.") from error
