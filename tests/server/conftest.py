"""A real server in a thread of the test's process, and a small client for it."""

import contextlib
import socket
import threading

import httpx2
import pytest

from handrail.agent.options import ConversationOptions
from handrail.server.app import Server, create_app
from handrail.server.settings import Settings
from tests.support.agent import eventually
from tests.support.server import KEY


class Served(Server):
    capture_signals = contextlib.nullcontext  # only the main thread may

    def __init__(self, root, max_runs=8, **options):
        settings = Settings(ConversationOptions(project=root, **options), KEY, max_runs)
        super().__init__(create_app(settings))
        listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{listener.getsockname()[1]}"
        headers = {"X-Session-API-Key": KEY}
        self.http = httpx2.Client(
            base_url=f"http://{self.address}/api", headers=headers, timeout=60, trust_env=False
        )
        self._thread = threading.Thread(target=self.run, args=([listener],))
        self._thread.start()

    def stop(self):
        self.http.close()
        self.should_exit = True
        self._thread.join()

    def create(self, folder="a", **fields):
        body = {"workspace": {"working_dir": str(folder)}, **fields}
        return self.http.post("conversations", json=body)

    def begin(self, folder="a", **fields):
        """Start a conversation with a message, and return its route."""
        created = self.create(folder, initial_message={"content": [{"text": "Go."}]}, **fields)
        assert created.status_code == 201, created.text
        return f"conversations/{created.json()['id']}"

    def converse(self, folder="a", **fields):
        route = self.begin(folder, **fields)
        self.settle(route)
        return route

    def status(self, route):
        return self.http.get(route).json()["execution_status"]

    def settle(self, route):
        eventually(lambda: self.status(route) != "running")
        return self.status(route)

    def events(self, route, **query):
        return self.http.get(f"{route}/events/search", params=query).json()["items"]

    def bash(self, command, cwd="a", **fields):
        body = {"command": command, "cwd": cwd, **fields}
        return self.http.post("bash/execute_bash_command", json=body).json()


@pytest.fixture
def root(project):
    (project / "a").mkdir()
    return project


@pytest.fixture
def serve(root):
    """Starts a server on `root`, after stopping the last."""
    running = []

    def start(**options):
        while running:
            running.pop().stop()
        running.append(Served(root, **options))
        return running[0]

    yield start
    while running:
        running.pop().stop()
