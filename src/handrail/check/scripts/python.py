"""Collects the facts about a Python script, from its syntax tree."""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from handrail.check.scripts.facts import (
    UNKNOWN,
    Exit,
    Facts,
    KeyPath,
    Mention,
    Mistake,
    Read,
    Reply,
    Source,
)
from handrail.check.scripts.programs import prints, strip_wrappers
from handrail.check.scripts.tokens import objects_in

_EXITS = {"sys.exit", "exit", "quit", "os._exit", "SystemExit"}
_SPAWNERS = {"subprocess.run", "subprocess.call", "subprocess.check_call", "os.system"}
_JSON_PARSERS = {"load", "loads"}
_BRANCHES = (
    *(ast.If, ast.For, ast.While, ast.Try, ast.ExceptHandler, ast.match_case),
    *(ast.IfExp, ast.BoolOp, ast.Lambda),
)
# The hook's interpreter may be newer than ours, and these lines are then no mistake.
_NEWER_SYNTAX = re.compile(r"""\b[rR]?[ft][rR]?["']|^\s*(type \w|except )|(def|class) \w+\[""")
_Function = ast.FunctionDef | ast.AsyncFunctionDef
_MAX_HOPS = 12


class _Flow:
    """An index of a module's nodes, names and calls, for tracing the payload through them."""

    def __init__(self, tree: ast.Module) -> None:
        self.parents = {
            child: parent for parent in ast.walk(tree) for child in ast.iter_child_nodes(parent)
        }
        self.nodes = sorted(self.parents, key=lambda node: getattr(node, "lineno", 0))
        self.functions = {node.name: node for node in self.nodes if isinstance(node, _Function)}
        self.calls: dict[str, list[ast.Call]] = defaultdict(list)
        self._bound: dict[tuple[ast.AST | None, str], list[ast.AST]] = defaultdict(list)
        self._fields: dict[ast.AST, KeyPath | None] = {}
        self.tested: set[str] = set()  # names whose emptiness the code looks at
        self.stored: set[str] = set()  # keys that the code sets itself
        self.catches = any(isinstance(node, ast.ExceptHandler) for node in self.nodes)
        self.written = cache(ast.unparse)
        for node in self.nodes:
            match node:
                case ast.Name(name, ast.Load()) if self.is_tested(node):
                    self.tested.add(name)
                case ast.Subscript(_, ast.Constant(str(key)), ast.Store()):
                    self.stored.add(key)
                case ast.Call(ast.Name(name)):
                    self.calls[name].append(node)
                case ast.Name(name, ast.Store()) | ast.arg(name):
                    self._bound[self.function_of(node), name].append(node)
        self._names_set = {name for _, name in self._bound}

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def is_tested(self, node: ast.AST) -> bool:
        match self.parents[node]:
            case ast.Compare(comparators=[ast.Constant(None)]):
                return True
        tests = ast.BoolOp | ast.If | ast.IfExp | ast.UnaryOp | ast.NamedExpr
        return isinstance(self.parents[node], tests)

    def function_of(self, node: ast.AST) -> _Function | None:
        return next((up for up in self.ancestors(node) if isinstance(up, _Function)), None)

    def returns(self, name: str) -> list[ast.Return]:
        function = self.functions[name]
        found = (node for node in ast.walk(function) if isinstance(node, ast.Return))
        return [node for node in found if self.function_of(node) is function]

    def values(self, name: ast.Name) -> list[ast.expr | None]:
        """Return all that a name may hold, with None for an unknown value."""
        bindings = self._bound[self.function_of(name), name.id] or self._bound[None, name.id]
        return [value for binding in bindings for value in self._bound_values(binding)]

    def _bound_values(self, binding: ast.AST) -> list[ast.expr | None]:
        parent = self.parents[binding]
        if isinstance(parent, ast.Assign | ast.AnnAssign | ast.NamedExpr):
            return [parent.value]
        if isinstance(parent, ast.arguments) and binding in parent.args:
            position = parent.args.index(binding)
            calls = self.calls[getattr(self.parents[parent], "name", "")]
            return [call.args[position] if position < len(call.args) else None for call in calls]
        return [None]

    def is_stdin(self, node: ast.AST) -> bool:
        match node:
            case ast.Call(ast.Name("open"), [ast.Constant(0 | "/dev/stdin"), *_]):
                return True
            case ast.Call(ast.Name("input"), []):
                return True
        name = _dotted_name(node)
        # A bare `stdin` is the imported one only if the code never sets it.
        return name == "sys.stdin" or (name == "stdin" and name not in self._names_set)

    def payload(self, node: ast.AST | None, hops: int = 0) -> KeyPath | None:
        """Return the part of the payload that an expression certainly holds, as text or parsed."""
        if node is None or hops > _MAX_HOPS:
            return None
        if node not in self._fields:
            self._fields[node] = None  # ends a cycle
            self._fields[node] = self._trace(node, hops + 1)
        return self._fields[node]

    def _trace(self, node: ast.AST, hops: int) -> KeyPath | None:
        if self.is_stdin(node):
            return ()
        if read := _key_read(node):
            base = self.payload(read[0], hops)
            return None if base is None else (*base, read[1])
        match node:
            case ast.Call(func, [text, *_]) if _dotted_name(func).split(".")[-1] in _JSON_PARSERS:
                return () if self.payload(text, hops) == () else None
            case ast.Call(ast.Attribute(value, "read" | "readline" | "strip" | "decode")):
                return self.payload(value, hops)
            case ast.Attribute(value, "buffer"):
                return self.payload(value, hops)
            case ast.BoolOp(ast.Or(), options):
                return self._common_field(options, hops)
            case ast.IfExp(_, body, orelse):
                return self._common_field([body, orelse], hops)
            case ast.Name():
                return self._common_field(self.values(node), hops)
            case ast.Call(ast.Name(name)) if name in self.functions:
                returned = [one.value for one in self.returns(name) if one.value]
                return self._common_field(returned, hops)
        return None

    def _common_field(self, options: Iterable[ast.expr | None], hops: int) -> KeyPath | None:
        """Return the one field that all the options hold, empty defaults aside."""
        empty = ("{}", "'{}'", "''", "None")
        real = (option for option in options if not option or ast.unparse(option) not in empty)
        fields = {self.payload(option, hops) for option in real}
        return fields.pop() if len(fields) == 1 else None


