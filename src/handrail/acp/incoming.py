"""Convert what an editor sends (folders, prompts, MCP servers) into the agent's values."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from acp import schema

from handrail.agent.images import image_url
from handrail.config.values import McpServer, Origin
from handrail.errors import HandrailError


def resolve_cwd(cwd: str) -> Path:
    """Resolve `cwd`. ACP requires an absolute path, but the OpenHands SDK may send any."""
    if not Path(cwd).is_dir():
        raise HandrailError(f"The cwd {cwd} is not a folder.")
    return Path(cwd).resolve()


def parse_prompt(blocks: Sequence[object]) -> tuple[str, list[str]]:
    """Return the text and the images. Attachments come last, so a `/command` stays first."""
    text = ""
    attachments: list[str] = []
    images: list[str] = []
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                text = _join(text, block.text, "\n")
            case schema.ResourceContentBlock():
                text = _join(text, _uri_label(block.uri), " ")
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as it):
                text = _join(text, _uri_label(it.uri), " ")
                attachments.append(f"<attached {_uri_label(it.uri)}>\n{it.text}\n</attached>")
            case schema.EmbeddedResourceContentBlock(resource=schema.BlobResourceContents() as it):
                text = _join(text, _uri_label(it.uri), " ")
                if url := image_url(it.blob):
                    images.append(url)
                else:
                    attachments.append(f"[{_uri_label(it.uri)} was attached, but cannot be shown.]")
            case schema.ImageContentBlock() if url := image_url(block.data):
                images.append(url)
            case _:
                raise HandrailError(
                    "A prompt may hold text, files, and PNG, JPEG, GIF or WebP images of at most "
                    "5 MiB in base64."
                )
    return "\n\n".join([text, *attachments]), images


def parse_server(given: object, root: Path) -> McpServer:
    """Convert an MCP server. The user configured it in the editor, so it needs no trust."""
    origin = Origin(root, "user")
    match given:
        case schema.McpServerStdio():
            env = {each.name: each.value for each in given.env}
            args = tuple(given.args)
            return McpServer(given.name, origin, "stdio", command=given.command, args=args, env=env)
        case schema.HttpMcpServer() | schema.SseMcpServer():
            headers = {each.name: each.value for each in given.headers}
            return McpServer(given.name, origin, given.type, url=given.url, headers=headers)
    raise HandrailError("An MCP server must use stdio, HTTP or SSE.")


def _join(text: str, more: str, gap: str) -> str:
    """Join with `gap`, unless they are one sentence that the editor split at a mention."""
    spaced = not text[-1:].strip() or not more[:1].strip(" \t\n,.;:)?!")
    return text + more if spaced else text + gap + more


def _uri_label(uri: str) -> str:
    """Return a file URI's path and selected lines, or any other URI unchanged."""
    if not uri.startswith("file:///"):
        return uri
    parts = urlsplit(uri)
    return unquote(parts.path) + (f"#{parts.fragment}" if parts.fragment else "")
