"""Compile and evaluate a rule's conditions, which are CEL expressions over an event `e`.

Each field is declared to CEL as a typed variable with a dotted name. So a misspelt field fails to
compile, an absent one can be bound to zero, and only those that a condition names are converted.
"""

import json
import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

from handrail.audit import without_surrogates
from handrail.audit.scan import derived
from handrail.audit.scan.commands import read_command_line
from handrail.audit.scan.predicates import STRING
from handrail.audit.scan.spec import Unsupported
from handrail.errors import MissingExtraError
from handrail.record import Json, dig
from handrail.text import closest

try:
    import re2  # type: ignore[import-untyped]
    from cel_expr_python import cel  # type: ignore[import-untyped]
    from cel_expr_python.ext import ext_strings  # type: ignore[import-untyped]
except ImportError as error:
    raise MissingExtraError("Detection", "rules") from error

# The event fields that a condition may use: those of `threat-rules/v1`, and Handrail's own.
# Under each prefix, `name` for a string or `name:type`.
_GROUPS = {
    "": "branch field_truncated:bool message model origin phase product repository schema_version "
    "sequence:int severity timestamp vendor",
    "approval": "decision reason required:bool",
    "command": "command duration_ms:int exit_code:int output parsed_commands:maps "
    "parsed_incomplete:bool",
    "content": "bytes:int hash included:bool redacted:bool retention truncated:bool",
    "destination": "mode status type",
    "endpoint": "agent_version hostname os",
    "error": "type",
    "event": "action category fidelity id kind",
    "file": "diff diff_bytes:int diff_hash language operation path previous_path",
    "gen_ai": "conversation.id data_source.id embeddings.dimension_count:int operation.name "
    "output.type prompt.name provider.name retrieval.query_text system_instructions_text "
    "token.type workflow.name",
    "gen_ai.agent": "description id name version",
    "gen_ai.context": "limit_tokens:int used_tokens:int",
    "gen_ai.evaluation": "explanation name score.label score.value:double",
    "gen_ai.request": "choice_count:int encoding_formats:list frequency_penalty:double "
    "max_tokens:int model presence_penalty:double seed:int stop_sequences:list stream:bool "
    "temperature:double top_k:double top_p:double",
    "gen_ai.response": "finish_reasons:list id model time_to_first_chunk:double",
    "gen_ai.tool": "call.arguments call.id call.result call.result_text description name type",
    "gen_ai.usage": "cache_creation.input_tokens:int cache_read.input_tokens:int cost_usd:double "
    "cache_creation.ephemeral_1h_input_tokens:int input_tokens:int output_tokens:int "
    "reasoning.output_tokens:int",
    "handoff": "source_harness source_session_id",
    "harness": "collection_method config_path executable_path name profile version",
    "health": "component reason status",
    "jsonrpc": "protocol.version request.id",
    "mcp": "method.name protocol.version resource.uri server session.id tool",
    "network": "protocol.name protocol.version transport",
    "policy": "decision enforcement id name reason",
    "prompt": "id text",
    "rpc": "response.status_code",
    "run": "actor branch commit ephemeral:bool event_name job pr pr_number provider repository "
    "run_attempt run_id workflow",
    "server": "address port:int",
    "session": "id parent_id transcript_path working_directory",
    "share": "visibility",
    "system_context": "kind skills:maps source",
    "tool": "command name path",
    "trace": "id parent_span_id span_id",
    "turn": "status",
    "user": "name uid",
    "user_agent": "name version",
    "vcs": "ref.head.name ref.head.revision ref.head.type repository.url.full",
    "vcs.attribution": "changed_files:int matched_files:int method",
    "vcs.hook": "budget_ms:int cut_short:bool elapsed_ms:int git_spawns:int name phase "
    "phase_elapsed_ms:int",
}
FIELDS = {
    ".".join(filter(None, ("e", prefix, name))): kind or "string"
    for prefix, entries in _GROUPS.items()
    for name, _, kind in (entry.partition(":") for entry in entries.split())
}
_DERIVED = {
    "e.gen_ai.tool.call.result_text": derived.result_text,
    "e.gen_ai.system_instructions_text": derived.system_instructions_text,
}
# The fields of a list's entries. To CEL an entry is a map, so it cannot check their spelling.
_ENTRY_FIELDS = (
    "name argv argv_raw args env file_effects file_writes path op pipeline stage nested runs_read "
    "earlier_stages later_stages cwd socket_redirects span skill_name skill_name_hash"
)
_TOKENS = re.compile(
    rf"""{STRING} | //[^\n]*
    | \bhas\(\s*(?P<tested>e(?:\.\w+)+)\s*\)
    | (?P<matches>\.matches\() (?: (?=\s*(?P<pattern>{STRING})\s*\)) | )
    | \be(?:\.\w+(?![\w(]))+ | \.(?P<selected>[A-Za-z_]\w*+)(?!\s*\()""",
    re.VERBOSE | re.DOTALL,
)


class ConditionError(Exception):
    """A condition does not compile, or its evaluation was stopped."""


