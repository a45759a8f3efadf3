"""Turning the `mcp` library's exceptions into one clause that a person can act on."""

import re
import shlex
import sqlite3
from http.client import responses

import httpx2
from mcp.client.oauth import AuthorizationRequiredError
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from pydantic import ValidationError

from handrail.agent.mcp.redaction import redact_server_text
from handrail.agent.mcp.values import ServerError, SessionExpiredError
from handrail.agent.mcp.wire.oauth import store_problem
from handrail.agent.mcp.wire.transports import Channel
from handrail.config.values import McpServer


def causes(error: BaseException | None) -> list[BaseException]:
    """Return the error, unwrapped from its groups, and then its chain of causes."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return [error, *causes(error.__cause__)] if error else []


def explain(error: BaseException | None, channel: Channel) -> ServerError:
    """Return why a connection failed. `error` is None if the server merely closed it."""
    server, chain = channel.server, causes(error)
    if refusal := next((e for e in chain if isinstance(e, AuthorizationRequiredError)), None):
        advice = _login_advice(refusal, server)
        return ServerError(redact_server_text(advice, server), "needs_login")
    if any(isinstance(each, SessionNotFoundError) for each in chain):
        return SessionExpiredError("it has forgotten the session")
    problem = redact_server_text(_problem(chain, channel), server)
    settings = [server.url, server.command, *server.args, *server.headers.values()]
    if unset := re.search(r"\$\{(\w+)[:}]", str([*settings, *server.env.values()])):
        problem += f" ({unset[1]} is not set)"
    return ServerError(problem)


def _login_advice(refusal: AuthorizationRequiredError, server: McpServer) -> str:
    command = ["handrail", "mcp", "login", server.name]
    if (challenge := refusal.challenge) and challenge.insufficient_scope:
        command += [word for scope in challenge.scopes for word in ("--scope", scope)]
    alternative = ", or check its headers" if server.headers else ""
    return f"run `{shlex.join(command)}`{alternative}"


def _problem(chain: list[BaseException], channel: Channel) -> str:
    for error in chain:
        match error:
            case ServerError():
                return str(error)
            case httpx2.LocalProtocolError():  # its message quotes the value
                return "one of its headers is not valid in HTTP"
            case httpx2.ConnectError() | httpx2.ConnectTimeout():
                return f"it cannot be reached: {str(error) or 'timed out'}"
            case OSError(strerror=str(reason)) if channel.transport == "stdio":
                return f"{channel.server.command} cannot be started: {reason.lower()}"
            case sqlite3.Error():
                return store_problem(error)
            case ValidationError():
                first = error.errors()[0]
                return f"its answer is not MCP: {'.'.join(map(str, first['loc']))}: {first['msg']}"
    if status := channel.error_status:
        return f"it answered HTTP {status} {responses.get(status, '')}".strip()
    if chain and not isinstance(chain[0], ConnectionClosedError):
        return str(chain[0]) or type(chain[0]).__name__
    if channel.transport != "stdio":
        return "it closed the connection"
    return f"it exited: {channel.stderr_tail}" if channel.stderr_tail else "it exited"
