"""The routes of the Chat page: show a conversation, poll for changes, and act on it."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from handrail.agent.approvals import MODES, Answer
from handrail.agent.display.menus import MODE_LABELS, parse_mode, project_commands
from handrail.agent.store import find_conversation, read_events, saved_conversations
from handrail.config.loader import load_project
from handrail.errors import HandrailError
from handrail.web.chat.chats import Chat, Chats
from handrail.web.chat.view_model import ChatViewModel
from handrail.web.pages import page, query_int, read_form, render, success
from handrail.web.settings import model_state, trust_question
from handrail.web.site import get_site


async def _page(request: Request) -> Response:
    site, chats = get_site(request), _chats(request)
    wanted = request.path_params.get("id")
    chat = chats.open.get(wanted or "")
    current = find_conversation(site.root, wanted).id if wanted and not chat else wanted
    project = chat.conversation.project if chat else load_project(site.root, trust=site.trust)
    model, model_problem = (chat.conversation.model, "") if chat else model_state(site)
    return page(
        request,
        "chat.html",
        current=current,
        saved=saved_conversations(site.root),
        open=chats.open,
        approvals=chat.conversation.approvals if chat else MODES[0],
        modes={mode: label.capitalize() for mode, label in MODE_LABELS.items()},
        commands=project_commands(project, chat.conversation.servers if chat else ()),
        model=model,
        model_problem=model_problem,
        trust_question=None if chat else trust_question(site, project),
    )


async def _changes(request: Request) -> Response:
    """Return the entries changed `after` a revision. With `wait`, wait until there are some."""
    chats, wanted = _chats(request), request.path_params["id"]
    after = query_int(request.query_params.get("after"))
    if chat := chats.open.get(wanted):
        if "wait" in request.query_params:
            await chat.wait_for_change(after)
        return _changes_response(wanted, chat.state, chat.view_model, after)
    saved = find_conversation(get_site(request).root, wanted)
    return _changes_response(saved.id, "saved", ChatViewModel(read_events(saved.id)), after=0)


async def _send(request: Request) -> Response:
    """Send a message to a new conversation, an open one, or a saved one, which is resumed."""
    form, chats = await read_form(request), _chats(request)
    if not form["text"].strip():
        raise HandrailError("The message is empty.")
    wanted = request.path_params.get("id")
    if chat := chats.open.get(wanted or ""):
        chat.send(form["text"])
        return success()
    chat = chats.start(wanted, parse_mode(form["approvals"] or MODES[0]))
    chat.send(form["text"])
    return success(f"/chat/{chat.conversation.id}")


async def _answer(request: Request) -> Response:
    form = await read_form(request)
    approved = form["answer"] == "approve"
    _chat(request).answer(form["entry"], Answer(approved, "" if approved else form["reason"]))
    return success()


async def _set_approvals(request: Request) -> Response:
    mode = parse_mode((await read_form(request))["approvals"])
    _chat(request).set_approvals(mode)
    return success()


async def _stop(request: Request) -> Response:
    _chat(request).conversation.interrupt()
    return success()


async def _condense(request: Request) -> Response:
    _chat(request).condense()
    return success()


async def _close(request: Request) -> Response:
    await _chats(request).close(request.path_params["id"])
    return success("/chat")


def _chats(request: Request) -> Chats:
    chats: Chats = request.app.state.chats
    return chats


def _chat(request: Request) -> Chat:
    if chat := _chats(request).open.get(request.path_params["id"]):
        return chat
    raise HandrailError("This conversation is not open. Send a message to resume it.")


def _changes_response(conversation: str, state: str, model: ChatViewModel, after: int) -> Response:
    entries = []
    for entry in model.since(after):
        html = render("entry.html", entry=entry, conversation=conversation)
        entries.append({"id": entry.id, "parent": entry.parent, "html": html})
    usage = str(model.usage) if model.usage.tokens else ""
    changes = {"state": state, "revision": model.revision, "usage": usage, "entries": entries}
    return JSONResponse(changes)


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
