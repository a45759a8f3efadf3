"""A model that replays scripted turns from a JSON file, for `--replay`."""

import json
import secrets
from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from handrail.agent.events import Call, Delta, Replied, Text, Usage
from handrail.agent.models.base import ModelError, Progress, Request
from handrail.encoding import decode
from handrail.errors import HandrailError
from handrail.text import count

MAX_BYTES = 16 * 1024 * 1024


class _Call(BaseModel, extra="forbid"):
    name: str
    arguments: dict[str, Any] | str = {}
    id: str | None = None


class _Turn(BaseModel, extra="forbid"):
    text: str | None = None
    tool_calls: list[_Call] = []
    # Ignored, but accepted so that a scripted model server can use the same file.
    usage: Any = None
    delay: Any = None


class ReplayModel:
    name = "replay"
    context_window: int | None = None
    max_tools: int | None = None

    def __init__(self, path: Path) -> None:
        self._path = path
        self._turns = _read_turns(path)
        self._used = 0

    async def reply(self, request: Request, progress: Progress) -> Replied:
        if self._used == len(self._turns):
            used = count(self._used, "turn")
            raise ModelError(f"The replay {self._path} ran out after {used}, with work left to do.")
        turn = self._turns[self._used]
        self._used += 1
        parts: list[Text | Call] = []
        if turn.text:
            progress(Delta(turn.text))
            parts.append(Text(turn.text))
        for call in turn.tool_calls:
            given = call.arguments
            arguments = given if isinstance(given, str) else json.dumps(given)
            parts.append(Call(call.id or f"call_{secrets.token_hex(6)}", call.name, arguments))
        return Replied(tuple(parts), self.name, Usage(requests=1))

    async def close(self) -> None:
        """Nothing is held open."""


def _read_turns(path: Path) -> list[_Turn]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise HandrailError(f"The replay {path} is over the limit of 16 MiB.")
        if (decoded := decode(data)) is None:
            raise HandrailError(f"The replay {path} is not a text file.")
        if line := decoded.bad_line:
            raise HandrailError(f"Line {line} of the replay {path} is not {decoded.codec.upper()}.")
        script = json.loads(decoded.text)
        if not isinstance(script, list):
            raise HandrailError(f'The replay {path} must be a list of turns: [{{"text": "Hi"}}].')
        return TypeAdapter(list[_Turn]).validate_python(script)
    except OSError as error:
        raise HandrailError(f"Cannot read the replay {path}: {error.strerror}.") from None
    except ValidationError as error:
        first = error.errors()[0]
        turn, *field = first["loc"]
        where = ", ".join([f"turn {int(turn) + 1}", *map(str, field)])
        problem = "Must be an object" if first["type"] == "model_type" else first["msg"]
        raise HandrailError(f"The replay {path} is wrong at {where}: {problem}.") from None
    except (ValueError, RecursionError) as error:
        raise HandrailError(f"The replay {path} is not valid JSON: {error}.") from None