def read_python(source: Source, stdin: KeyPath | None) -> Facts:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source.text)
    except SyntaxError as error:
        return _syntax_error_facts(source, error)
    except (ValueError, RecursionError, MemoryError):
        return Facts(incomplete=True)
    flow = _Flow(tree)
    facts = Facts(code=[source.text])
    for node in flow.nodes:
        place = source.at(getattr(node, "lineno", 1) - 1)
        field = flow.payload(node) if _key_read(node) else None
        if stdin is not None and field and field[-1] not in flow.stored:
            facts.reads.append(Read(place, stdin + field))
        if flow.is_stdin(node):
            facts.stdin_reads.append(place)
        if (name := _environment_variable(node)) and not _has_fallback(node, flow):
            facts.variables.append(Mention(place, name))
        if fields := _fields(node, flow):
            facts.replies.append(Reply(place, fields, *_how_printed(node, flow)))
        match node:
            case ast.Constant(str(text)) if not isinstance(flow.parents[node], ast.Expr):
                facts.compared.append(Mention(place, text))
                facts.replies += [Reply(place, fields) for fields in objects_in(text)]
            case ast.Call(func, args) if _dotted_name(func) in _EXITS:
                for at, status in _statuses(args[0] if args else None, node, flow):
                    where = source.at(at.lineno - 1)
                    facts.exits.append(Exit(where, status, _branch(at, flow), bare=not args))
            case ast.Raise(ast.Call(func)) if _dotted_name(func) not in _EXITS and not flow.catches:
                facts.exits.append(Exit(place, 1, _branch(node, flow), raised=flow.written(node)))
            case ast.Return() if _is_entry(flow.function_of(node), flow) and _branch(node, flow):
                facts.exits.append(Exit(place, 0, _branch(node, flow)))  # it may skip what follows
            case ast.Call(
                ast.Name("print"),
                [ast.Constant(str(text)) | ast.JoinedStr([ast.Constant(str(text)), *_]), *_],
                [],
            ):
                if text.strip() and "{" not in text:
                    _note_output(node, Mention(place, flow.written(node)), facts, flow)
            case ast.Call(func, [_, *_], keywords) if _dotted_name(func) in _SPAWNERS:
                words = " ".join(re.findall(r"[\w./-]+", flow.written(node.args[0]))).split()
                is_captured = {one.arg for one in keywords} & {"stdout", "capture_output", None}
                if prints(" ".join(strip_wrappers(words))) and not is_captured:
                    _note_output(node, Mention(place, flow.written(node)), facts, flow)
            case ast.Import([ast.alias(module), *_]) | ast.ImportFrom(str(module)):
                beside = source.start.path.parent / module.partition(".")[0]
                facts.incomplete |= beside.is_dir() or beside.with_suffix(".py").exists()
    facts.incomplete |= "sys.path" in source.text
    return facts


