"""Collects the facts about a shell script or command line."""

import json
import re
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from tree_sitter import Node

from handrail.check.findings import Place
from handrail.check.scripts import programs
from handrail.check.scripts import shell_flow as flow
from handrail.check.scripts import shell_tree as tree
from handrail.check.scripts.facts import (
    UNKNOWN,
    Call,
    Command,
    Exit,
    Facts,
    KeyPath,
    Mention,
    Mistake,
    Read,
    Reply,
    Source,
)
from handrail.check.scripts.shell_words import Scope, exit_statuses
from handrail.check.scripts.tokens import objects_in
from handrail.shell.limits import TooComplex
from handrail.shell.parser import Script, text

_WITH_FALLBACK = re.compile(r"\$\{\w+:?([-=][^}]|\+)")
_TESTED = re.compile(r'(?:-[nzv] +|\[ +(?=\S+ +\]))"?(?:\$\{?)?(\w+)')
_KEYWORDS = {"then", "else", "elif", "fi", "do", "done", "esac", "}"}
_SUCCEEDS = ("echo", "printf", "cat", "true", ":")
_MAX_LINE = 2000  # characters; a longer one is data, which bash may never reach
_MAX_PRINTERS = 30  # commands whose output is traced to the replies that it may join
_KEY_IN_PATTERN = re.compile(r'"(\w+)\\?"(?:\\s|\[\[:space:\]\]|[ *])*:')


def read_shell(
    source: Source, stdin: KeyPath | None, variables: Mapping[str, str], folder: Path | None
) -> Facts:
    code = re.sub(r"(?m)^\s*#.*", "", source.text)
    try:
        script = Script(source.text)
    except TooComplex:
        return Facts(code=[code], incomplete=True)
    return _Reader(source, stdin, Scope(script, dict(variables), folder), Facts(code=[code])).read()