class Fields(dict[str, object]):
    """An event's fields, each converted to its declared type on first use."""

    def __init__(self, event: Json) -> None:
        self.event = event

    def __missing__(self, field: str) -> object:
        value = self[field] = _convert(self.raw(field), FIELDS[field])
        return value

    def raw(self, field: str) -> object:
        if field in _DERIVED:
            return _DERIVED[field](self.event) or None
        if field.startswith("e.command.parsed_"):
            line = read_command_line(str(self["e.command.command"]))
            return (line.commands if field.endswith("commands") else line.incomplete) or None
        return dig(self.event, *field.split(".")[1:])


class _Entries(list[object]):
    """A list that can be a key of a cache."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(repr(self))


class Condition:
    def __init__(self, source: str) -> None:
        self._tested: list[str] = []
        self._fields = [field for field in FIELDS if re.search(rf"{re.escape(field)}\b", source)]
        try:
            self._program = _environment().compile(_TOKENS.sub(self._rewrite, source))
        except RuntimeError as error:
            if re.search("(recursion|codepoint) limit", str(error).partition("\n")[0]):
                raise Unsupported("a longer or deeper condition than CEL's library takes") from None
            raise ConditionError(_format_compile_error(str(error))) from None
        if self._program.return_type() not in (cel.Type.BOOL, cel.Type.DYN):
            raise ConditionError("it must be true or false, such as a comparison")
        # Most events look alike to a condition: the same action, and empty fields otherwise.
        self._evaluate = lru_cache(256)(self._run)

    def holds(self, fields: Fields) -> bool:
        present = tuple([name for name in self._tested if fields.raw(name) is not None])
        return self._evaluate(present, *map(fields.__getitem__, self._fields))

    def _run(self, present: tuple[str, ...], *values: object) -> bool:
        data = {
            name: list(value) if isinstance(value, tuple | list) else value
            for name, value in zip(["present_", *self._fields], [present, *values], strict=True)
        }
        try:
            return self._program.eval(data=data).value() is True  # An error is a truthy string.
        except RuntimeError:  # The library allows 10,000 turns of a condition's loops.
            raise ConditionError("`match` takes too much work on some events") from None

    def _rewrite(self, token: re.Match[str]) -> str:
        """Replace `has(e.x)` and `.matches(` with our own versions, checking their arguments."""
        if field := token["tested"]:
            if not any(f"{known}.".startswith(f"{field}.") for known in FIELDS):
                raise ConditionError(_unknown_field(field))
            self._tested.append(field)
            return f'("{field}" in present_)'
        if (name := token["selected"]) and name not in _ENTRY_FIELDS.split():
            raise ConditionError(_unknown_field(name, _ENTRY_FIELDS.split()))
        if pattern := token["pattern"]:
            try:
                _regex(_environment().compile(pattern).eval().value())
            except re2.error as error:
                cause = error.args[0].decode(errors="replace")
                raise ConditionError(f"RE2 rejects a regular expression: {cause}") from None
        # The library's own `matches` compiles its pattern again for every event.
        return ".matches_(" if token["matches"] else token[0]


@cache
def _environment() -> cel.Env:
    string = cel.Type.STRING
    types = {"int": cel.Type.INT, "double": cel.Type.DOUBLE, "bool": cel.Type.BOOL}
    types |= {"string": string, "list": cel.Type.List(string)}
    types["maps"] = cel.Type.List(cel.Type.Map(string, cel.Type.DYN))
    variables = {name: types[kind] for name, kind in {**FIELDS, "present_": "list"}.items()}
    overload = cel.Overload("matches_", cel.Type.BOOL, [string, string], True, _matches)
    functions = [cel.FunctionDecl("matches_", [overload])]
    extensions = [ext_strings.ExtStrings()]
    return cel.NewEnv(variables=variables, extensions=extensions, functions=functions)


def _matches(text: str, pattern: str) -> bool:
    return _regex(pattern).search(text.encode()) is not None


@lru_cache(4096)
def _regex(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors, options.never_capture = False, True
    return re2.compile(pattern.encode(), options)


def _format_compile_error(error: str) -> str:
    if field := re.search(r"undeclared reference to '(e(?:\.\w+)*)'", error):
        return _unknown_field(field[1])
    first = error.partition("\n")[0].replace("matches_", "matches")
    return re.sub(r"^.*?<input>:-?\d+:-?\d+: | \(in container ''\)", "", first)


def _unknown_field(field: str, known: Iterable[str] = FIELDS) -> str:
    guess = closest(field, known, cutoff=0.6)
    return f"`{field}` is not a field" + (f": did you mean `{guess}`?" if guess else "")


def _convert(value: object, kind: str) -> object:
    """Convert `value` to the type `kind`. An absent or unsuitable value gives the type's zero."""
    if kind == "string":
        return _text(value)
    if kind == "list":
        return tuple(map(_text, value)) if isinstance(value, list) else ()
    if kind == "maps":
        return _Entries(value if isinstance(value, list) else ())
    if kind == "bool":
        return value is True
    number = value if isinstance(value, int | float) and abs(value) < 2**63 else 0
    return int(number) if kind == "int" else float(number)


def _text(value: object) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        value = json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)
    # The CEL library stops reading at a NUL, which would hide the rest.
    return without_surrogates(value.replace("\0", " "))