def _note_output(node: ast.AST, output: Mention, facts: Facts, flow: _Flow) -> None:
    facts.output.append(output)
    statement = next(up for up in flow.ancestors(node) if isinstance(up, ast.stmt))
    if _branch(statement, flow) is None:
        facts.plain_output.append(output)


def _syntax_error_facts(source: Source, error: SyntaxError) -> Facts:
    facts = Facts(incomplete=True)
    maybe_newer = "f-string" in error.msg or _NEWER_SYNTAX.search(error.text or "")
    if UNKNOWN not in source.text and not maybe_newer:
        facts.syntax_errors.append(Mistake(source.at((error.lineno or 1) - 1), error.msg, 1))
    return facts


def _environment_variable(node: ast.AST) -> str | None:
    match node:
        case ast.Call(func, [ast.Constant(str(name)), *_]) if _dotted_name(func).endswith("getenv"):
            return name
    read = _key_read(node)
    return read[1] if read and _dotted_name(read[0]).endswith("environ") else None


def _has_fallback(node: ast.AST, flow: _Flow) -> bool:
    match node:
        case ast.Call(args=[_, default]) if ast.unparse(default) not in ("''", "None", "'{}'"):
            return True
        case ast.Call(keywords=[_]):
            return True
        case ast.Subscript():
            return _branch(node, flow) is not None
    match flow.parents[node]:
        case ast.Assign([ast.Name(name)]):
            return name in flow.tested
    return flow.is_tested(node)


def _fields(node: ast.AST, flow: _Flow) -> dict[str, str]:
    match node:
        case ast.Assign([ast.Subscript(slice=ast.Constant(str(key)))], value):
            return dict(_flatten(key, value))
        case ast.Dict() | ast.Call() if not isinstance(flow.parents[node], ast.Dict | ast.keyword):
            stored = getattr(flow.parents[node], "targets", [None])[0]
            if not isinstance(stored, ast.Subscript):
                return dict(pair for key, value in _items(node) for pair in _flatten(key, value))
    return {}


def _items(node: ast.AST) -> list[tuple[str, ast.expr]]:
    match node:
        case ast.Dict(keys, values):
            pairs = zip(keys, values, strict=True)
            return [(str(key.value), item) for key, item in pairs if isinstance(key, ast.Constant)]
        case ast.Call(ast.Name("dict"), _, keywords):
            return [(keyword.arg, keyword.value) for keyword in keywords if keyword.arg]
    return []


