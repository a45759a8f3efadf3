"""Expanding a skill's text: its arguments, and the !`command` spans that their output replaces."""

import re
from collections.abc import Callable, Iterator

from handrail.config.values import Input, Skill

_PLACEHOLDER = re.compile(
    r"""\\(?P<escaped>\$(?:\d|ARGUMENTS\b))
    | \$ARGUMENTS(?:\[(?P<index>\d{1,3})\]|\b)
    | \$(?P<position>\d)(?![.,]?\d)  # `$1.50` and `$100` are prices
    | \$\{(?P<name>[^{}\s]+)\}""",
    re.VERBOSE,
)
PRICE = re.compile(
    r"\$\d(?:[kKMB]\b|(?:/| per | an? )(?:mo|month|year|yr|week|day|hour|hr|user|seat|[GT]B)\b)"
)
_AWK_PROGRAM = re.compile(r"\b[gmn]?awk (?:-F ?'[^']*'|[^'|`\n]){0,200}+'[^']*'")
# Quotes group only around a whole word or value, so that `kid's mom's` stays two words.
_WORD = re.compile(
    r"""(?P<key>[^\s'"=]+=)?(?P<quoted>(?:'[^']*'|"[^"]*")++|'(?:[^']|(?<=\w)'\w)*+')(?!\S)|\S+"""
)


def fill_arguments(
    skill: Skill, arguments: str, text: str | None = None
) -> tuple[str, tuple[Input, ...]]:
    """Return `text` (by default the skill's body) filled in, and the inputs that have no value.

    A placeholder with no value stays as written. So does a `$1` that is awk's, and in a skill that
    declares no arguments, one that is in code or looks like a price.
    """
    text = skill.body if text is None else text
    words = split_arguments(arguments)
    values = input_values(skill.inputs, words)
    fillable = _without_literals(skill, text)
    # Claude Code counts from 0. It once counted from 1, and files from then have no `$0`.
    has_zero = any(each[0] == "$0" for each in _PLACEHOLDER.finditer(fillable))
    first = 0 if has_zero and _is_claudes(skill) else 1

    def replacement(match: re.Match[str]) -> str:
        if match["name"]:
            return values.get(match["name"], match[0])
        if match[0] == "$ARGUMENTS":
            return arguments
        if fillable[match.start()] == " " and not match["index"]:
            return match[0]
        if match["escaped"]:
            return match["escaped"]
        index = int(match["index"]) if match["index"] else int(match["position"]) - first
        return words[index] if 0 <= index < len(words) else match[0]

    missing = tuple(each for each in skill.inputs if each.name not in values)
    return _PLACEHOLDER.sub(replacement, text), missing


def split_arguments(arguments: str) -> list[str]:
    """Split at spaces outside quotes, and drop the quotes. Apostrophes and backslashes stay."""

    def unquote(word: re.Match[str]) -> str:
        if not (quoted := word["quoted"]):
            return word[0]
        parts = re.findall("'[^']*'|\"[^\"]*\"", quoted)
        parts = parts if "".join(parts) == quoted else [quoted]
        return (word["key"] or "") + "".join(part[1:-1] for part in parts)

    return [unquote(word) for word in _WORD.finditer(arguments)]


def _without_literals(skill: Skill, text: str) -> str:
    """Return `text` with spaces wherever a `$1` is not a placeholder."""
    if not re.search(r"\$\d", text):
        return text
    if skill.form != "command" and not skill.argument_hint:
        from handrail.formats.markdown import prose  # slow to import

        text = re.sub(rf"(?<!\\){PRICE.pattern}", lambda price: " " * len(price[0]), prose(text))
    return _AWK_PROGRAM.sub(lambda awk: re.sub(r"(?<!\\)\$", " ", awk[0]), text)


def _is_claudes(skill: Skill) -> bool:
    plugin = skill.origin.plugin_root
    return (plugin / ".claude-plugin").is_dir() if plugin else ".claude" in skill.origin.path.parts


def input_values(inputs: tuple[Input, ...], words: list[str]) -> dict[str, str]:
    """Assign `name=value` words, then the others in order. The last input takes any extra."""
    names = [each.name for each in inputs]
    values, positional = {}, []
    for word in words:
        name, equals, value = word.partition("=")
        if equals and name in names:
            values[name] = value
        else:
            positional.append(word)
    unfilled = [name for name in names if name not in values]
    if unfilled and len(positional) > len(unfilled):
        positional[len(unfilled) - 1 :] = [" ".join(positional[len(unfilled) - 1 :])]
    return values | dict(zip(unfilled, positional, strict=False))


def inline_commands(body: str) -> list[str]:
    return [command for _, _, command in _inline_spans(body) if command]


def replace_inline_commands(body: str, replacement: Callable[[str], str]) -> str:
    pieces, done = [], 0
    for start, end, command in _inline_spans(body):
        pieces += [body[done:start], replacement(command) if command else body[start + 1 : end]]
        done = end
    return "".join(pieces) + body[done:]


def _inline_spans(body: str) -> Iterator[tuple[int, int, str | None]]:
    """Yield the start, end and command of each !`command`. One that is escaped has no command."""
    if "!`" not in body:
        return
    from handrail.formats.markdown import code_spans  # slow to import

    for start, end in code_spans(body):
        if body.endswith("!", 0, start) and "`" not in (command := body[start + 1 : end - 1]):
            is_escaped = body.endswith("\\!", 0, start)
            yield (start - 2, end, None) if is_escaped else (start - 1, end, command)
