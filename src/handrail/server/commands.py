"""The routes under /api/bash: start a command, poll for its output, and stop it."""

import asyncio
import uuid
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from handrail.errors import HandrailError
from handrail.hooks.payloads import tool_response
from handrail.process.runner import CommandResult
from handrail.server.access import open_access
from handrail.server.bodies import Command, Json
from handrail.server.host import Host, too_many
from handrail.server.transcript import timestamp
from handrail.toolcalls.names import TERMINAL

MAX_KEPT = 200  # outputs
_REFUSED = 126  # as a shell says of a command that cannot be executed


class Commands:
    """The commands that are running, and the output of the latest that have ended."""

    def __init__(self, host: Host) -> None:
        self.running: dict[str, asyncio.Task[None]] = {}
        self.outputs: list[Json] = []
        self._host = host

    def start(self, command: Command) -> str:
        settings = self._host.settings
        cwd = settings.locate(command.cwd)
        if not cwd.is_dir():
            raise HTTPException(400, f"{command.cwd} is not a folder.")
        if len(self.running) >= settings.max_runs:
            raise too_many("commands", settings.max_runs)
        name = uuid.uuid4().hex
        self.running[name] = asyncio.create_task(self._run_and_keep(name, command, cwd))
        return name

    async def stop(self, *names: str) -> None:
        tasks = [task for name in names if (task := self.running.get(name)) and task.cancel()]
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _run_and_keep(self, name: str, command: Command, cwd: Path) -> None:
        done = CommandResult(-1, stderr="The command was stopped.")
        try:
            done = await self._run(command, cwd)
        except HTTPException as refusal:  # as output, since the client hides a refusal's reason
            done = CommandResult(_REFUSED, stderr=refusal.detail)
        except (HandrailError, OSError) as error:
            done = CommandResult(_REFUSED, stderr=str(error))
        finally:
            output = {"exit_code": done.exit_code, "stdout": done.stdout, "stderr": done.stderr}
            ids = {"kind": "BashOutput", "id": uuid.uuid4().hex, "command_id": name, "order": 0}
            self.outputs.append(ids | output | {"timestamp": f"{timestamp()}Z"})
            del self.outputs[:-MAX_KEPT], self.running[name]

    async def _run(self, command: Command, cwd: Path) -> CommandResult:
        async with open_access(self._host, cwd, command.command) as access:
            call = await access.require(TERMINAL, cwd, command=command.command)
            argv = ["bash", "-c", command.command]
            done = await access.workspace.run(argv, timeout=command.timeout, cwd=cwd)
            if done.exit_code is None:
                late = f"Command timed out after {command.timeout:g} seconds"
                done = CommandResult(-1, done.stdout, done.stderr + late)
            text = done.stdout + done.stderr
            access.log_result(call, tool_response("Terminal", text, exit_code=done.exit_code))
            return done


async def _start(request: Request) -> Response:
    command = Command.parse(await request.body())
    name = _commands(request).start(command)
    fields = {"kind": "BashCommand", "id": name, "timestamp": f"{timestamp()}Z"}
    return JSONResponse(command.model_dump() | fields)


async def _execute(request: Request) -> Response:
    commands = _commands(request)
    name = commands.start(Command.parse(await request.body()))
    await asyncio.wait([commands.running[name]])
    return JSONResponse(next(each for each in commands.outputs if each["command_id"] == name))


async def _search(request: Request) -> Response:
    query, items = request.query_params, _commands(request).outputs
    if "command_id__eq" in query:
        items = [each for each in items if each["command_id"] == query["command_id__eq"]]
    if query.get("order__gt", "").isdecimal():  # all of a command's output is in one event
        items = []
    if query.get("sort_order") == "TIMESTAMP_DESC":
        items = items[::-1]
    return JSONResponse({"items": items, "next_page_id": None})


async def _stop(request: Request) -> Response:
    await _commands(request).stop(request.path_params["id"])
    return JSONResponse({"success": True})


def _commands(request: Request) -> Commands:
    commands: Commands = request.app.state.commands
    return commands


ROUTES = [
    Route("/api/bash/start_bash_command", _start, methods=["POST"]),
    Route("/api/bash/execute_bash_command", _execute, methods=["POST"]),
    Route("/api/bash/bash_events/search", _search),
    Route("/api/bash/bash_commands/{id}/stop", _stop, methods=["POST"]),
]
