"""Show the Chat page, and tell each tab what has changed in its conversation."""

import asyncio
import os
from contextlib import suppress
from functools import lru_cache
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from handrail.agent import store
from handrail.agent.approvals import MODES
from handrail.agent.confinement.sandbox import Sandbox
from handrail.agent.display.menus import MODE_LABELS
from handrail.web.chat.completion import menu
from handrail.web.chat.live import Chat, open_chats
from handrail.web.chat.model_form import model_settings
from handrail.web.chat.view_model import ChatViewModel
from handrail.web.pages import page, query_int, render
from handrail.web.site import Site, get_manager, get_site
from handrail.web.trust_form import trust_question

LONG_POLL_SECONDS = 25


async def _page(request: Request) -> Response:
    site, chats, wanted = get_site(request), open_chats(request), request.path_params.get("id", "")

    def respond() -> Response:
        is_saved = wanted and wanted not in chats
        current = store.find_conversation(site.root, wanted).id if is_saved else wanted
        chat = chats.get(current)
        project = chat.conversation.project if chat else site.load_project()
        return page(
            request,
            "chat.html",
            current=current,
            saved=store.saved_conversations(site.root),
            open=chats,
            modes={mode: label.capitalize() for mode, label in MODE_LABELS.items()},
            commands=menu(project, chat.conversation.servers if chat else ()),
            now=_status(chat) if chat else _next_status(site) | {"approvals": MODES[0]},
            settings=model_settings(site),
            in_use=chat.conversation.model if chat and not site.options.replay else "",
            trust_question=None if chat else trust_question(site, project),
        )

    return await asyncio.to_thread(respond)


async def _changes(request: Request) -> Response:
    """Return the entries of a `view` changed `after` a revision. With `wait`, wait for some."""
    site, manager, wanted = get_site(request), get_manager(request), request.path_params["id"]
    if wanted not in manager.by_id:
        wanted = (await asyncio.to_thread(store.find_conversation, site.root, wanted)).id
    if not (opened := await manager.find(wanted)):
        state = "elsewhere" if store.is_open(wanted) else "saved"  # before this server can open it
        return await asyncio.to_thread(_saved_changes, request, wanted, state)
    chat = Chat.of(opened)
    if "wait" in request.query_params and _seen(request, chat.view_id) == chat.view.revision:
        with suppress(TimeoutError):
            async with asyncio.timeout(LONG_POLL_SECONDS):
                await chat.opened.wait_for_change(chat.opened.revision)
    status = _status(chat) | {"state": chat.state}
    return _changes_response(request, chat.conversation.id, chat.view_id, chat.view, status)


def _saved_changes(request: Request, saved: str, state: str) -> Response:
    """Follow the file of a conversation that this server does not hold."""
    status = _next_status(get_site(request)) | {"state": state}
    view = _saved_view(saved, store.events_path(saved).stat().st_size)
    return _changes_response(request, saved, "file", view, status)


@lru_cache(maxsize=4)
def _saved_view(conversation: str, size: int) -> ChatViewModel:
    return ChatViewModel(store.read_events(conversation))


def _changes_response(
    request: Request, conversation: str, view_id: str, view: ChatViewModel, status: dict[str, Any]
) -> Response:
    entries = []
    for entry in view.since(_seen(request, view_id)):
        html = render("entry.html", entry=entry, conversation=conversation)
        entries.append({"id": entry.id, "parent": entry.parent, "html": html})
    usage = str(view.usage) if view.usage.tokens else ""
    changes = {"view": view_id, "revision": view.revision, "usage": usage, "entries": entries}
    return JSONResponse(status | changes)


def _seen(request: Request, view_id: str) -> int:
    """Return the revision that the tab has. One from before a close or a resume does not count."""
    query = request.query_params
    return query_int(query.get("after")) if query.get("view", view_id) == view_id else 0


def _status(chat: Chat) -> dict[str, Any]:
    conversation = chat.conversation
    model = _model_label(conversation.model, conversation.effort)
    return {
        "model": model,
        "sandbox": str(conversation.sandbox),
        "approvals": conversation.approvals,
    }


def _next_status(site: Site) -> dict[str, Any]:
    """Return what a conversation would have that was opened now."""
    options = site.options
    sandbox = Sandbox(
        site.root,
        mode=options.sandbox,
        network=options.network,
        environment=os.environ,
        trusted=False,
    )
    model = _model_label("replay" if options.replay else model_settings(site).model, options.effort)
    return {"model": model, "sandbox": str(sandbox.status)}


def _model_label(model: str, effort: str | None) -> str:
    return f"{model}, effort {effort}" if effort else model


ROUTES = [Route("/chat", _page), Route("/chat/{id}", _page), Route("/chat/{id}/changes", _changes)]
