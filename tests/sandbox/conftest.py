"""An agent's tools in a real sandbox, under each backend. No model is involved."""

import asyncio
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from handrail.agent.confinement.sandbox import Sandbox
from handrail.agent.tools.terminal import Terminal
from handrail.agent.workspace import Workspace

os.environ.setdefault("RUSTUP_HOME", str(Path.home() / ".rustup"))  # before HOME is replaced


class Agent:
    def __init__(self, root, runner, mode="workspace", network=False, trusted=False, hidden=()):
        self.output = Path.home() / ".handrail/conversations/one/observations"
        options = {"mode": mode, "network": network, "trusted": trusted, "hidden": hidden}
        self.sandbox = Sandbox(root, environment=os.environ, readable=[self.output], **options)
        self.workspace = Workspace(root, dict(os.environ), self.output, self.sandbox)
        self.terminal = Terminal(self.workspace, (), lambda line: None)
        self.wait = runner.run

    def call(self, command, *, approve=False, **arguments):
        async def run():
            parsed = self.terminal.parse({"command": command, **arguments})
            with self.workspace.granted(self.terminal.escalation(parsed) if approve else None):
                return await self.terminal.run(parsed)

        return self.wait(run())

    def works(self, command, **arguments):
        return self.call(command, **arguments).fields["exit_code"] == 0

    def says(self, command, **arguments):
        """Run a command that must succeed, and return its output."""
        output = self.call(command, **arguments)
        assert output.fields["exit_code"] == 0, output.text
        return output.text

    def close(self):
        self.wait(self.terminal.close())
        self.sandbox.close()


def fake_bwrap(folder, monkeypatch, script):
    folder.mkdir(exist_ok=True)
    (folder / "bwrap").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


@pytest.fixture
def start(project):
    """Starts agents, in `project` unless given another root."""
    agents = []
    with asyncio.Runner() as runner:

        def start(root=project, **options):
            agents.append(Agent(root, runner, **options))
            return agents[-1]

        yield start
        for agent in agents:
            agent.close()


@pytest.fixture(params=["bubblewrap", "landlock"])
def backend(request, start, tmp_path_factory, monkeypatch):
    """Landlock is reached as in Docker: by a bubblewrap that cannot start."""
    if request.param == "landlock":
        fake_bwrap(tmp_path_factory.getbasetemp() / "broken", monkeypatch, "exit 1")
    if (found := start().sandbox.status.backend) != request.param:
        assert request.param != "bubblewrap" or not shutil.which("bwrap") or not _has_namespaces()
        pytest.skip(f"the backend here is {found}")
    return request.param


def _has_namespaces():
    return subprocess.run(["unshare", "-rmn", "true"], capture_output=True).returncode == 0
