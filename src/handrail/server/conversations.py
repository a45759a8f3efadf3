"""The routes under /api/conversations."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from handrail.server import bodies
from handrail.server.bodies import Json
from handrail.server.host import Host
from handrail.server.hosted import HostedConversation
from handrail.server.transcript import timestamp

MAX_PAGE = 100
_ONE = "/api/conversations/{id}"
Change = Callable[[HostedConversation, bytes], Awaitable[None]]


def get_host(connection: HTTPConnection) -> Host:
    host: Host = connection.app.state.host
    return host


def parse_time(text: str) -> str:
    """Return a time as events have it, for comparing. One without a zone is in UTC."""
    try:
        moment = datetime.fromisoformat(text)
        return timestamp(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    except (ValueError, OverflowError):
        raise HTTPException(422, "A time must be in ISO 8601.") from None


async def _create(request: Request) -> Response:
    """Start a conversation. For one that exists, only take its key and secrets again."""
    host, start = get_host(request), bodies.Start.parse(await request.body())
    if is_new := str(start.conversation_id) not in host.by_id:
        hosted = await host.create(start)
    else:
        async with host.changing(str(start.conversation_id)) as hosted:
            hosted.supply(start)
            hosted.save()
    return JSONResponse(hosted.state(await hosted.transcript()), 201 if is_new else 200)


async def _get(request: Request) -> Response:
    return JSONResponse(await _find(request).poll())


async def _get_several(request: Request) -> Response:
    found = map(get_host(request).by_id.get, request.query_params.getlist("ids"))
    return JSONResponse([each and each.state(await each.transcript()) for each in found])


async def _search(request: Request) -> Response:
    matching = await _matching_conversations(request)
    wanted, next_id = _page(request, [each.record.id for each in matching])
    items = [each.state(await each.transcript()) for each in matching[wanted]]
    return JSONResponse({"items": items, "next_page_id": next_id})


async def _count(request: Request) -> Response:
    return JSONResponse(len(await _matching_conversations(request)))


async def _search_events(request: Request) -> Response:
    items = await _matching_events(request)
    wanted, next_id = _page(request, [item["id"] for item in items])
    return JSONResponse({"items": items[wanted], "next_page_id": next_id})


async def _count_events(request: Request) -> Response:
    return JSONResponse(len(await _matching_events(request)))


async def _get_event(request: Request) -> Response:
    for item in (await _find(request).transcript()).items:
        if item["id"] == request.path_params["event"]:
            return JSONResponse(item)
    raise HTTPException(404, "There is no such event.")


async def _pause(request: Request) -> Response:
    _find(request).pause()
    return _success()


async def _interrupt(request: Request) -> Response:
    await _find(request).interrupt()
    return _success()


async def _delete(request: Request) -> Response:
    host = get_host(request)
    await _find(request).interrupt()
    async with host.changing(request.path_params["id"]) as hosted:
        await host.delete(hosted)
    return _success()


async def _unsupported(request: Request) -> Response:
    raise HTTPException(501, f"{request.url.path.rpartition('/')[2]} is not offered here.")


async def _confirm(hosted: HostedConversation, body: bytes) -> None:
    answer = bodies.Confirmation.parse(body)
    if not answer.accept:
        await hosted.reject(answer.reason)
    elif (await hosted.transcript()).waiting:
        await hosted.run()
    else:
        raise HTTPException(409, "No call is waiting for an answer.")


async def _set_policy(hosted: HostedConversation, body: bytes) -> None:
    hosted.set_policy(bodies.NewPolicy.parse(body).policy)
    hosted.save()


async def _set_analyzer(hosted: HostedConversation, body: bytes) -> None:
    hosted.record.request.security_analyzer = new = bodies.NewAnalyzer.parse(body).security_analyzer
    hosted.publish_state("security_analyzer", new and new.model_dump())
    hosted.save()


async def _add_secrets(hosted: HostedConversation, body: bytes) -> None:
    hosted.add_secrets(bodies.NewSecrets.parse(body).secrets)
    hosted.save()


async def _update(hosted: HostedConversation, body: bytes) -> None:
    new, record = bodies.Update.parse(body), hosted.record
    record.title = new.title or record.title
    record.request.tags = record.request.tags if new.tags is None else new.tags
    hosted.save()


def _changing(path: str, change: Change, method: str = "POST") -> Route:
    """Return a route that makes one change to a conversation at a time."""

    async def endpoint(request: Request) -> Response:
        body = await request.body()  # first, so that a slow sender does not hold the lock
        async with get_host(request).changing(request.path_params["id"]) as hosted:
            await change(hosted, body)
        return _success()

    return Route(_ONE + path, endpoint, methods=[method])


def _find(request: Request) -> HostedConversation:
    return get_host(request).find(request.path_params["id"])


def _success() -> Response:
    return JSONResponse({"success": True})


async def _matching_conversations(request: Request) -> list[HostedConversation]:
    newest_first = request.query_params.get("sort_order", "_DESC").endswith("_DESC")
    every = get_host(request).by_id.values()
    found = sorted(every, key=lambda each: each.record.created_at, reverse=newest_first)
    if status := request.query_params.get("status"):
        return [each for each in found if each.status(await each.transcript()) == status]
    return found


async def _matching_events(request: Request) -> list[Json]:
    items, query = (await _find(request).transcript()).items, request.query_params
    for name in {"kind", "source"} & query.keys():
        wanted = query[name].rpartition(".")[2]  # a kind may be given with its module
        items = [item for item in items if item.get(name) == wanted]
    if "timestamp__gte" in query:
        earliest = parse_time(query["timestamp__gte"])
        items = [item for item in items if item["timestamp"] >= earliest]
    if "timestamp__lt" in query:
        end = parse_time(query["timestamp__lt"])
        items = [item for item in items if item["timestamp"] < end]
    return items[::-1] if query.get("sort_order") == "TIMESTAMP_DESC" else items


def _page(request: Request, ids: Sequence[str]) -> tuple[slice, str | None]:
    """Return the page that was asked for, and the id with which the next one starts."""
    limit, first = request.query_params.get("limit", "100"), request.query_params.get("page_id")
    if limit not in map(str, range(1, MAX_PAGE + 1)):
        raise HTTPException(422, f"limit must be from 1 to {MAX_PAGE}.")
    if first and first not in ids:
        raise HTTPException(422, "page_id names no item.")
    start = ids.index(first) if first else 0
    end = start + int(limit)
    return slice(start, end), ids[end] if end < len(ids) else None


ROUTES = [
    Route("/api/conversations", _create, methods=["POST"]),
    Route("/api/conversations", _get_several),
    Route("/api/conversations/search", _search),
    Route("/api/conversations/count", _count),
    Route(_ONE, _get),
    Route(_ONE, _delete, methods=["DELETE"]),
    Route(f"{_ONE}/events/search", _search_events),
    Route(f"{_ONE}/events/count", _count_events),
    Route(f"{_ONE}/events/{{event}}", _get_event),
    Route(f"{_ONE}/pause", _pause, methods=["POST"]),
    Route(f"{_ONE}/interrupt", _interrupt, methods=["POST"]),
    _changing("", _update, "PATCH"),
    _changing("/events", lambda hosted, body: hosted.send(bodies.Message.parse(body))),
    _changing("/events/respond_to_confirmation", _confirm),
    _changing("/run", lambda hosted, _: hosted.run()),
    _changing("/condense", lambda hosted, _: hosted.condense()),
    _changing("/confirmation_policy", _set_policy),
    _changing("/security_analyzer", _set_analyzer),
    _changing("/secrets", _add_secrets),
    *(
        Route(f"{_ONE}/{name}", _unsupported, methods=["POST"])
        for name in ("ask_agent", "fork", "navigate", "load_plugin")
    ),
]
