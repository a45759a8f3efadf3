"""The Chat page, and what it asks of the server."""

from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from handrail.agent.approvals import MODES, Answer
from handrail.agent.display.menus import MODE_LABELS, mode_named, project_commands
from handrail.agent.store import find_conversation, read_events, saved_conversations
from handrail.config.loader import load_project
from handrail.errors import HandrailError
from handrail.web.chat.chats import Chat, Chats
from handrail.web.chat.view_model import ChatViewModel
from handrail.web.forms import done, posted, whole_number
from handrail.web.pages import page, render
from handrail.web.setup import model_state, trust_question
from handrail.web.site import site_of


async def _page(request: Request) -> Response:
    site, chats = site_of(request), _chats(request)
    wanted = request.path_params.get("id")
    chat = chats.open.get(wanted or "")
    current = find_conversation(site.root, wanted).id if wanted and not chat else wanted
    project = chat.conversation.project if chat else load_project(site.root)
    model, model_problem = (chat.conversation.model, "") if chat else model_state(site)
    return page(
        request,
        "chat.html",
        current=current,
        saved=saved_conversations(site.root),
        open=chats.open,
        approvals=chat.conversation.approvals if chat else MODES[0],
        modes={mode: label.capitalize() for mode, label in MODE_LABELS.items()},
        commands=project_commands(project),
        model=model,
        model_problem=model_problem,
        trust_question=None if chat else trust_question(site, project),
    )


async def _changes(request: Request) -> Response:
    """The entries that changed `after` a revision. With `wait`, not until there are some."""
    chats, wanted = _chats(request), request.path_params["id"]
    after = whole_number(request.query_params.get("after"))
    if (chat := chats.open.get(wanted)) and "wait" in request.query_params:
        await chat.wait_past(after)
    if chat:
        return JSONResponse({"state": chat.state, **_news(wanted, chat.board, after)})
    saved = find_conversation(site_of(request).root, wanted)
    return JSONResponse(
        {"state": "saved", **_news(saved.id, ChatViewModel(read_events(saved.id)), 0)}
    )


async def _send(request: Request) -> Response:
    """To a new conversation, an open one, or a saved one, which this resumes."""
    form, chats = await posted(request), _chats(request)
    if not form["text"].strip():
        raise HandrailError("The message is empty.")
    wanted = request.path_params.get("id")
    if chat := chats.open.get(wanted or ""):
        chat.send(form["text"])
        return done()
    chat = chats.start(wanted, mode_named(form["approvals"] or MODES[0]))
    chat.send(form["text"])
    return done(f"/chat/{chat.conversation.id}")


async def _answer(request: Request) -> Response:
    form = await posted(request)
    approved = form["answer"] == "approve"
    _chat(request).answer(form["entry"], Answer(approved, "" if approved else form["reason"]))
    return done()


async def _set_approvals(request: Request) -> Response:
    mode = mode_named((await posted(request))["approvals"])
    _chat(request).set_approvals(mode)
    return done()


async def _stop(request: Request) -> Response:
    _chat(request).conversation.interrupt()
    return done()


async def _condense(request: Request) -> Response:
    _chat(request).condense()
    return done()


async def _close(request: Request) -> Response:
    await _chats(request).close(request.path_params["id"])
    return done("/chat")


def _chats(request: Request) -> Chats:
    chats: Chats = request.app.state.chats
    return chats


def _chat(request: Request) -> Chat:
    if chat := _chats(request).open.get(request.path_params["id"]):
        return chat
    raise HandrailError("This conversation is not open. Send a message to resume it.")


def _news(conversation: str, board: ChatViewModel, after: int) -> dict[str, Any]:
    entries = [
        {
            "id": entry.id,
            "parent": entry.parent,
            "html": render("entry.html", entry=entry, conversation=conversation),
        }
        for entry in board.since(after)
    ]
    usage = str(board.usage) if board.usage.tokens else ""
    return {"revision": board.revision, "usage": usage, "entries": entries}


ROUTES = [
    Route("/chat", _page),
    Route("/chat", _send, methods=["POST"]),
    Route("/chat/{id}", _page),
    Route("/chat/{id}", _send, methods=["POST"]),
    Route("/chat/{id}/changes", _changes),
    Route("/chat/{id}/answer", _answer, methods=["POST"]),
    Route("/chat/{id}/approvals", _set_approvals, methods=["POST"]),
    Route("/chat/{id}/stop", _stop, methods=["POST"]),
    Route("/chat/{id}/condense", _condense, methods=["POST"]),
    Route("/chat/{id}/close", _close, methods=["POST"]),
]
