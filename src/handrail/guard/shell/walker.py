"""Follows a line of shell in the order it would run, and lists its commands.

Every branch is taken. Each step returns what it would print, so that text reaches the commands
that use it: `echo 'rm -r x' | sh` runs `rm`, and `git commit -m 'rm -r x'` does not.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from tree_sitter import Node

from handrail.guard.shell.expansion import Expander
from handrail.guard.shell.launchers import IN_THIS_SHELL, launches
from handrail.guard.shell.output import DOWNLOADERS, output
from handrail.guard.shell.state import (
    ALIAS,
    BREAK,
    DOWNLOADED,
    FUNCTION,
    PENDING,
    UNKNOWN,
    Command,
    Scope,
    alternatives,
)
from handrail.shell.limits import MAX_CHARACTERS, MAX_STEPS, Budget, TooComplex
from handrail.shell.parser import double_quoted, parse, text
from handrail.shell.programs import SHELLS


def commands(script: str, cwd: str, environment: Mapping[str, str]) -> list[Command]:
    """Return every command that a script may run. Raises TooComplex past a limit."""
    scope = Scope.resume(cwd, environment)
    branch = scope.fork()
    for key in [key for key in scope.variables if key.startswith(PENDING)]:
        with suppress(TooComplex):  # It has been judged already.
            _walk(environment[key], branch)
        scope.merge(branch)
    return _walk(script, scope).commands


def scope_after(script: str, cwd: str, environment: Mapping[str, str], *, running: bool) -> Scope:
    """Return the scope after a script. While it runs, that of a shell in it which awaits input."""
    walker = _walk(script, scope := Scope.resume(cwd, environment))
    return (running and walker.interactive) or scope


def _walk(script: str, scope: Scope) -> "_Walker":
    if len(script) > MAX_CHARACTERS:
        raise TooComplex(f"it is longer than {MAX_CHARACTERS:,} characters")
    walker = _Walker()
    try:
        walker.visit(parse(script), scope, "")
    except RecursionError:
        raise TooComplex("it is nested too deeply") from None
    return walker


class _Redirections:
    """Where a command's input comes from and where its output goes."""

    def __init__(self, expand: Expander, cwd: str, stdin: str, files: dict[str, str]):
        self.stdin = stdin
        self.reads: tuple[str, ...] = ()
        self.writes: tuple[str, ...] = ()
        self.arguments: list[str] = []  # In `rm 2>log -r x` the grammar puts `-r x` here.
        self._expand, self._cwd, self._files = expand, cwd, files
        self._stdout: str | None = None
        self._appends = False

    def deliver(self, printed: str) -> str:
        """Put the output into its file, or return it if it has none."""
        if self._stdout is None:
            return printed
        # Saving a download is the advised alternative to piping it, so the file is not suspect.
        before = self._files.get(self._stdout, "") if self._appends else ""
        self._files[self._stdout] = before + printed.replace(DOWNLOADED, UNKNOWN)
        return ""

    def add(self, node: Node) -> None:
        if node.type == "file_redirect":
            self._file(node)
        elif node.type == "herestring_redirect":
            self.stdin = self._expand.value(node.named_children[-1])
        elif node.type == "heredoc_redirect":
            self.arguments += self._expand.words(node.children_by_field_name("argument"))
            self.stdin = self._heredoc(node)
            for inner in node.children_by_field_name("redirect"):
                self.add(inner)

    def _file(self, node: Node) -> None:
        words = self._expand.words(node.children_by_field_name("destination"))
        operator = next((child.type for child in node.children if not child.is_named), "")
        if operator.endswith("-") or not words:
            self.arguments += words
            return
        name, *rest = words
        self.arguments += rest
        path = os.path.normpath(os.path.join(self._cwd, name))
        if operator == "<":
            self.reads += (name,)
            self.stdin = self._files.get(path, UNKNOWN)
        elif not (operator.endswith("&") and name.isdigit()):
            self.writes += (name,)
            if not text(node).startswith("2"):
                self._stdout, self._appends = path, operator.endswith(">>")

    def _heredoc(self, node: Node) -> str:
        parts = {child.type: text(child) for child in node.named_children}
        body = parts.get("heredoc_body", "")
        quoted = any(quote in parts.get("heredoc_start", "") for quote in "'\"\\")
        if quoted or not ("$" in body or "`" in body):
            return body
        # Read as a string, because the grammar overlooks backticks in a heredoc.
        string = parse(double_quoted(body))
        while string.type != "string" and string.named_children:
            string = string.named_children[0]
        return self._expand.value(string)


