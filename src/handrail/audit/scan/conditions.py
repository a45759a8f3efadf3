"""CEL conditions over an event `e`.

Each field is declared to CEL as a typed variable with a dotted name. So a misspelt field fails to
compile, an absent one can be bound to zero, and only those that a condition names are converted.
"""

import re
from functools import cache, lru_cache
from typing import Any

from handrail.audit.scan.fields import FIELDS, Fields
from handrail.errors import MissingExtraError
from handrail.formats.strict_yaml import suggestion

try:
    import re2  # type: ignore[import-untyped]
    from cel_expr_python import cel  # type: ignore[import-untyped]
    from cel_expr_python.ext import ext_strings  # type: ignore[import-untyped]
except ImportError as error:
    raise MissingExtraError("Detection", "rules") from error

_STRING = r"""(?:[rR](?:'''.*?'''|\"\"\".*?\"\"\"|'[^']*'|"[^"]*")
    |'''.*?'''|\"\"\".*?\"\"\"|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""
_TOKENS = re.compile(
    rf"""{_STRING} | //[^\n]*
    | \bhas\(\s*(?P<tested>e(?:\.\w+)+)\s*\)
    | (?P<matches>\.matches\() (?: (?=\s*(?P<pattern>{_STRING})\s*\)) | )""",
    re.VERBOSE | re.DOTALL,
)


class BadCondition(Exception):
    pass


class Condition:
    def __init__(self, source: str) -> None:
        self._tested: list[str] = []
        self._fields = [field for field in FIELDS if re.search(rf"{re.escape(field)}\b", source)]
        try:
            self._program = _environment().compile(_TOKENS.sub(self._rewrite, source))
        except RuntimeError as error:
            raise BadCondition(_explained(str(error))) from None
        if self._program.return_type() != cel.Type.BOOL:
            raise BadCondition("it must be true or false, such as a comparison")
        # Most events look alike to a condition: the same action, and empty fields otherwise.
        self._evaluate = lru_cache(256)(self._run)

    def holds(self, fields: Fields) -> bool:
        present = tuple([name for name in self._tested if fields.raw(name) is not None])
        return self._evaluate(present, *map(fields.__getitem__, self._fields))

    def _run(self, present: tuple[str, ...], *values: object) -> bool:
        data = {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in zip(["present_", *self._fields], [present, *values], strict=True)
        }
        return self._program.eval(data=data).value() is True  # An error is a truthy string.

    def _rewrite(self, token: re.Match[str]) -> str:
        if field := token["tested"]:
            if not any(f"{known}.".startswith(f"{field}.") for known in FIELDS):
                raise BadCondition(_unknown(field))
            self._tested.append(field)
            return f'("{field}" in present_)'
        if pattern := token["pattern"]:
            try:
                _regex(_environment().compile(pattern).eval().value())
            except re2.error as error:
                cause = error.args[0].decode(errors="replace")
                raise BadCondition(f"RE2 rejects a regular expression: {cause}") from None
        # The library's own `matches` compiles its pattern again for every event.
        return ".matches_(" if token["matches"] else token[0]


@cache
def _environment() -> cel.Env:
    string = cel.Type.STRING
    types = {
        "string": string,
        "int": cel.Type.INT,
        "double": cel.Type.DOUBLE,
        "bool": cel.Type.BOOL,
        "list": cel.Type.List(string),
    }
    variables = {name: types[kind] for name, kind in {**FIELDS, "present_": "list"}.items()}
    overload = cel.Overload("matches_", cel.Type.BOOL, [string, string], True, _matches)
    return cel.NewEnv(
        variables=variables,
        extensions=[ext_strings.ExtStrings()],
        functions=[cel.FunctionDecl("matches_", [overload])],
    )


def _matches(text: str, pattern: str) -> bool:
    return _regex(pattern).search(text.encode()) is not None


@lru_cache(4096)
def _regex(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors, options.never_capture = False, True
    return re2.compile(pattern.encode(), options)


def _explained(error: str) -> str:
    if field := re.search(r"undeclared reference to '(e(?:\.\w+)*)'", error):
        return _unknown(field[1])
    first = error.partition("\n")[0].replace("matches_", "matches")
    return re.sub(r"^.*?<input>:-?\d+:-?\d+: | \(in container ''\)", "", first)


def _unknown(field: str) -> str:
    advice = suggestion(field, FIELDS)
    return f"`{field}` is not a field" + (f": {advice}" if advice.endswith("?") else "")
