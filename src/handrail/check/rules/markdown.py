"""Rules for the text of skills and agents: dead links and invisible characters.

These rules see every skill, so each starts with a search that rarely finds anything. The other
patterns are left for `re` to compile when they are first needed.
"""

import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from handrail.check.findings import Finding, Place, note, warning
from handrail.check.lines import line_with
from handrail.config.values import Origin

_LINK = re.compile(r'\]\((?:<([^<>\n]+)>|([^\s()]+))(?: ["\'][^"\n]*?["\'])?\)')
_DEFINED = re.compile(r"\]: +([\w./-]+\.\w+)$", re.MULTILINE)  # `[label]: references/x.md`
_NAMED = re.compile(  # "Run `scripts/x.py`". A path that is merely mentioned is often a sample.
    r"`(?:(?<=[Rr]un `)|(?<=[Ss]ee `)|(?<=[Rr]ead `))(?:(?:python3?|bash|sh|node) )?(?:\./)?"
    r"((?:scripts|references|assets)/[\w./-]+\.\w+)[ `]"
)
_NOT_A_FILE = re.compile(r"^[/#~]|[:${}<>*]|\.\.\.|path/to|^[^./]*$")
_COMMENT = r"(?s)<!--.*?(?:-->|\Z)"
_RESOURCE = r"(\./)?((scripts|references?|assets|examples|templates)/.*|[^/]+\.md)"

_ALWAYS_HIDDEN = "\u202a-\u202e\u2066-\u2069\u200b\u2060-\u2064\u3164\uffa0\U000e0000-\U000e01ef"
_HIDDEN = f"[{_ALWAYS_HIDDEN}]|(?<=.)\ufeff|(?<=[!-~])[\u200c\u200d]|[\ufe00-\ufe0f]{{2}}"
_SUSPECT = f"[{_ALWAYS_HIDDEN}\ufeff\u200c\u200d\ufe00-\ufe0f]"
# The flag of Scotland, say, and a variant of an ideograph.
_VISIBLE = "\U0001f3f4[\U000e0061-\U000e007a]{4,6}\U000e007f|[\u3400-\u9fff][\U000e0100-\U000e01ef]"


def check_links(origin: Origin, body: str, root: Path) -> Iterator[Finding]:
    """Report links to files that are neither beside the skill nor in the project."""
    folder = str(origin.path).rpartition("/")[0]
    dead = {
        target: name
        for target in (*_links(body), *_NAMED.findall(body))
        if not _NOT_A_FILE.search(target)
        and not os.path.exists(f"{folder}/{(name := _file_name(target))}")
        and not os.path.exists(f"{root}/{name}")
    }
    if not dead:
        return
    from handrail.formats import markdown

    prose = re.sub(_COMMENT, lambda comment: " " * len(comment[0]), markdown.prose(body))
    linked = _links(prose)
    named = [match[1] for match in _NAMED.finditer(body) if prose[match.start() - 2] != " "]
    for target, name in dead.items():
        if target in linked:
            # Other links may be samples of what the model should write.
            is_sure = bool(re.fullmatch(_RESOURCE, name))
            cue = f"]({target}" if f"]({target}" in prose else target
        elif target in named and os.path.isdir(f"{folder}/{name.partition('/')[0]}"):
            is_sure, cue = name.startswith("references/"), target
        else:
            continue
        message = f"`{name}` does not exist, so the model cannot read it."
        fix = "Add the file, or correct the path."
        yield (warning if is_sure else note)("dead-link", line_with(origin, cue), message, fix)


def _links(text: str) -> list[str]:
    return [angled or plain for angled, plain in _LINK.findall(text)] + _DEFINED.findall(text)


def _file_name(target: str) -> str:
    return unquote(target.partition("#")[0].partition("?")[0])


def check_hidden(path: Path, text: str) -> Iterator[Finding]:
    if text.isascii() or not re.search(_SUSPECT, text):
        return
    found = [
        (number, match[0][0])
        for number, line in enumerate(text.split("\n"), 1)
        if not line.isascii()
        for match in re.finditer(_HIDDEN, re.sub(_VISIBLE, "é", line))
    ]
    if found:
        line, first = found[0]
        name = f"U+{ord(first):04X} {unicodedata.name(first, '')}".strip()
        more = f" and {len(found) - 1:,} more" if len(found) > 1 else ""
        message = f"The model reads characters that a reviewer cannot see: {name}{more}."
        fix = "Remove them, unless you put them there."
        yield warning("hidden-unicode", Place(path, line), message, fix)