class _Walker:
    def __init__(self) -> None:
        self.commands: list[Command] = []
        self.interactive: Scope | None = None  # That of the last shell started without a script.
        self._files: dict[str, str] = {}  # What this line has written so far.
        self._expanding: set[str] = set()  # The functions and aliases that are being followed.
        self._budget = Budget(MAX_STEPS, "steps")

    def visit(self, node: Node, scope: Scope, stdin: str, redirects: Sequence[Node] = ()) -> str:
        """Record the commands under a node, and return what they would print."""
        self._step(len(stdin))
        children = [child for child in node.named_children if child.type != "comment"]
        match node.type:
            case "command":
                return self._command(node, scope, stdin, redirects)
            case "redirected_statement":
                return self._redirected(node, scope, stdin, redirects)
            case "pipeline":
                for child in children:
                    last = child == children[-1]
                    stdin = self.visit(child, scope.fork(), stdin, redirects if last else ())
                return stdin
            case "list":
                printed = self.visit(children[0], scope, stdin)
                branch = scope.fork() if node.children[1].type == "||" else scope
                # The grammar hangs the last command's redirections on the whole list.
                printed += self.visit(children[-1], branch, stdin, redirects)
                scope.merge(branch)
                return printed
            case "negated_command":
                return self.visit(children[0], scope, stdin, redirects)
            case _ if redirects:
                streams = self._redirections(redirects, scope, stdin, node)
                return streams.deliver(self.visit(node, scope, streams.stdin))
            case "variable_assignment":
                name, _, value = self._expander(scope).value(node).partition("=")
                scope.assign(name, value)
                return ""
            case "unset_command":
                for child in children:
                    scope.variables.pop(FUNCTION * ("-f" in text(node).split()) + text(child), None)
            case "declaration_command":
                return self._declare(node, scope, stdin)
            case "if_statement" | "case_statement":
                return self._branches(node, scope, stdin)
            case "for_statement":
                return self._loop(node, scope, stdin)
            case "function_definition":
                # The shell outlives this line, so the body is judged even if it is not called here.
                stdin = self._redirections(children[2:], scope, "", node).stdin
                self._call(children[1], [UNKNOWN] * 10, scope.fork(), stdin)
                scope.variables[FUNCTION + text(children[0])] = text(children[1])
                return ""
            case "file_redirect":  # Without a command, as in `$(< file)`.
                return self._redirections([node], scope, stdin, node).stdin
            case "subshell" | "command_substitution" | "process_substitution":
                scope = scope.fork()
        return "".join(self._statement(child, scope, stdin) for child in children)

    def _statement(self, node: Node, scope: Scope, stdin: str) -> str:
        """Visit a statement after which the next runs, whether or not it succeeds."""
        if (after := node.next_sibling) and after.type == "&":
            scope = scope.fork()
        before = scope.cwd
        printed = self.visit(node, scope, stdin)
        scope.allow_for_failed_cd(before, self.commands)
        return printed

    def _declare(self, node: Node, scope: Scope, stdin: str) -> str:
        for child in node.named_children:
            self.visit(child, scope, stdin)
            if node.children[0].type == "export" or "-x" in map(text, node.children):
                scope.export(text(child).partition("=")[0])
        return ""

    def _redirected(self, node: Node, scope: Scope, stdin: str, outer: Sequence[Node]) -> str:
        body = node.child_by_field_name("body")
        redirects = [*(child for child in node.named_children if child != body), *outer]
        if body is None:
            return self._redirections(redirects, scope, stdin, node).deliver("")
        printed = self.visit(body, scope, stdin, redirects)
        # The grammar puts the rest of a line such as `cat <<END | sh` inside the heredoc.
        for heredoc in (each for each in redirects if each.type == "heredoc_redirect"):
            pipes = [child for child in heredoc.named_children if child.type == "pipeline"]
            for tail in (*pipes, *heredoc.children_by_field_name("right")):
                printed = self.visit(tail, scope, printed if tail.type == "pipeline" else "")
        return printed

    def _branches(self, node: Node, scope: Scope, stdin: str) -> str:
        before, printed = scope.fork(), ""
        conditions = node.children_by_field_name("condition")
        for child in node.named_children:
            is_other = child.type in ("elif_clause", "else_clause", "case_item")
            branch = before.fork() if is_other else scope
            follow = self.visit if child in conditions else self._statement
            printed += follow(child, branch, stdin)
            scope.merge(branch)
        return printed

    def _loop(self, node: Node, scope: Scope, stdin: str) -> str:
        name, body = node.named_children[0], node.named_children[-1]
        printed = ""
        for value in self._expander(scope).words(node.children_by_field_name("value")) or [UNKNOWN]:
            scope.variables[text(name)] = value
            printed += self.visit(body, scope, stdin)
        return printed

    def _command(self, node: Node, scope: Scope, stdin: str, outer: Sequence[Node]) -> str:
        words = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
        self._budget.spend(len(words) // 2)
        argv = self._expander(scope, stdin).words(words)
        redirects = [*node.children_by_field_name("redirect"), *outer]
        streams = self._redirections(redirects, scope, stdin, node)
        inner = scope.fork() if node.children[0].type == "variable_assignment" else scope
        for child in node.named_children:
            if child.type in ("variable_assignment", "subshell"):  # `NAME=value cmd`, `time (cmd)`
                self.visit(child, inner, stdin)
                inner.export(text(child).partition("=")[0])
        source = text(node.parent if node.parent and node.parent.type == "pipeline" else node)
        command = Command((*argv, *streams.arguments), scope.cwd, source)
        printed = self._alias(words, inner, streams.stdin)
        return streams.deliver(printed + self._run(command, inner, streams.stdin))

    def _alias(self, words: Sequence[Node], scope: Scope, stdin: str) -> str:
        """Follow a command whose first word is an alias."""
        name, *arguments = [text(word) for word in words] or [""]
        bodies = self._definitions(ALIAS + name, scope)
        lines = (parse(" ".join([body, *arguments])) for body in bodies)
        return "".join(self.visit(line, scope, stdin) for line in lines)

    def _definitions(self, key: str, scope: Scope) -> Iterator[str]:
        """Yield each text that a function or an alias may have, but none from inside itself."""
        if key in scope.variables and key not in self._expanding:
            self._expanding.add(key)
            yield from alternatives(scope.variables[key])
            self._expanding.remove(key)

    def _run(self, command: Command, scope: Scope, stdin: str) -> str:
        self._step(sum(map(len, command.argv)))
        if command.program.startswith(DOWNLOADED):
            return self._run_download(command.source)
        self._add(command._replace(has_input=bool(stdin)), scope)
        scope.apply_builtin(command, stdin)
        bodies = self._definitions(FUNCTION + command.program, scope)
        if results := [self._call(parse(body), command.argv, scope, stdin) for body in bodies]:
            return "".join(results)

        def content(name: str) -> str:
            if name in ("-", "/dev/stdin", "/dev/fd/0"):
                return stdin
            return self._files.get(os.path.normpath(os.path.join(command.cwd, name)), UNKNOWN)

        for launch in launches(command, stdin, content):
            inner = scope if command.program in IN_THIS_SHELL else scope.fork()
            for name, value in launch.variables.items():
                inner.variables[name] = value
                inner.export(name)
            if launch.folder:
                inner.move(launch.folder)
            if launch.script is None:
                launched = Command(launch.argv, inner.cwd, command.source)
                results.append(self._run(launched, inner, stdin))
            elif launch.script.strip() == DOWNLOADED:
                self._run_download(command.source)
            else:
                script = parse(launch.script.replace(BREAK, " "))
                if command.program in SHELLS:
                    inner.enter_new_shell()
                    self.interactive = self.interactive if launch.script else inner
                given = "" if launch.script == stdin else stdin
                results.append(self._call(script, launch.argv, inner, given))
        return "".join(results) if results else output(command, stdin, content)

    def _run_download(self, source: str) -> str:
        """Mark each download so far as executed, so that an exception can name a trusted one."""
        for at, command in enumerate(self.commands):
            if command.program in DOWNLOADERS and not command.is_executed:
                self.commands[at] = command._replace(source=source, is_executed=True)
        return UNKNOWN

    def _call(self, body: Node, argv: Sequence[str], scope: Scope, stdin: str) -> str:
        if argv:
            scope.variables["0"] = argv[0]
            scope.set_arguments(argv[1:])
        return self.visit(body, scope, stdin)

    def _redirections(
        self, nodes: Sequence[Node], scope: Scope, stdin: str, owner: Node
    ) -> _Redirections:
        streams = _Redirections(self._expander(scope), scope.cwd, stdin, self._files)
        for node in nodes:
            streams.add(node)
        if streams.reads or streams.writes:
            source = " ".join(text(node).partition("\n")[0] for node in (owner, *nodes))
            command = Command((), scope.cwd, source, reads=streams.reads, writes=streams.writes)
            self._add(command, scope)
        return streams

    def _expander(self, scope: Scope, stdin: str = "") -> Expander:
        def substitute(node: Node) -> str:
            printed = self.visit(node, scope, stdin)
            if node.type == "command_substitution":
                return printed
            pipe = f"/dev/fd/{len(self._files) + 10}"
            self._files[pipe] = printed
            return pipe

        return Expander(scope, substitute)

    def _add(self, command: Command, scope: Scope) -> None:
        self.commands += [command._replace(cwd=cwd) for cwd in (*scope.elsewhere, scope.cwd)]

    def _step(self, characters: int) -> None:
        self._budget.spend(1 + characters // 1000)
