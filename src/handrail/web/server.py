"""Listening on loopback until told to stop."""

import errno
import signal
import socket
import sys
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import closing, contextmanager

import uvicorn

from handrail.errors import HandrailError
from handrail.signals import on_ending
from handrail.web.app import create_app
from handrail.web.auth import Gate, Keys
from handrail.web.chat.chats import Chats
from handrail.web.scanning import Scanner
from handrail.web.site import Site

USUAL_PORT = 8473


def serve(site: Site, port: int | None, *, open_browser: bool) -> None:
    """Without a `port`: the usual one if it is free, and else any."""
    keys, chats, scanner = Keys(), Chats(site), Scanner(site.log)
    config = uvicorn.Config(
        Gate(create_app(site, chats, scanner), keys),
        lifespan="off",
        ws="none",
        log_level="warning",
        proxy_headers=False,
        timeout_graceful_shutdown=3,
    )
    with _listen(port) as listener, closing(scanner):
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        print(f"{address}?token={keys.token}", flush=True)
        print("Whoever has this address can act as you. Ctrl-C stops the server.", file=sys.stderr)
        if open_browser:
            opening = [f"{address}?ticket={keys.ticket}"]
            threading.Thread(target=webbrowser.open, args=opening, daemon=True).start()
        _Server(config, chats).run([listener])


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, chats: Chats) -> None:
        super().__init__(config)
        self._chats = chats

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Unlike uvicorn's own, this knows of a closed terminal, and stopping is no failure."""
        on_ending(lambda: self.handle_exit(signal.SIGINT, None))
        yield

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await self._chats.close_all()  # first, since that ends the requests which wait for news
        await super().shutdown(sockets)


def _listen(port: int | None) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        cause = "is in use" if error.errno == errno.EADDRINUSE else "is not open to you"
        raise HandrailError(f"Port {port} {cause}. Choose another with --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
