"""Collects the facts about JavaScript and TypeScript, from tokens rather than a syntax tree."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator

from handrail.check.scripts.facts import Exit, Facts, KeyPath, Mention, Read, Reply, Source
from handrail.check.scripts.programs import prints
from handrail.check.scripts.tokens import Token, closing, objects, objects_in, tokenize

_STDIN = re.compile(r"process \. stdin|(?<!\. )\bstdin\b|readFileSync \( 0\b")
_OTHER_INPUT = re.compile(r"readFile|exec|spawn|fetch|argv|env\b")
_MAX_USES = 100  # each costs a pass over the tokens, and only a bundle has more
_DEPTH_BACKWARDS = {"}": 1, "{": -1}
_CONTINUES = {")", "else", "&&", "||", "?", ":", "=>"}


def read_javascript(source: Source, stdin: KeyPath | None) -> Facts:
    tokens = tokenize(source.text)
    facts = Facts(code=[_join(tokens)])
    if max(map(facts.code[0].count, ("process . exit", "JSON . parse"))) > _MAX_USES:
        return Facts(incomplete=True)
    if _STDIN.search(facts.code[0]):
        facts.stdin_reads.append(source.start)
        if stdin is not None:
            facts.reads += [
                Read(source.at(row), stdin + path) for row, path in _payload_reads(tokens)
            ]
    for at, fields in objects(tokens):
        facts.replies.append(Reply(source.at(tokens[at].row), fields, *_how_printed(tokens, at)))
    catches = re.search(r"\bcatch\b|uncaught", facts.code[0])
    for index, token in enumerate(tokens):
        place = source.at(token.row)
        if token.kind in ("string", "regex"):
            facts.compared.append(Mention(place, token.text))
            facts.replies += [Reply(place, fields) for fields in objects_in(token.text)]
            facts.incomplete |= token.text.startswith(".") and _imports(tokens, index)
            if _is_always_printed(tokens, index):
                facts.plain_output.append(Mention(place, token.text))
        elif token.text == "return":  # it may skip what follows
            facts.exits.append(Exit(place, 0, ""))
        elif token.text == "throw" and not catches:
            thrown = _join(tokens[index : index + 6])
            facts.exits.append(Exit(place, 1, _branch(tokens, index), raised=thrown))
        elif token.text == "process":
            path, end = _property_chain(tokens, index + 1)
            after = [token.code for token in tokens[end : end + 3]]
            if path in (("exit",), ("exitCode",)):
                is_bare = after[:2] == ["(", ")"]
                facts.exits.append(
                    Exit(place, _status(after), _branch(tokens, index), bare=is_bare)
                )
            elif len(path) == 2 and path[0] == "env" and not _has_fallback(tokens, index, end):
                facts.variables.append(Mention(place, path[1]))
    return facts


def _join(tokens: list[Token]) -> str:
    return " ".join(token.text for token in tokens)


def _how_printed(tokens: list[Token], index: int) -> tuple[bool, str | None]:
    """Return whether the object at `index` is always printed, and why not as JSON on stdout."""
    before = "".join(token.code for token in tokens[max(index - 10, 0) : index])
    if before.endswith("console.log("):
        return False, "is printed as a JavaScript object, which is not JSON"
    if before.endswith(("console.error(JSON.stringify(", "stderr.write(JSON.stringify(")):
        return False, "goes to stderr"
    is_printed = before.endswith("console.log(JSON.stringify(")
    return is_printed and _branch(tokens, index - 8) is None, None


def _is_always_printed(tokens: list[Token], index: int) -> bool:
    """Whether a string is text for `console.log`, or a command that shares our stdout."""
    call = "".join(token.code for token in tokens[max(index - 4, 0) : index])
    if call.endswith("execSync("):
        options = _join(tokens[index : closing(tokens, index - 1)])
        is_printed = prints(tokens[index].text) and "stdio : inherit" in options
    else:
        is_printed = call == "console.log(" and bool(
            re.match(r"[^{%$]*\w[^{]*$", tokens[index].text)
        )
    return is_printed and re.fullmatch(r"(try \{.*)?", _branch(tokens, index) or "") is not None


def _imports(tokens: list[Token], index: int) -> bool:
    return any(token.code in ("require", "from", "import") for token in tokens[index - 2 : index])


def _property_chain(tokens: list[Token], index: int) -> tuple[KeyPath, int]:
    """Return the keys of `.a?.b["c"]` from `index` on, and where they end."""
    keys = []
    while index + 1 < len(tokens):
        sign, key = tokens[index], tokens[index + 1]
        if sign.code in (".", "?.") and key.kind == "name":
            index += 2
        elif sign.code == "[" and key.kind == "string":
            index += 3
        else:
            break
        keys.append(key.text)
    return tuple(keys), index


def _status(after: list[str]) -> int | None:
    if after[:2] == ["(", ")"]:
        return 0
    is_number = len(after) > 1 and re.fullmatch(r"\d{1,3}", after[1]) and after[2:] != ["?"]
    return int(after[1]) if is_number else None


def _has_fallback(tokens: list[Token], start: int, end: int) -> bool:
    around = {token.code for token in (*tokens[start - 1 : start], *tokens[end : end + 1])}
    in_test = [token.code for token in tokens[start - 2 : start]] == ["if", "("]
    return in_test or bool(around & {"||", "??", "&&", "?", "!", "===", "!=="})


def _branch(tokens: list[Token], index: int) -> str | None:
    """Return the code from the start of the line that opens the enclosing block."""
    start, depth = index, 0
    if not (index and tokens[index - 1].code in _CONTINUES):
        while start and depth >= 0:
            start -= 1
            depth += _DEPTH_BACKWARDS.get(tokens[start].code, 0)
        if depth >= 0:
            return None
    return _join([token for token in tokens[:index] if token.row >= tokens[start].row])


def _payload_reads(tokens: list[Token]) -> Iterator[tuple[int, KeyPath]]:
    """Follow the parsed payload through names that are declared once."""
    pairs = itertools.pairwise(tokens)
    declared = Counter(name.text for word, name in pairs if word.code in ("const", "let", "var"))
    names: dict[str, KeyPath] = {}
    for index, token in enumerate(tokens):
        if token.code == "JSON" and _parses_stdin(tokens, index):
            base: KeyPath = ()
            after = closing(tokens, index + 3) + 1
        elif token.code in names and tokens[index - 1].code not in (".", "?."):
            base, after = names[token.code], index + 1
        else:
            continue
        keys, end = _property_chain(tokens, after)
        following = tokens[end].code if end < len(tokens) else ""
        is_call = following == "("
        path = base + (keys[:-1] if is_call else keys)
        if path != base and following != "=":
            yield token.row, path
        if index > 1 and tokens[index - 1].code == "=" and not is_call:
            target = tokens[index - 2]
            if target.code == "}":
                yield from ((token.row, (*path, key)) for key in _destructured(tokens, index - 2))
            elif declared[target.text] == 1:
                names[target.text] = path


def _parses_stdin(tokens: list[Token], index: int) -> bool:
    if _join(tokens[index : index + 4]) != "JSON . parse (":
        return False
    argument = _join(tokens[index + 4 : closing(tokens, index + 3)])
    if _STDIN.search(argument):
        return True
    code, name = _join(tokens), re.escape(argument.partition(" ")[0])
    if re.search(rf"(?<!\S){name} (\+= |= (\S+ ){{0,6}}(\S*stdin|readFileSync \( 0))", code):
        return True
    return code.count("JSON . parse") == 1 and not _OTHER_INPUT.search(argument)


def _destructured(tokens: list[Token], end: int) -> list[str]:
    """Return the outer keys of the pattern whose closing brace is at `end`."""
    keys, depth = [], 0
    for index in range(end, 0, -1):
        depth += _DEPTH_BACKWARDS.get(tokens[index].code, 0)
        if depth == 0:
            break
        if depth == 1 and tokens[index].kind == "name" and tokens[index - 1].code in ("{", ","):
            keys.append(tokens[index].text)
    return keys
