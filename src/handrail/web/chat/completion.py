"""What the message box offers after `/` and `@`."""

import asyncio
from collections.abc import Sequence

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from handrail.agent import attachments
from handrail.agent.commands import BUILT_IN
from handrail.agent.display.menus import project_commands
from handrail.agent.mcp.values import ServerStatus
from handrail.config.values import Project
from handrail.web.chat.live import open_chats
from handrail.web.pages import read_form
from handrail.web.site import get_site


def menu(project: Project, servers: Sequence[ServerStatus]) -> list[dict[str, str]]:
    """Return the project's commands, then the built-in ones, which win over a namesake."""
    taken = {each.name for each in BUILT_IN}
    own = (each for each in project_commands(project, servers) if each.name not in taken)
    return [
        {"text": f"/{each.name}", "hint": each.hint, "description": each.description}
        for each in (*own, *BUILT_IN)
    ]


async def _commands(request: Request) -> Response:
    """Return an open conversation's menu, with the prompts of its MCP servers once they connect."""
    if not (chat := open_chats(request).get((await read_form(request))["conversation"])):
        return JSONResponse(None)  # a keystroke starts no server
    await chat.conversation.wait_for_servers()
    return JSONResponse(menu(chat.conversation.project, chat.conversation.servers))


async def _paths(request: Request) -> Response:
    typed = (await read_form(request))["typed"]
    paths = await asyncio.to_thread(attachments.complete, get_site(request).root, typed)
    return JSONResponse([{"text": attachments.mention(path)} for path in paths])


# They are posted, which needs the token, since one of them lists any folder.
ROUTES = [
    Route("/complete/commands", _commands, methods=["POST"]),
    Route("/complete/paths", _paths, methods=["POST"]),
]