def _flatten(key: str, value: ast.expr) -> Iterator[tuple[str, str]]:
    match value:
        case ast.IfExp(_, ast.Constant("block") as word, ast.Constant("approve" | "allow")):
            value = word
    is_known = isinstance(value, ast.Constant) and UNKNOWN not in str(value.value)
    yield key, str(ast.literal_eval(value)).lower().replace("none", "null") if is_known else UNKNOWN
    for inner, item in _items(value):
        yield from _flatten(f"{key}.{inner}", item)


def _how_printed(node: ast.AST, flow: _Flow) -> tuple[bool, str | None]:
    """Return whether an object is always printed, and why it is not JSON on stdout."""
    call = flow.parents[node]
    if not isinstance(call, ast.Call):
        return False, None
    if _dotted_name(call.func) == "print" and not call.keywords:
        return False, "is printed as a Python dict, which is not JSON"
    if _dotted_name(call.func).endswith("dumps"):
        call = flow.parents[call]
    if not isinstance(call, ast.Call):
        return False, None
    written = ast.unparse(call)
    if "sys.stderr" in written:
        return False, "goes to stderr"
    is_plain_print = _dotted_name(call.func) == "print" and not call.keywords
    to_stdout = is_plain_print or "sys.stdout" in written
    return to_stdout and _branch(call, flow) is None, None


def _statuses(
    value: ast.expr | None, at: ast.expr | ast.stmt, flow: _Flow, depth: int = 0
) -> Iterator[tuple[ast.expr | ast.stmt, int | None]]:
    """Yield each status that `sys.exit(value)` may give, with the node that chooses it."""
    match value:
        case None | ast.Constant(None):
            yield at, 0
        case ast.Constant(int(status)):
            yield at, int(status)
        case ast.UnaryOp(ast.USub(), ast.Constant(int(status))):
            yield at, -status % 256
        case ast.Constant(str()) | ast.JoinedStr():
            yield at, 1
        case ast.IfExp(_, body, orelse):
            yield from _statuses(body, body, flow, depth)
            yield from _statuses(orelse, orelse, flow, depth)
        case ast.Name() if depth < 3 and len(assigned := flow.values(value)) == 1:
            is_constant = isinstance(assigned[0], ast.Constant)
            yield from _statuses(assigned[0], at, flow, depth + 1) if is_constant else [(at, None)]
        case ast.Call(ast.Name(name)) if depth < 3 and name in flow.functions:
            for statement in flow.returns(name):
                yield from _statuses(statement.value, statement, flow, depth + 1)
        case _:
            yield at, None


def _branch(node: ast.AST, flow: _Flow, depth: int = 0) -> str | None:
    for ancestor in flow.ancestors(node):
        if isinstance(ancestor, _BRANCHES) and not _is_main_guard(ancestor):
            return flow.written(ancestor)
        if isinstance(ancestor, _Function):
            is_straight = depth < 3 and not flow.returns(ancestor.name)
            calls = flow.calls.get(ancestor.name, []) if is_straight else []
            is_called = any(_branch(call, flow, depth + 1) is None for call in calls)
            return None if is_called or _is_entry(ancestor, flow) else flow.written(ancestor)
    return None


def _is_main_guard(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and "__name__" in ast.unparse(node.test)


def _is_entry(function: ast.AST | None, flow: _Flow) -> bool:
    """Whether the module always calls this function."""
    calls = flow.calls.get(getattr(function, "name", ""), [])
    return any(flow.function_of(call) is None and _branch(call, flow) is None for call in calls)


def _dotted_name(node: ast.AST) -> str:
    """Return a chain of names as text, such as `os.environ.get`; empty for anything else."""
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(value, name):
            return f"{_dotted_name(value)}.{name}"
    return ""


def _key_read(node: ast.AST) -> tuple[ast.expr, str] | None:
    """Return the mapping and the key of `mapping["key"]` or `mapping.get("key")`."""
    match node:
        case ast.Subscript(mapping, ast.Constant(str(key)), ast.Load()):
            return mapping, key
        case ast.Call(ast.Attribute(mapping, "get"), [ast.Constant(str(key)), *_]):
            return mapping, key
    return None
