"""The ACP server: handle an editor's requests on stdin and stdout, and keep its sessions."""

import asyncio
import contextlib
import os
import stat
import sys
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast
from urllib.parse import unquote, urlsplit

import acp
from acp import schema
from acp.agent.connection import AgentSideConnection
from acp.connection import StreamDirection, StreamEvent

from handrail.acp.editor import Client
from handrail.acp.session import Session
from handrail.agent.images import image_url
from handrail.agent.models.base import ModelError
from handrail.agent.models.choice import NoModelError
from handrail.agent.store import saved_conversations
from handrail.config.values import McpServer, Origin
from handrail.errors import HandrailError
from handrail.signals import on_exit_signal
from handrail.text import one_line, printable

_AUTH_REQUIRED, _NOT_FOUND, _INVALID, _INTERNAL = -32000, -32002, -32602, -32603
_DRAIN_SECONDS = 10
Servers = Sequence[object] | None


def serve(options: Mapping[str, Any]) -> None:
    """Serve until the editor leaves or a signal arrives. `options` are a `Conversation`'s."""
    for stream in (sys.stdin, sys.stdout):
        mode = os.fstat(stream.fileno()).st_mode
        if not (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or stream.isatty()):
            raise HandrailError("An editor starts this command: stdin and stdout must be pipes.")
    if sys.stdin.isatty():
        advice = "To talk to the agent, use `handrail run`."
        print(f"Waiting for an ACP client. {advice}", file=sys.stderr)
    asyncio.run(_serve_stdio(options))


async def _serve_stdio(options: Mapping[str, Any]) -> None:
    serving = asyncio.create_task(Server(options).serve(*await acp.stdio_streams()))
    on_exit_signal(serving.cancel)
    with contextlib.suppress(asyncio.CancelledError):
        await serving


