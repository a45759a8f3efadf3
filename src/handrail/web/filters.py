"""The templates' Jinja filters: format times, numbers, paths, output, diffs and Markdown."""

import re
from collections.abc import Iterator
from datetime import date, datetime
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

from handrail.audit.index.totals import Totals
from handrail.text import count, printable

MAX_SHOWN = 20_000  # characters of one output
_DIFF_LINES = {"+": "added", "-": "removed", "@": "hunk"}
_CONTROLS = {  # the remedies that errors give in a terminal, and those that the page has instead
    r"Set LLM_MODEL \(.*": "Choose one in the model settings.",
    r"(?<=needs a key\. )Set LLM_API_KEY.*": "Fill in API key in the model settings.",
    r"in LLM_BASE_URL or --base-url": "as the Base URL in the model settings",
    r"(?<=; check )LLM_API_KEY": "the API key",
    r"Pass --trust to allow these once, .*": "Reload the page to read the list and trust it.",
}


def short_time(moment: datetime) -> str:
    """Format a time as briefly as is unambiguous: `14:05`, `3 Mar 14:05`, `3 Mar 2025`."""
    local, today = moment.astimezone(), date.today()
    if local.date() == today:
        return f"{local:%H:%M}"
    return f"{local.day} {local:%b} {local.strftime('%H:%M' if local.year == today.year else '%Y')}"


def short_number(number: float) -> str:
    """Format a number as `950`, `12.3k` or `4M`."""
    for unit in ("", "k", "M"):
        if number < 999.5:
            return f"{number:.3g}{unit}"
        number /= 1000
    return f"{number:,.1f}B"


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def cost(sums: Totals) -> str:
    if not sums.tokens:
        return "no usage recorded"
    if sums.known_cost is None:
        return "cost unknown"
    return ("≥ " if sums.unpriced_tokens else "") + dollars(sums.known_cost)


def folder_name(path: str | Path) -> str:
    return Path(path).name or str(path)


def short_path(path: str | Path) -> str:
    """Shorten a long path to its last three parts."""
    parts = Path(str(path).replace(f"{Path.home()}/", "~/", 1)).parts
    return str(Path("…", *parts[-3:]) if len(parts) > 4 else Path(*parts))


def elide(text: str) -> str:
    """Leave out the middle of a long text."""
    if (extra := len(text) - MAX_SHOWN) <= 0:
        return text
    half = MAX_SHOWN // 2
    return f"{text[:half]}\n… {count(extra, 'character')} left out …\n{text[-half:]}"


def excerpt(text: str, search: str) -> str:
    """Return a one-line excerpt of the lines with words, from the first that has `search`."""
    lines = [line for line in text.split("\n") if any(map(str.isalnum, line))]
    first = next((at for at, line in enumerate(lines) if search.lower() in line.lower()), 0)
    return " ".join(lines[first:])[:300]


def diff_lines(diff: str, whole: bool = False) -> Iterator[tuple[str, str]]:
    """Yield the CSS class and the text of each line: from the first hunk on, unless `whole`."""
    first = None if whole else re.search(r"^@@", diff, re.MULTILINE)
    for line in diff[first.start() if first else 0 :].rstrip("\n").split("\n"):
        yield _DIFF_LINES.get(line[:1], ""), line.removesuffix("\r")


def for_the_page(error: str) -> str:
    """Have an error name the page's controls in place of flags and variables."""
    for remedy, control in _CONTROLS.items():
        error = re.sub(remedy, control, error)
    return error


def inline_code(text: str) -> Markup:
    """Escape one of Handrail's messages, and mark up its `code` spans."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(printable(text)))))


class _SafeMarkdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("https://", "http://", "mailto:"))


# No images: fetching one would send whatever its URL holds to a third party.
_MARKDOWN = _SafeMarkdown("js-default", {"html": False}).disable("image")


def markdown(text: str) -> Markup:
    """Render the model's Markdown as HTML that can neither run nor fetch anything."""
    tokens = _MARKDOWN.parse(printable(text))
    _fix_attributes(tokens)
    return Markup(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))


def _fix_attributes(tokens: list[Token]) -> None:
    for token in tokens:
        if token.type == "link_open":
            token.attrs |= {"target": "_blank", "rel": "noreferrer"}
        if alignment := token.attrs.pop("style", None):  # the content security policy forbids it
            token.attrs["class"] = str(alignment).replace("text-align:", "align-")
        _fix_attributes(token.children or [])
