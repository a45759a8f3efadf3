"""OAuth logins to MCP servers. The library runs the protocol, and this stores the tokens."""

import contextlib
import sqlite3
from collections.abc import Iterator, Sequence
from urllib.parse import urlsplit

from mcp.client import oauth

from handrail.agent.mcp.redaction import redact_server_text
from handrail.config.values import McpServer
from handrail.errors import HandrailError
from handrail.places import make_state_dir, state_dir


def stored_login(server: McpServer) -> oauth.UserAuth | None:
    """Return an auth that sends the tokens of an earlier login, and never opens a browser.

    Most files do not say that a server uses OAuth, so this is for all without other credentials.
    """
    url = server.url or ""
    if "authorization" in map(str.lower, server.headers) or "@" in urlsplit(url).netloc:
        return None
    store = oauth.FileOAuthStore(make_state_dir("mcp"), encryption_key=None)
    return oauth.OAuthApp("Handrail", store=store).auth(url, user_id="user")


async def log_in(server: McpServer, scopes: Sequence[str] = ()) -> None:
    """Open the browser, and wait for the user. `scopes` add to those that the server suggests."""
    more = {"error": "insufficient_scope", "scope": " ".join(scopes)}
    with _explain_errors(f"log in to {server.name}", server):
        auth = _require_login(server)
        challenge = oauth.Challenge(server_url=auth.server_url, params=more)
        await oauth.authorize_in_browser(auth, challenge if scopes else None)


async def log_out(server: McpServer) -> bool:
    """Delete the tokens, ask the server to revoke them, and return whether there were any."""
    with _explain_errors(f"log out of {server.name}", server):
        auth = _require_login(server)
        had_tokens = await auth.get_tokens() is not None
        await auth.delete_tokens()
    return had_tokens


def store_problem(error: sqlite3.Error) -> str:
    return f"the stored logins, {state_dir()}/mcp/oauth.sqlite3, are unusable: {error}"


@contextlib.contextmanager
def _explain_errors(attempt: str, server: McpServer) -> Iterator[None]:
    try:
        yield
    except oauth.PreRegistrationRequiredError:
        raise HandrailError(
            f"{server.name} does not let clients register themselves. "
            "Give it a token in an Authorization header instead."
        ) from None
    except (oauth.OAuthError, ValueError) as error:
        cause = error.__cause__
        reason = store_problem(cause) if isinstance(cause, sqlite3.Error) else str(error)
        raise HandrailError(f"Could not {attempt}: {redact_server_text(reason, server)}") from None


def _require_login(server: McpServer) -> oauth.UserAuth:
    if server.transport == "stdio":
        raise HandrailError(f"{server.name} is a local command, which has no login.")
    if auth := stored_login(server):
        return auth
    raise HandrailError(f"{server.name} has credentials in {server.origin.path}, so no login.")
