"""`handrail explain`: finding codes formatted for a terminal, and as docs/codes.md."""

import textwrap
from collections.abc import Iterator
from itertools import groupby

from click import style

from handrail.check.catalogue import Entry, catalogue

_PAGE_START = """\
# Codes

Every finding of `handrail check` has one of these codes. A code keeps its meaning from release to
release. `handrail explain CODE` prints one entry, and `handrail explain --format markdown` writes
this page.
"""


def explanation(entry: Entry) -> str:
    parts = [f"{style(entry.code, bold=True)}: {entry.title}\n{entry.summary()}", entry.why]
    for label, caption, text in entry.examples():
        heading = style(label, fg="red" if label == "Wrong" else "green")
        parts.append(f"{heading} ({caption}):\n{textwrap.indent(text, '    ')}")
    return "\n\n".join(parts)


def index() -> str:
    width = max(map(len, catalogue()))
    return "\n\n".join(
        style(topic, bold=True)
        + "".join(f"\n  {one.code:{width}}  {one.severity:7}  {one.title}" for one in entries)
        for topic, entries in _by_topic()
    )


def reference_page() -> str:
    parts = [_PAGE_START.rstrip()]
    for topic, entries in _by_topic():
        table = ["| Code | Severity | `--fix` | Meaning |", "|---|---|---|---|"]
        for one in entries:
            fixable = "yes" if one.fixable else ""
            link = f"[{one.code}](#{one.code})"
            table.append(f"| {link} | {one.severity} | {fixable} | {one.title} |")
        parts += [f"## {topic}", "\n".join(table)]
        parts += [f"### {one.code}\n\n{one.markdown()}" for one in entries]
    return "\n\n".join(parts)


def _by_topic() -> Iterator[tuple[str, list[Entry]]]:
    for topic, entries in groupby(catalogue().values(), key=lambda entry: entry.topic):
        yield topic, list(entries)
