"""What the Chat page does to a conversation: send, answer, stop, resume and close."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from handrail.agent.approvals import MODES, Answer
from handrail.agent.display.menus import parse_mode
from handrail.agent.images import MAX_IMAGE, image_url
from handrail.agent.store import find_conversation
from handrail.errors import HandrailError
from handrail.web.chat.live import Chat, open_chat, open_chats
from handrail.web.pages import MAX_FORM_BYTES, read_form, success
from handrail.web.site import get_manager, get_site

MAX_MESSAGE_BYTES = MAX_FORM_BYTES + 4 * MAX_IMAGE


async def _send(request: Request) -> Response:
    """Submit what was typed to a new conversation, an open one, or a saved one."""
    form = await read_form(request, MAX_MESSAGE_BYTES)
    text, images = form["text"], [_image(data) for data in form["images"].split()]
    if not text.strip() and not images:
        raise HandrailError("The message is empty.")
    if len(text.encode(errors="replace")) >= MAX_FORM_BYTES:
        raise HandrailError("That is over the limit of 2 MiB for the text of one message.")
    was_open = open_chats(request)
    chat = await _open(request, form["approvals"])
    name = chat.conversation.id
    try:
        await chat.submit(text, images)
    except HandrailError:
        if name not in was_open:
            await get_manager(request).close(name)
        raise
    return success(None if name == request.path_params.get("id") else f"/chat/{name}")


def _image(data: str) -> str:
    if url := image_url(data):
        return url
    raise HandrailError("An image must be a PNG, JPEG, GIF or WebP of at most 3.75 MiB.")


async def _resume(request: Request) -> Response:
    """Ask again the question that was open when the conversation was left."""
    chat = await _open(request, (await read_form(request))["approvals"])
    if chat.state == "idle" and chat.conversation.has_open_question:
        chat.start(chat.conversation.proceed)
    return success()


async def _answer(request: Request) -> Response:
    form, chat = await read_form(request), _chat(request)
    approved, note = form["answer"] in ("approve", "always"), form["reason"].strip()
    answer = Answer(approved, "" if approved else note, remember=form["answer"] == "always")
    chat.opened.answer(form["call"], answer)
    if approved and note:
        chat.conversation.steer(note)
        chat.view.add_waiting(note)
    return success()


async def _set_approvals(request: Request) -> Response:
    mode, chat = parse_mode((await read_form(request))["approvals"]), _chat(request)
    chat.conversation.approvals = mode
    chat.opened.notify()
    return success()


async def _stop(request: Request) -> Response:
    _chat(request).conversation.interrupt()
    return success()


async def _condense(request: Request) -> Response:
    await _chat(request).submit("/condense")
    return success()


async def _close(request: Request) -> Response:
    await get_manager(request).close(request.path_params["id"])
    return success("/chat")


async def _open(request: Request, approvals: str) -> Chat:
    wanted = request.path_params.get("id")
    if chat := open_chats(request).get(wanted or ""):
        return chat
    resume = find_conversation(get_site(request).root, wanted).id if wanted else None
    return await open_chat(request, resume=resume, approvals=parse_mode(approvals or MODES[0]))


def _chat(request: Request) -> Chat:
    if chat := open_chats(request).get(request.path_params["id"]):
        return chat
    raise HandrailError("This conversation is not open. Send a message to resume it.")


ROUTES = [
    Route("/chat", _send, methods=["POST"]),
    Route("/chat/{id}", _send, methods=["POST"]),
    Route("/chat/{id}/resume", _resume, methods=["POST"]),
    Route("/chat/{id}/answer", _answer, methods=["POST"]),
    Route("/chat/{id}/approvals", _set_approvals, methods=["POST"]),
    Route("/chat/{id}/stop", _stop, methods=["POST"]),
    Route("/chat/{id}/condense", _condense, methods=["POST"]),
    Route("/chat/{id}/close", _close, methods=["POST"]),
]