class Server:
    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = options
        self._sessions: dict[str, Session] = {}
        self._unanswered = 0  # requests

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # The cast: a subclass of the protocol would inherit stubs for the methods that we refuse.
        connection = AgentSideConnection(
            cast(acp.Agent, self), writer, reader, listening=False, observers=[self._observe]
        )
        self._client = Client(cast(acp.Client, connection))
        if "OH_INTERNAL_SERVER_URL" in os.environ:  # OpenHands' agent server has started us
            self._client.answered_by = "nobody"
        try:
            await connection.listen()
            # Input can end before its requests are answered, as when someone pipes in a line.
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_DRAIN_SECONDS):
                    while self._unanswered:
                        await asyncio.sleep(0.01)
                        await self._stop_sessions()
        finally:
            await self._stop_sessions()
            await connection.close()
            await asyncio.gather(*(session.close() for session in self._sessions.values()))

    async def initialize(
        self,
        client_capabilities: schema.ClientCapabilities | None = None,
        client_info: schema.Implementation | None = None,
        **_: Any,
    ) -> schema.InitializeResponse:
        session = client_capabilities.session if client_capabilities else None
        self._client.shows_notices = bool(session and session.notices)
        named = client_info and "openhands" not in client_info.name.lower()
        if named and self._client.answered_by == "unknown":
            self._client.answered_by = "person"
        info = schema.Implementation(name="handrail", title="Handrail", version=version("handrail"))
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_info=info,
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
                mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
                session_capabilities=schema.SessionCapabilities(
                    list=schema.SessionListCapabilities(),
                    resume=schema.SessionResumeCapabilities(),
                    close=schema.SessionCloseCapabilities(),
                ),
            ),
            auth_methods=[],
        )

    async def new_session(
        self, cwd: str, mcp_servers: Servers = None, **_: Any
    ) -> schema.NewSessionResponse:
        with _as_protocol_errors():
            session = self._open(cwd, mcp_servers, None)
        return schema.NewSessionResponse(session_id=session.conversation.id, modes=session.modes)

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Servers = None, **_: Any
    ) -> schema.LoadSessionResponse:
        session = await self._reopen(cwd, mcp_servers, session_id)
        await session.restore(show_history=True)
        return schema.LoadSessionResponse(modes=session.modes)

    async def resume_session(
        self, cwd: str, session_id: str, mcp_servers: Servers = None, **_: Any
    ) -> schema.ResumeSessionResponse:
        session = await self._reopen(cwd, mcp_servers, session_id)
        await session.restore(show_history=False)
        return schema.ResumeSessionResponse(modes=session.modes)

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        if cursor is not None:
            raise acp.RequestError(_INVALID, "There is no such cursor: the list has one page.")
        if cwd and not Path(cwd).is_dir():
            return schema.ListSessionsResponse(sessions=[])
        sessions = [
            schema.SessionInfo(
                session_id=saved.id,
                cwd=one_line(str(saved.root)),
                title=one_line(" ".join(saved.title.split())),
                updated_at=saved.updated.isoformat(),
            )
            for saved in saved_conversations(Path(cwd).resolve() if cwd else None)
        ]
        return schema.ListSessionsResponse(sessions=sessions)

    async def close_session(self, session_id: str, **_: Any) -> None:
        session = self._session(session_id)
        del self._sessions[session_id]
        await session.close()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        with _as_protocol_errors():
            self._session(session_id).set_mode(mode_id)

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        with _as_protocol_errors():
            return await self._session(session_id).prompt(*_parse_prompt(prompt))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            session.cancel()

    async def _stop_sessions(self) -> None:
        await asyncio.gather(*(session.stop() for session in self._sessions.values()))

    def _observe(self, event: StreamEvent) -> None:
        """Count unanswered requests, and send a new session's commands after its id."""
        match event.direction, event.message:
            case StreamDirection.INCOMING, {"id": _, "method": _}:
                self._unanswered += 1
            case StreamDirection.OUTGOING, {"id": _, **reply} if "method" not in reply:
                self._unanswered -= 1
                # Editors drop updates for a session whose id they have not received.
                if new := (reply.get("result") or {}).get("sessionId"):
                    self._session(new).show_commands()

    def _session(self, session_id: str) -> Session:
        if session_id not in self._sessions:
            raise acp.RequestError(_NOT_FOUND, f"No session {session_id} is open.")
        return self._sessions[session_id]

    def _open(self, cwd: str, servers: Servers, resume: str | None) -> Session:
        root = _resolve_cwd(cwd)
        mcp_servers = [_parse_server(each, root) for each in servers or ()]
        options = {**self._options, "mcp_servers": mcp_servers, "resume": resume}
        session = Session(self._client, root, options)
        self._sessions[session.conversation.id] = session
        return session

    async def _reopen(self, cwd: str, servers: Servers, session_id: str) -> Session:
        with _as_protocol_errors():
            root, session = _resolve_cwd(cwd), self._sessions.get(session_id)
            if any(saved.id == session_id for saved in saved_conversations(root)):
                if session:
                    await self.close_session(session_id)
                session = self._open(cwd, servers, session_id)
            elif not session or session.conversation.project.root != root:  # else it is still empty
                raise acp.RequestError(_NOT_FOUND, f"No session {session_id} is saved for {cwd}.")
        session.show_commands()
        return session


@contextlib.contextmanager
def _as_protocol_errors() -> Iterator[None]:
    """Raise errors as JSON-RPC errors, with the cause in `message`, which editors show."""
    try:
        yield
    except NoModelError as error:
        raise acp.RequestError(_AUTH_REQUIRED, str(error)) from None
    except (ModelError, OSError) as error:
        raise acp.RequestError(_INTERNAL, printable(str(error))) from None
    except HandrailError as error:
        raise acp.RequestError(_INVALID, printable(str(error))) from None


def _resolve_cwd(cwd: str) -> Path:
    """Resolve `cwd`. ACP requires an absolute path, but the OpenHands SDK may send any."""
    if not Path(cwd).is_dir():
        raise HandrailError(f"The cwd {cwd} is not a folder.")
    return Path(cwd).resolve()


def _parse_prompt(blocks: Sequence[object]) -> tuple[str, list[str]]:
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


def _parse_server(given: object, root: Path) -> McpServer:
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
