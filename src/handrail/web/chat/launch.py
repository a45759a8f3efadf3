"""OpenHands' `/launch` links, which start a conversation with plugins.

A link is a stranger's. Opening it only shows what it says. A click fetches the plugins, and a
second starts a conversation with the very files that were then shown.
"""

import asyncio
import base64
import json
import os
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pydantic import TypeAdapter
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from handrail.agent.plugins import read_plugin
from handrail.config.executables import executables
from handrail.config.values import Project
from handrail.errors import HandrailError
from handrail.hooks.trust import format_executables
from handrail.ship.plugin_cache import PluginSource, fetch_plugin, with_parameters
from handrail.ship.sources import parse_remote
from handrail.web.chat.live import open_chat
from handrail.web.chat.model_form import model_settings
from handrail.web.pages import page, read_form, success
from handrail.web.site import get_site
from handrail.web.trust_form import trust_question

MAX_PLUGINS = 10


@dataclass(frozen=True, slots=True)
class Offer:
    """One plugin of a link. `contents` is there once it has been fetched."""

    wanted: PluginSource
    contents: Project | None = None
    commit: str = ""

    @property
    def location(self) -> str:
        remote = parse_remote(self.wanted.source)
        return str(remote) if remote else f"{self.wanted.source} on this machine"

    @property
    def parameters(self) -> dict[str, str]:
        given = (self.wanted.parameters or {}).items()
        return {name: each if isinstance(each, str) else json.dumps(each) for name, each in given}

    @property
    def executes(self) -> str:
        found = self.contents
        return format_executables(executables(found), found.root) if found else ""


def read_link(query: Mapping[str, str]) -> list[PluginSource]:
    """Return the plugins that a link names, touching neither the network nor the disk."""
    if not (encoded := query.get("plugins")):
        if source := query.get("plugin_source"):
            return [PluginSource(source, query.get("plugin_ref"), query.get("plugin_repo_path"))]
        raise HandrailError("The link names no plugin. It needs `plugins` or `plugin_source`.")
    try:
        # A `+` that was not percent-encoded arrives as a space.
        data = base64.urlsafe_b64decode(encoded.replace(" ", "+") + "==")
        plugins = TypeAdapter(list[PluginSource]).validate_json(data)
    except ValueError:
        plugins = []
    if not plugins or not all(each.source.strip() for each in plugins):
        raise HandrailError(
            "The link is damaged: `plugins` must be a JSON list of objects, each with a `source`, "
            "in base64."
        )
    if len(plugins) > MAX_PLUGINS:
        raise HandrailError(f"The link names {len(plugins)} plugins. The limit is {MAX_PLUGINS}.")
    return plugins


def _page(request: Request) -> Response:
    site, query = get_site(request), request.query_params
    fetched = _launches(request).get(query.get("fetched", ""))
    return page(
        request,
        "launch.html",
        offers=fetched or [Offer(each) for each in read_link(query)],
        settings=model_settings(site),
        trust_question=trust_question(site, site.load_project()),
    )


async def _fetch(request: Request) -> Response:
    offers = [await asyncio.to_thread(_fetched, each) for each in read_link(request.query_params)]
    _launches(request)[key := secrets.token_urlsafe(12)] = offers
    return success(f"/launch?{request.url.include_query_params(fetched=key).query}")


def _fetched(wanted: PluginSource) -> Offer:
    if "\0" in f"{wanted.source}{wanted.repo_path}":
        raise HandrailError("The link is damaged: a path in it has a null character.")
    if not (source := wanted.parse()).git:  # so that no private folder is copied
        _read(Path(source.location, source.path), wanted)
    cached = fetch_plugin(wanted)
    return Offer(wanted, _read(cached.folder, wanted), cached.commit)


def _read(folder: Path, wanted: PluginSource) -> Project:
    found = read_plugin(folder, os.environ) if folder.is_dir() else None
    if not (found and (found.skills or found.agents or found.hooks or found.mcp_servers)):
        raise HandrailError(f"{wanted.parse()} has no skill, command, agent, hook or MCP server.")
    return found


async def _start(request: Request) -> Response:
    form = await read_form(request)
    if not (offers := _launches(request).get(form["fetched"])):
        raise HandrailError("These plugins are no longer the ones shown. Reload, and fetch again.")
    if not form["agreed"]:
        raise HandrailError("Tick the box if you trust these plugins.")
    filled = []
    for at, offer in enumerate(offers):
        values = {name: form[f"{at}.{place}"] for place, name in enumerate(offer.parameters)}
        filled.append(replace(offer.wanted, parameters=values))
    folders = tuple(offer.contents.root for offer in offers if offer.contents)
    chat = await open_chat(request, plugins=folders)
    if message := with_parameters(form["message"].strip(), filled):
        chat.view.add_waiting(message)
        chat.start(partial(chat.conversation.send, message))  # never as a `!command`
    return success(f"/chat/{chat.conversation.id}")


def _launches(request: Request) -> dict[str, list[Offer]]:
    launches: dict[str, list[Offer]] = request.app.state.launches
    return launches


ROUTES = [
    Route("/launch", _page),
    Route("/launch", _start, methods=["POST"]),
    Route("/launch/fetch", _fetch, methods=["POST"]),
]