class _Reader:
    def __init__(self, source: Source, stdin: KeyPath | None, scope: Scope, facts: Facts) -> None:
        self.source, self.stdin, self.scope, self.facts = source, stdin, scope, facts
        self.script = scope.script
        self.assigned: dict[str, KeyPath | None] = {}  # each variable set, and the payload it holds
        self.tested = set(_TESTED.findall(source.text))
        self.stdin_consumed = False
        self.nodes = tree.all_nodes(self.script.root)
        self.flow = flow.Flow(self.nodes or [])
        self.is_redirected = bool(re.search(r"\bexec +\d?>", source.text))
        self.printers: dict[Node, Mention] = {}
        self.printed: dict[int, Node] = {}  # the command that prints each of `facts.replies`
        self.unescaped: set[str] = set()  # variables that hold a program's output as it came
        self.test_end = 0  # where the latest `[ … ]` ends; cheaper than looking at ancestors

    def read(self) -> Facts:
        self.facts.incomplete = self.nodes is None or self.script.root.has_error
        for node in self.nodes or ():
            self.scope.advance(node)
            match node.type:
                case "command":
                    self._command(node)
                case "test_command":
                    self.test_end = max(self.test_end, node.end_byte)
                case "variable_assignment":
                    self._assignment(node)
                case "simple_expansion" | "expansion":
                    self._expansion(node)
                case "word" | "string" | "raw_string" | "regex" | "extglob_pattern":
                    self._literal(node)
            if self.source.language == "sh" and (construct := tree.bashism(node, self.script)):
                self.facts.bashisms.append(Mention(self._at(node), construct))
        self._trace_output()
        # The grammar rejects some valid bash, and takes a stray keyword for a command.
        has_stray = any(one.line in _KEYWORDS for one in self.facts.commands)
        if has_stray or (self.nodes and self.script.root.has_error):
            self.facts.syntax_errors += _syntax_errors(self.source)
        return self.facts

    def _trace_output(self) -> None:
        """Note which replies would share stdout with what another command prints."""
        for node, printer in list(self.printers.items())[: _MAX_PRINTERS * bool(self.printed)]:
            later = self.flow.with_functions(self.flow.following(node))
            joined = [
                index
                for index, reply in self.printed.items()
                if node == reply.next_named_sibling
                or any(flow.contains(one, reply) for one in later)
            ]
            self.facts.joined_replies[printer] = joined
        for said in self.facts.output:
            self.facts.put_beside(said)
        for name, function in self.flow.functions.items():
            inside = (said for node, said in self.printers.items() if flow.contains(function, node))
            if any(said in self.facts.output for said in inside):
                self.facts.printing_functions.append(name)

    def _note_output(self, node: Node, name: str = "") -> None:
        """Record a command that prints, or with `name`, a script or function that may."""
        if tree.stdout_of(node) == "stdout" and not self.is_redirected:
            self.printers[node] = said = Mention(self._at(node), name or self.script.text(node))
            self.facts.output += [] if name else [said]

    def _note_replies(self, node: Node, replies: list[Reply]) -> None:
        for reply in replies:
            if tree.stdout_of(node) == "stdout":
                self.printed[len(self.facts.replies)] = node
            self.facts.replies.append(reply)

    def _at(self, node: Node) -> Place:
        return self.source.at(self.script.row(node))

    def _mention(self, node: Node) -> Mention:
        return Mention(self._at(node), self.script.text(node).strip("\"'"))

    def _literal(self, node: Node) -> None:
        parent = owner.type if (owner := node.parent) else ""
        if parent == "case_item" or node.start_byte < self.test_end:
            self.facts.compared.append(self._mention(node))
        elif parent in ("command_name", "file_redirect", "variable_assignment"):
            self.facts.paths.append(self._mention(node))

    def _expansion(self, node: Node) -> None:
        name = text(node.named_children[0]) if node.named_children else ""
        if name in self.assigned or name in self.tested or _WITH_FALLBACK.match(text(node).strip()):
            return
        if not tree.is_within(node, "expansion"):  # where it is another variable's fallback
            self.facts.variables.append(Mention(self._at(node), name))

    def _assignment(self, node: Node) -> None:
        name, value = text(node.child_by_field_name("name")), node.child_by_field_name("value")
        expanded = self.scope.expand(value) if value else ""
        is_reassigned = name in self.assigned and tree.enclosing_branch(node) is not None
        held = self._payload_in(value) if value else None
        self.scope.variables[name] = UNKNOWN if is_reassigned else expanded
        self.assigned[name] = None if is_reassigned and held != self.assigned[name] else held
        self.facts.replies += [Reply(self._at(node), fields) for fields in objects_in(expanded)]
        if text(node.parent).startswith("export "):
            self.facts.exports.append(Mention(self._at(node), name))
        captured = re.fullmatch(r'"?\$\(([^|]*)(\|\| true|\| *tail[^|]*)?\)"?', text(value))
        self.unescaped.discard(name)
        if captured and programs.CHECKERS.match(
            " ".join(programs.strip_wrappers(captured[1].split()))
        ):
            self.unescaped.add(name)

    def _payload_in(self, word: Node) -> KeyPath | None:
        """Return the part of the payload that a word expands to."""
        inner = word.named_children
        if word.type == "string" and len(inner) == 1:
            return self._payload_in(inner[0])
        if word.type in ("simple_expansion", "expansion") and inner:
            return self.assigned.get(text(inner[0]))
        if word.type == "command_substitution" and len(inner) == 1:
            is_slurp = text(inner[0]).replace(" ", "") == "</dev/stdin"
            return self.stdin if is_slurp else self._payload_from(inner[0])
        return None

    def _payload_from(self, node: Node) -> KeyPath | None:
        """Return the part of the payload that a command prints."""
        if node.type == "pipeline":
            return self._payload_from(node.named_children[-1])
        has_fallback = node.type == "list" and node.children[1].type == "||"
        if node.type == "redirected_statement" or has_fallback:
            return self._payload_from(node.named_children[0])
        match self.scope.words(node):
            case ["cat"] | ["cat", "-" | "/dev/stdin"]:
                return self._input(node)
            case ["echo" | "printf", _, *_]:
                return self._payload_in(node.children_by_field_name("argument")[-1])
            case ["jq", *arguments]:
                program, on_stdin = programs.jq_filter(arguments)
                base = self._input(node)
                if on_stdin and base is not None and re.fullmatch(r"[.\w]+", program):
                    return base + tuple(filter(None, program.split(".")))
        return None

    def _input(self, command: Node) -> KeyPath | None:
        """Return the part of the payload that a command finds on its stdin."""
        if redirect := _input_redirect(command):
            is_word = redirect.type == "herestring_redirect" and redirect.named_children
            return self._payload_in(redirect.named_children[-1]) if is_word else None
        if previous_stage := tree.piped_from(command):
            return self._payload_from(previous_stage)
        return None if tree.has_own_stdin(command, self.source.text) else self.stdin

    def _command(self, node: Node) -> None:
        written = self.scope.words(node)
        words = programs.strip_wrappers(written)
        if not words:
            return
        place = self._at(node)
        decides = written[0] == "exec" or tree.is_last(node) or flow.passes_status(node)
        match words:
            case ["exit" | "return", *_] if not tree.is_captured(node):
                self._exit(node, words[0])
            case ["cd" | "pushd" | "popd", *arguments] if not tree.is_captured(node):
                self.facts.paths += [Mention(place, argument) for argument in arguments]
                is_sure = arguments and arguments[-1] != "-" and tree.enclosing_branch(node) is None
                self.scope.folder = self.scope.path(arguments[-1]) if is_sure else None
            case ["read", *_, name]:
                self.assigned[name] = self._input(node)
                self.scope.variables |= dict.fromkeys(words[1:], UNKNOWN)
            case ["echo" | "printf", *arguments]:
                printed = " ".join(word for word in arguments if not re.fullmatch(r"-\w+", word))
                self._print(node, printed, is_exact=words[0] == "echo")
            case ["cat"] | ["cat", "-" | "/dev/stdin"]:
                self._cat(node)
            case ["jq", *arguments]:
                self._jq(node, *programs.jq_filter(arguments))
            case ["grep" | "sed" | "awk", *arguments] if self._input(node) == ():
                keys = _KEY_IN_PATTERN.findall(" ".join(arguments))
                self.facts.reads += [Read(place, (UNKNOWN, key)) for key in keys]
            case _ if program := programs.program_of(words):
                self._call(node, program, words, decides)
            case [name, *_]:
                self.facts.incomplete |= written[0] == "exec" or name in ("eval", "trap")
                self.facts.incomplete |= decides and UNKNOWN in name
                if decides:
                    self.facts.last_commands.append(Mention(place, " ".join(words)))
        line = " ".join(words)
        if re.fullmatch(r"set (-a|-o allexport)|(\.|source) .*/bin/activate", line):
            self.facts.exports.append(Mention(place, "PATH" if "activate" in line else line))
        if (
            words[0] not in (*_SUCCEEDS, "exit", "cd", "set")
            and words[0] not in self.flow.functions
        ):
            failure = flow.on_failure(node, self.source.text)
            self.facts.commands.append(Command(place, line, self.scope.folder, failure))
            if programs.prints(line):
                self._note_output(node)
            elif "_" in words[0] and "/" not in words[0]:  # a function of a sourced file, perhaps
                self._note_output(node, words[0])

    def _exit(self, node: Node, word: str) -> None:
        status = text(node.child_by_field_name("argument")).strip("\"'")
        place, numbers = self._at(node), exit_statuses(status, self.source.text)
        condition = self.flow.branch(node)
        branch = self.script.text(condition) if condition else None
        if len(numbers) > 1 or tree.is_within(node, "subshell"):
            branch = branch or ""
        if word == "exit" and status in ("", "$?") and (before := flow.previous_command(node)):
            if text(before).partition(" ")[0] in _SUCCEEDS or before.type == "test_command":
                self.facts.exits.append(Exit(place, 0, branch, bare=True))
            elif not programs.program_of(self.scope.words(before) or [""]):  # which has its own
                is_known = programs.CHECKERS.match(text(before)) or text(before).startswith("cd ")
                self.facts.exits.append(Exit(place, 0 if is_known else None, branch or ""))
        elif word == "exit" and 2 in numbers and flow.ends_only_a_subshell(node, self.source.text):
            self.facts.discarded_denials.append(place)
        elif word == "exit":
            known = [Exit(place, number, branch) for number in numbers]
            self.facts.exits += known or [Exit(place, None, branch)]
        elif 2 in numbers:  # `set -e`, or the end of the script, may pass it on
            self.facts.exits.append(Exit(place, None, ""))

    def _cat(self, node: Node) -> None:
        redirect = _input_redirect(node)
        if redirect and tree.is_heredoc(redirect, self.script):
            self._print(node, self.scope.heredoc(redirect)[1], is_exact=True)
        else:
            self._consume_stdin(node)

    def _jq(self, node: Node, program: str, on_stdin: bool) -> None:
        place = self._at(node)
        if on_stdin:
            self._consume_stdin(node)
            if (base := self._input(node)) is not None:
                self.facts.reads += [
                    Read(place, base + keys) for keys in programs.jq_fields(program)
                ]
        self.facts.compared += [Mention(place, word) for word in re.findall(r'"(.*?)"', program)]
        self._note_replies(node, [Reply(place, fields) for fields in objects_in(program)])

    def _consume_stdin(self, node: Node) -> None:
        """Record a command that reads the script's own stdin to its end."""
        is_reopened = re.search(r"\bexec +0?<", self.source.text)
        if _input_redirect(node) or tree.piped_from(node) or is_reopened:
            return
        self.facts.stdin_reads.append(self._at(node))
        if self.stdin_consumed and not tree.is_within(node, "function_definition"):
            self.facts.repeated_stdin_reads.append(self._at(node))
        self.stdin_consumed |= self.stdin is not None and tree.enclosing_branch(node) is None

    def _print(self, node: Node, printed: str, is_exact: bool) -> None:
        place, stream = self._at(node), tree.stdout_of(node)
        if stream == "file":
            return
        always = stream == "stdout" and self.flow.branch(node) is None
        found, defect = objects_in(printed), None
        if stream == "stderr":
            defect = "goes to stderr"
        elif found and is_exact and UNKNOWN not in printed and not _is_json(printed):
            defect = "is not valid JSON once the shell has removed its quotes"
            found = objects_in(re.sub(r":\s*deny\b", ':"deny"', printed))
        elif raw := self.unescaped.intersection(re.findall(r"\$\{?(\w+)(?![\w/])", text(node))):
            defect = f"holds `${min(raw)}` unescaped, whose line breaks make it invalid JSON"
        self._note_replies(node, [Reply(place, one, always, defect) for one in found])
        is_plain = re.match(r'[^{}%"]*\w', printed.partition(UNKNOWN)[0]) and not found
        if is_plain:
            self._note_output(node)
        if is_plain and always and not self.is_redirected:
            self.facts.plain_output.append(Mention(place, printed))

    def _call(self, node: Node, program: programs.Program, words: list[str], decides: bool) -> None:
        target, from_heredoc = self._target(node, program)
        place = self._at(node)
        if program.file:
            self.facts.paths.append(Mention(place, program.file))
        is_sourced = program.interpreter in (".", "source")
        if target is None:
            self.facts.incomplete |= decides or is_sourced or tree.stdout_of(node) == "stdout"
            return
        if isinstance(target, Source) and not from_heredoc and "sys.stdin" in target.text:
            self._consume_stdin(node)
        call = Call(
            place,
            target,
            written=program.file or "",
            interpreter=program.interpreter,
            folder=self.scope.folder,
            stdin=self._input(node),
            sets_status=decides or is_sourced,
            status_discarded=tree.is_status_discarded(node, self.source.text),
            shares_stdout=tree.stdout_of(node) == "stdout",
            always=tree.enclosing_branch(node) is None,
            optional=programs.is_optional(program, self.source.text),
            from_heredoc=from_heredoc,
            arguments=tuple(words[1:]),
        )
        if not is_sourced:
            self._note_output(node, program.file or words[0])
        self.facts.calls.append(call)

    def _target(self, node: Node, program: programs.Program) -> tuple[Path | Source | None, bool]:
        """Return the code that a command runs, and whether it arrives in a heredoc."""
        if program.file is not None:
            return self.scope.path(program.file), False
        language = programs.language_of(program.interpreter or "")
        redirect = _input_redirect(node)
        if language and program.code is not None:
            return Source(program.code, language, self._at(node), self.source.one_line), False
        if language and redirect and tree.is_heredoc(redirect, self.script):
            body, code = self.scope.heredoc(redirect)
            return Source(code, language, self._at(body), self.source.one_line), True
        return None, False


def _syntax_errors(source: Source) -> list[Mistake]:
    """Ask bash to parse the code. With `-n` it runs none of it."""
    if UNKNOWN not in source.text and max(map(len, source.text.split("\n"))) < _MAX_LINE:
        with suppress(OSError, ValueError, subprocess.SubprocessError):
            argv, code = ["bash", "-O", "extglob", "-n"], source.text.encode()
            done = subprocess.run(
                argv, input=code, env={}, capture_output=True, timeout=5, check=False
            )
            said = done.stderr.decode(errors="replace") if done.returncode else ""
            if found := re.search(r"line (\d+): (?!warning)(.+)", said):
                row = min(int(found[1]) - 1, source.text.rstrip().count("\n"))
                return [Mistake(source.at(row), found[2].replace("`", "'"), 2)]
    return []


def _input_redirect(command: Node) -> Node | None:
    return next((node for node in tree.redirects(command) if re.match(r"0?<", text(node))), None)


def _is_json(printed: str) -> bool:
    try:
        json.loads(printed)
    except (ValueError, RecursionError):
        return False
    return True
