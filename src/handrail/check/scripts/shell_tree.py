"""Queries on a node's position in a shell syntax tree: its branch, pipes and redirections."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from handrail.shell.parser import Script, text

_MAX_DEPTH, _MAX_COMMANDS = 100, 1000
_BRANCHES = {
    *("if_statement", "elif_clause", "case_item", "function_definition", "list"),
    *("while_statement", "for_statement", "c_style_for_statement"),
}
_CAPTURES = {"command_substitution", "process_substitution"}
_LOGGERS = ("logger", "systemd-cat", "mail", "sendmail", "notify-send")  # they print nothing back
_PASS_ON = ("tee", "tail", "head")
_BASH_ONLY = {
    "process_substitution": "<(…)",
    "array": "an array",
    "[[": "[[ … ]]",
    "function": "function",
}


def all_nodes(root: Node) -> list[Node] | None:
    """Return every node in order, or None past the limits, as each `parent` costs a descent."""
    found, pending = [], [(root, 0)]
    while pending:
        node, depth = pending.pop()
        if depth > _MAX_DEPTH:
            return None
        found.append(node)
        pending += [(child, depth + 1) for child in reversed(node.children)]
    return found if sum(node.type == "command" for node in found) <= _MAX_COMMANDS else None


def ancestry(node: Node) -> Iterator[tuple[Node, Node]]:
    """Yield each (child, parent) pair from `node` up to the root."""
    while parent := node.parent:
        yield node, parent
        node = parent


def statements(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def enclosing_branch(node: Node) -> Node | None:
    """Return the nearest construct that decides whether `node` runs."""
    for child, parent in ancestry(node):
        always_runs = parent.type in ("if_statement", "list") and child == parent.named_child(0)
        if parent.type in _BRANCHES and not always_runs:
            return parent
    return None


def is_captured(node: Node) -> bool:
    return is_within(node, *_CAPTURES)


def is_within(node: Node, *types: str) -> bool:
    return any(parent.type in types for _, parent in ancestry(node))


def is_last(node: Node) -> bool:
    """Whether the status of this command may be the status of the whole script."""
    for child, parent in ancestry(node):
        if parent.type in (*_CAPTURES, "function_definition", "negated_command"):
            return False
        leads_and = parent.type == "list" and parent.children[1].type == "&&"
        if parent.type == "redirected_statement" or leads_and:
            continue
        if child != statements(parent)[-1]:
            return False
    return True


def is_status_discarded(command: Node, script: str) -> bool:
    """Whether its status is certainly lost, as in `x || true`, `x | tee log` and `x; exit 0`."""
    node = command
    while node.parent and node.parent.type == "redirected_statement":
        node = node.parent
    if re.search(r"\$\?|pipefail|PIPESTATUS|\btrap\b", script) or not (after := node.next_sibling):
        return False
    following = text(node.next_named_sibling)
    if after.type == "||":
        return following in ("true", ":", "exit 0")
    if after.type == "|":
        return following.startswith("tee ")
    is_statement = node.parent is not None and node.parent.type == "program"
    return is_statement and following == "exit 0" and not re.search(r" -\w*e|errexit", script)


def has_own_stdin(command: Node, script: str) -> bool:
    """Whether it is in a function that may get any input. A plain `main "$@"` does not."""
    for _, parent in ancestry(command):
        if parent.type == "function_definition":
            name = re.escape(text(parent.child_by_field_name("name")))
            is_called_once = len(re.findall(rf"\b{name}\b", script)) == 2
            return not (is_called_once and re.search(rf'(?m)^{name}( "\$@")?$', script))
    return False


def redirects(command: Node) -> list[Node]:
    """Return a command's redirections. The grammar hangs them on the list or pipeline it ends."""
    found = command.children_by_field_name("redirect")
    for child, parent in ancestry(command):
        if parent.type == "redirected_statement" and child == parent.named_children[0]:
            for redirect in parent.named_children[1:]:
                found += [redirect, *redirect.children_by_field_name("redirect")]
        elif parent.type in _CAPTURES or (
            parent.type in ("list", "pipeline") and child != parent.named_children[-1]
        ):
            break
    return found


def stdout_of(command: Node) -> str:
    """Return `stdout`, `stderr`, `file`, or `elsewhere`, from where it may yet reach stdout."""
    for redirect in redirects(command):
        written = text(redirect).replace(" ", "").removeprefix("1")
        if written in (">&2", ">/dev/stderr"):
            return "stderr"
        if written.startswith((">", "&>")):
            return "elsewhere" if written.startswith((">&", ">/dev/stdout")) else "file"
    for child, parent in ancestry(command):
        piped = parent.type == "pipeline" and child != parent.named_children[-1]
        if piped and text(parent.named_children[-1]).partition(" ")[0] in _LOGGERS:
            return "file"
        later = (one for one in parent.named_children if one.start_byte > child.start_byte)
        if piped and all(text(one).partition(" ")[0] in _PASS_ON for one in later):
            return stdout_of(parent.named_children[-1])
        if piped or parent.type in _CAPTURES:
            return "elsewhere"
    return "stdout"


def piped_from(command: Node) -> Node | None:
    """Return the stage of a pipeline that feeds this command, or a block around it."""
    for child, parent in ancestry(command):
        if parent.type == "pipeline" and child.prev_named_sibling:
            return child.prev_named_sibling
        if parent.type == "heredoc_redirect" and child.type == "pipeline":
            return parent
    return None


def is_heredoc(redirect: Node, script: Script) -> bool:
    """Whether it was written as a heredoc. The parser turns some of them into here-strings."""
    if redirect.type == "herestring_redirect":
        return not script.text(redirect).lstrip("0123456789").startswith("<<<")
    return redirect.type == "heredoc_redirect"


def bashism(node: Node, script: Script) -> str | None:
    """Return the name of this node's construct, if dash does not have it."""
    if node.type == "herestring_redirect" and not is_heredoc(node, script):
        return "<<<"
    if node.type == "command_name" and text(node) == "source":
        return "source"
    if node.type == "==" and node.parent and text(node.parent.parent).startswith("[ "):
        return "== in a test"
    return _BASH_ONLY.get(node.type)
