"""Queries on the order in which a shell script runs: what follows a command, and what must."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from handrail.check.scripts import shell_tree as tree
from handrail.check.scripts.facts import Failure
from handrail.shell.parser import text

_ALTERNATIVES = ("elif_clause", "else_clause")
_BLOCKS = ("program", "compound_statement", "subshell", "do_group", "case_item", "else_clause")
_TESTS = ("if_statement", "elif_clause", "while_statement")
_WRAPPERS = ("redirected_statement", "negated_command")


class Flow:
    """A script's functions, and the commands that call them."""

    def __init__(self, nodes: list[Node]) -> None:
        self.functions = {_name(node): node for node in nodes if node.type == "function_definition"}
        self.calls = [n for n in nodes if n.type == "command" and _name(n) in self.functions]

    def branch(self, node: Node, seen: set[Node] | None = None) -> Node | None:
        """Return the construct that may keep `node`, or its like, from running."""
        found, seen = tree.enclosing_branch(node), seen or set()
        if found is None or found in seen:
            return found
        seen.add(found)
        if found.type == "function_definition" and not re.search(r"\breturn\b", text(found)):
            calls = (call for call in self._calls_of(found) if not tree.is_captured(call))
            return found if all(self.branch(call, seen) for call in calls) else None
        if found.type == "if_statement" and _ends_alike(found, node):
            return self.branch(found, seen)
        return found

    def following(self, node: Node, seen: set[Node] | None = None) -> Iterator[Node]:
        """Yield the statements that may run after `node`, up to one that ends the script."""
        seen = seen or {node}
        for child, parent in tree.ancestry(node):
            if parent.type == "function_definition":
                calls = [] if parent in seen else self._calls_of(parent)
                seen.add(parent)
                for call in calls:
                    if tree.stdout_of(call) == "stdout":
                        yield from self.following(call, seen)
                return
            if parent.type not in (*_BLOCKS, *_TESTS, "list"):
                continue
            chooses = parent.type == "list" or _is_condition(child, parent)
            for later in tree.statements(parent):
                is_skipped = later.type in _ALTERNATIVES and not chooses
                if later.start_byte < child.end_byte or is_skipped:
                    continue
                if later.type != "function_definition":
                    yield later
                    if not chooses and self._ends(later):
                        return

    def with_functions(self, statements: Iterator[Node]) -> list[Node]:
        """Return the statements, and the functions that they may call."""
        found, calls = list(dict.fromkeys(statements)), set(self.calls)
        for statement in found:
            inside = {call for call in calls if contains(statement, call)}
            found += {self.functions[_name(call)] for call in inside}
            calls -= inside
        return found

    def _calls_of(self, function: Node) -> list[Node]:
        return [call for call in self.calls if _name(call) == _name(function)]

    def _ends(self, statement: Node) -> bool:
        if function := self.functions.get(_name(statement)):
            return bool(re.search(r"[;\n]\s*exit\b[^\n;]*[;\s]*\}$", text(function)))
        return _name(statement) in ("exit", "return", "exec")


def contains(outer: Node, inner: Node) -> bool:
    return outer.start_byte <= inner.start_byte < outer.end_byte


def passes_status(command: Node) -> bool:
    """Whether the script goes on to exit with this command's status, as in `x; exit $?`."""
    node = _statement(command)
    is_next = node.next_sibling is not None and node.next_sibling.type not in ("|", "&&", "&")
    is_followed = is_next and re.fullmatch(r'exit( "?\$\?"?)?', text(_next(node)))
    return bool(is_followed) and not tree.is_within(command, "negated_command")


def ends_only_a_subshell(exit_: Node, script: str) -> bool:
    """Whether an `exit` is in `( … )` or in a pipeline, whose status the script ignores."""
    for child, parent in tree.ancestry(exit_):
        if child.type == "subshell" or parent.type == "pipeline":
            return on_failure(child, script) == "ignored" and "PIPESTATUS" not in script
    return False


def previous_command(node: Node) -> Node | None:
    """Return the command before `node`, if it is a simple one."""
    previous = node.prev_named_sibling
    while previous and previous.type == "comment":
        previous = previous.prev_named_sibling
    while previous and previous.type == "redirected_statement":
        previous = previous.named_child(0)
    return previous if previous and previous.type in ("command", "test_command") else None


def on_failure(command: Node, script: str) -> Failure:
    """Return what the script does when this command fails."""
    node = _statement(command)
    while (parent := node.parent) and parent.type in ("list", "pipeline"):
        operator = after.type if (after := node.next_sibling) else ""
        if operator == "||":
            is_dismissed = re.fullmatch(r"true|:|exit 0|echo .*", text(node.next_named_sibling))
            return "dismissed" if is_dismissed else "tested"
        if operator == "|" and not re.search("pipefail|PIPESTATUS", script):
            is_filter = re.match(r"(tee|tail|head)\b", text(node.next_named_sibling))
            return "ignored" if is_filter else "tested"
        node = _statement(parent)
    is_tested = parent and _is_condition(node, parent)
    if is_tested or tree.is_captured(node) or "$?" in text(_next(node)):
        return "tested"
    before = script.encode(errors="replace")[: node.start_byte].decode(errors="replace")
    modes = re.findall(r"(?m)(?:\bset|^#!.*sh)\s[^\n#;]*?(?<!\S)([-+])(?:\w*e|o errexit)", before)
    is_strict = modes[-1:] == ["-"] or re.search(r"\btrap\b.*\bERR\b", script)
    in_function = tree.is_within(node, "function_definition")  # whose caller may test it
    is_final = tree.is_last(node) or _ends_last_branch(node) or passes_status(node)
    return "ends" if is_strict or is_final or in_function else "ignored"


def _ends_last_branch(node: Node) -> bool:
    later = (_next(child) for child, _ in tree.ancestry(node))
    return all(one is None or one.type in (*_ALTERNATIVES, "case_item") for one in later)


def _next(node: Node) -> Node | None:
    later = node.next_named_sibling
    while later and later.type == "comment":
        later = later.next_named_sibling
    return later


def _statement(node: Node) -> Node:
    while node.parent and node.parent.type in _WRAPPERS:
        node = node.parent
    return node


def _name(node: Node) -> str:
    return text(node.child_by_field_name("name"))


def _is_condition(child: Node, parent: Node) -> bool:
    if parent.type not in _TESTS:
        return False
    body = next((one for one in parent.children if one.type in ("then", "do_group")), parent)
    return child.start_byte < body.start_byte


def _ends_alike(choice: Node, last: Node) -> bool:
    """Whether an `if` has an `else`, and each of its branches ends with the same command."""
    clauses = [one for one in tree.statements(choice) if one.type in _ALTERNATIVES]
    if not clauses or clauses[-1].type != "else_clause":
        return False
    ends = [
        clauses[0].prev_named_sibling,
        *(tree.statements(one)[-1] for one in clauses if one.named_children),
    ]
    return all(text(end) == text(last) for end in ends)
