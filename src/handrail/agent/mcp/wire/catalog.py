"""Listing a server's tools, prompts and resources, so that one odd entry costs only itself."""

import contextlib
import json
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

import anyio
import mcp_types as types
from mcp import Client, MCPError
from pydantic import TypeAdapter, ValidationError

from handrail.agent.mcp.schemas import UnusableError, portable
from handrail.agent.mcp.values import Catalog, ListedTool, Prompt, ServerError, command_name
from handrail.agent.tools.base import Output
from handrail.record import dig, text_at
from handrail.text import clip, one_line

LIST_SECONDS = 10  # for a list that the connection can do without
MAX_PAGES = 100
MAX_DESCRIPTION, MAX_SCHEMA, MAX_INSTRUCTIONS = 10_000, 200_000, 4000  # characters
# The list in each answer, and the type of its entries.
_ENTRIES: dict[str, tuple[str, TypeAdapter[Any]]] = {
    "tools/call": ("content", TypeAdapter(types.ContentBlock)),
    "prompts/list": ("prompts", TypeAdapter(types.Prompt)),
    "resources/list": ("resources", TypeAdapter(types.Resource)),
    "resources/templates/list": ("resourceTemplates", TypeAdapter(types.ResourceTemplate)),
}


async def tolerate(
    message: Any, send: Callable[[Any], Awaitable[dict[str, Any]]]
) -> dict[str, Any]:
    """Middleware that keeps the library from refusing a whole answer over one entry."""
    answer = await send(message)
    # Servers written in Go send null for an empty list.
    if message.method == "tools/list" and isinstance(tools := answer.get("tools") or [], list):
        return answer | {"tools": list(map(_stand_in, tools)), "_meta": {"listed": tools}}
    if message.method in _ENTRIES:
        key, adapter = _ENTRIES[message.method]
        if isinstance(entries := answer.get(key) or [], list) and "inputRequests" not in answer:
            return answer | {key: list(_valid(entries, adapter, as_text=key == "content"))}
    return answer


def _stand_in(tool: object) -> dict[str, Any]:
    """Return what the library needs of a tool: the properties that it must copy into headers."""
    given = dig(tool, "inputSchema", "properties")
    pairs = given.items() if isinstance(given, dict) else ()
    properties = {name: schema for name, schema in pairs if isinstance(schema, dict)}
    return {
        "name": text_at(tool, "name"),
        "inputSchema": {"type": "object", "properties": properties},
    }


def _valid(entries: list[Any], adapter: TypeAdapter[Any], *, as_text: bool) -> Iterator[Any]:
    for entry in entries:
        try:
            yield adapter.dump_python(
                adapter.validate_python(entry), by_alias=True, exclude_none=True
            )
        except ValidationError:
            if as_text:
                yield {"type": "text", "text": json.dumps(entry, ensure_ascii=False)}


async def read_catalog(client: Client, server: str) -> Catalog:
    catalog = Catalog(instructions=clip((client.instructions or "").strip(), MAX_INSTRUCTIONS))
    try:
        pages = await _pages(client.list_tools, "tools")
    except MCPError:
        if client.server_capabilities.tools is not None:
            raise
        pages = []  # Some have only prompts or resources.
    for page in pages:
        accepted = {tool.name for tool in page.tools}
        for listed in page.meta["listed"]:
            name = text_at(listed, "name")
            try:
                if _is_for_the_model(listed) and name not in catalog.tools:
                    catalog.tools[name] = _tool(listed, is_accepted=name in accepted)
            except (UnusableError, RecursionError) as error:
                why = (
                    error if isinstance(error, UnusableError) else "its schema is nested too deeply"
                )
                catalog.warnings.append(f"the tool {one_line(name, 100) or '?'} is left out: {why}")
    if client.server_capabilities.prompts is not None:
        with _optional("prompts", catalog):
            pages = await _pages(client.list_prompts, "prompts")
            catalog.prompts = [_prompt(server, each) for page in pages for each in page.prompts]
    if client.server_capabilities.resources is not None:  # SDKs claim this for every server
        with _optional("resources", catalog):
            catalog.has_resources = bool(
                (await client.list_resources()).resources or await _templates(client)
            )
    return catalog


async def list_resources(client: Client) -> Output:
    pages = await _pages(client.list_resources, "resources")
    entries = [(each.uri_template, each) for each in await _templates(client)]
    entries += [(each.uri, each) for page in pages for each in page.resources]
    lines = (f"{uri} {one_line(each.description or each.name, 200)}" for uri, each in entries)
    return Output(clip("\n".join(lines)) or "It lists no resources.")


async def _templates(client: Client) -> list[Any]:
    with contextlib.suppress(MCPError):  # Many lack the method.
        pages = await _pages(client.list_resource_templates, "templates")
        return [each for page in pages for each in page.resource_templates]
    return []


@contextlib.contextmanager
def _optional(what: str, catalog: Catalog) -> Iterator[None]:
    try:
        with anyio.fail_after(LIST_SECONDS):
            yield
    except (MCPError, ServerError, TimeoutError, ValidationError) as error:
        if getattr(error, "code", None) != types.METHOD_NOT_FOUND:
            catalog.warnings.append(f"its {what} are left out: it could not list them")


async def _pages(fetch: Callable[..., Awaitable[Any]], what: str) -> list[Any]:
    pages: list[Any] = []
    cursors: list[str | None] = [None]
    for _ in range(MAX_PAGES):
        try:
            page = await fetch(cursor=cursors[-1])
        except MCPError:
            if cursors[-1] == "":  # Some meant it as the end.
                return pages
            raise
        if page not in pages:
            pages.append(page)
        if page.next_cursor is None or (page.next_cursor == "" and "" in cursors):
            return pages
        cursors.append(page.next_cursor)  # "" is a cursor like any other, says the specification
    raise ServerError(f"its list of {what} goes on for more than {MAX_PAGES} pages")


def _is_for_the_model(listed: object) -> bool:
    """An MCP App has tools that only its own page may call."""
    visibility = dig(listed, "_meta", "ui", "visibility")
    return not isinstance(visibility, list) or "model" in visibility


def _tool(listed: object, *, is_accepted: bool) -> ListedTool:
    if not isinstance(name := dig(listed, "name"), str):
        raise UnusableError("it has no name")
    if dig(listed, "execution", "taskSupport") == "required":
        raise UnusableError("it runs only as a task, which Handrail does not support")
    if not is_accepted:
        raise UnusableError("its `x-mcp-header` is not valid")
    schema, names, notes = portable(dig(listed, "inputSchema") or dig(listed, "input_schema"))
    if len(json.dumps(schema)) > MAX_SCHEMA:
        raise UnusableError(f"its schema is longer than {MAX_SCHEMA:,} characters")
    about = text_at(listed, "description") or text_at(listed, "title")
    description = clip("\n\n".join(filter(None, (about, *notes))), MAX_DESCRIPTION)
    return ListedTool(name, description, schema, names)


def _prompt(server: str, prompt: types.Prompt) -> Prompt:
    arguments = prompt.arguments or []
    return Prompt(
        name=prompt.name,
        command=command_name(server, prompt.name),
        description=one_line(" ".join((prompt.description or prompt.title or "").split()), 200),
        arguments=tuple(each.name for each in arguments),
        required=tuple(each.name for each in arguments if each.required),
    )
