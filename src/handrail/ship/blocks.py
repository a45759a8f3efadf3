"""Add and remove marked blocks in a user's Markdown or TOML file, leaving the rest unchanged."""

import re
import tomllib

from handrail.errors import HandrailError


def find(text: str, label: str, path: str) -> str | None:
    found = _block(label, path).search(text)
    return found["body"] if found else None


def put(text: str, label: str, path: str, body: str) -> str:
    """Replace the block where it stands, or add it at the end."""
    if found := _block(label, path).search(text):
        return text[: found.start("body")] + body + text[found.end("body") :]
    return text + ("\n" if text else "") + _marked(label, path, body)


def drop(text: str, label: str, path: str) -> str:
    found = _block(label, path).search(text)
    if not found:
        return text
    before, after = text[: found.start()], text[found.end() :]
    if not before:
        return after.removeprefix("\n")
    joins_lines = after and not after.startswith("\n") and not before.endswith(("\n", "["))
    return before + "\n" + after if joins_lines else before + after


def put_servers(text: str, label: str, path: str, entries: str) -> str:
    """Add `entries`, one inline table a line, to the `[mcp]` list that ends `label`.

    TOML lets a list be written in brackets or as repeated tables, but never both ways.
    """
    key = label.split()[-1]
    text = drop(text, label, path)
    listed = _marked(label, path, entries)
    attempts = [
        f"{text[: found.end()]}\n{listed}{text[found.end() :]}"
        for found in re.finditer(rf"\b{key}\s*=\s*\[", text)
    ]
    attempts.append(put(text, label, path, _as_tables(key, entries)))
    for attempt in attempts:
        if len(_servers(attempt, key)) == len(_servers(text, key)) + entries.count("\n"):
            return attempt
    raise HandrailError(f"cannot add to [mcp] {key}: {path} is not TOML with a plain [mcp] table")


def find_servers(text: str, label: str, path: str) -> str | None:
    """Return the block's entries in the form that `put_servers` takes, however it wrote them."""
    body, key = find(text, label, path), label.split()[-1]
    tables = _servers(body, key) if body else []
    return server_entries(tables) if tables else body


def server_entries(tables: list[dict[str, object]]) -> str:
    return "".join(f"{_inline(table)},\n" for table in tables)


def _as_tables(key: str, entries: str) -> str:
    return "".join(
        f"[[mcp.{key}]]\n"
        + "".join(f"{name} = {_inline(value)}\n" for name, value in table.items())
        for table in tomllib.loads(f"list = [{entries}]")["list"]
    )


def _inline(value: object) -> str:
    import tomlkit  # slow to import, and seldom needed

    if not isinstance(value, dict):
        return tomlkit.item(value).as_string()
    pairs = (f"{tomlkit.key(key).as_string()} = {_inline(item)}" for key, item in value.items())
    return "{" + ", ".join(pairs) + "}"


def _servers(text: str, key: str) -> list[dict[str, object]]:
    try:
        return list(tomllib.loads(text).get("mcp", {}).get(key, []))
    except (tomllib.TOMLDecodeError, AttributeError, TypeError):
        return []


def _markers(label: str, path: str) -> list[str]:
    comment = "# {}" if path.endswith(".toml") else "<!-- {} -->"
    return [comment.format(f"handrail:{edge} {label}") for edge in ("begin", "end")]


def _marked(label: str, path: str, body: str) -> str:
    begin, end = _markers(label, path)
    return f"{begin}\n{body}{end}\n"


def _block(label: str, path: str) -> re.Pattern[str]:
    begin, end = map(re.escape, _markers(label, path))
    return re.compile(rf"\n?{begin}\n(?P<body>.*?){end}(?:\n|\Z)", re.DOTALL)
