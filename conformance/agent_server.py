"""Running the real agent server, with requests shaped like those of Agent Canvas, and the real CLI.

Both call out on their own, so they run only where loopback is the sole network. `offline` gives
a test such a place. A program that is in one already can use `AgentServer` itself.
"""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2

from conformance.reference import CLI, SDK, isolated
from tests.support.environments import ROOT
from tests.support.loopback import UNSHARE, bring_up_loopback
from tests.support.scripted_model import ScriptedModel

KEY = "made-up-session-key"
TOOLS = ("terminal", "file_editor", "task_tracker")
_HEADLESS = ("--headless", "--override-with-envs", "-t", "Go.")
_ENDED = ("finished", "error", "stuck")


class AgentServer:
    """A server that keeps all it has in `home`. `process` is its own, and `http` its client."""

    def __init__(self, home):
        assert [name for _, name in socket.if_nameindex()] == ["lo"], "needs a network namespace"
        self.home = Path(home)

    def __enter__(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        settings = {
            "OH_SESSION_API_KEYS_0": KEY,
            "OH_SECRET_KEY": "made-up-cipher-key-0",  # most others make an invalid Fernet key
            "OH_CONVERSATIONS_PATH": str(self.home / ".openhands/agent-canvas/conversations"),
            "OH_CONVERSATION_WORKTREE_ROOT": str(self.home / "worktrees"),
            "OH_ENABLE_VSCODE": "false",
            "OH_PRELOAD_TOOLS": "false",
        }
        with open(self.home / "server.log", "w") as log:
            self.process = subprocess.Popen(
                [
                    SDK.program(),
                    "-Pm",
                    "openhands.agent_server",
                    "--host",
                    "127.0.0.1",
                    "--port",
                    str(port),
                ],
                cwd=self.home,
                env=isolated(self.home) | settings,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        headers = {"X-Session-API-Key": KEY}
        address = f"http://127.0.0.1:{port}"
        self.http = httpx2.Client(base_url=address, headers=headers, timeout=300, trust_env=False)
        self._wait_for(self._is_ready)
        return self

    def __exit__(self, *exc_info):
        self.http.close()
        self.process.terminate()
        self.process.wait()

    def converse(self, project, turns, *, prompt="Go.", send_hooks=True, acp=None, **request):
        """Run one turn and close the conversation. Return its `id`, `state`, `events`, `requests`.

        `acp` is the command of an agent to delegate to. Other options replace fields of the
        request, but for `tools`, which are the agent's.
        """
        with ScriptedModel(turns) as model:
            agent = _agent_settings(model.base_url, request.pop("tools", TOOLS), acp)
            hooks = self.call("POST", "hooks", project_dir=str(project)) if send_hooks else {}
            content = [{"type": "text", "text": prompt}]
            start = {
                "agent_settings": agent,
                "workspace": {"kind": "LocalWorkspace", "working_dir": str(project)},
                "confirmation_policy": {"kind": "NeverConfirm"},
                "initial_message": {"role": "user", "content": content, "run": True},
                "secrets": {"LLM_API_KEY": {"kind": "StaticSecret", "value": "made-up-model-key"}},
                "autotitle": False,
            }
            session = self.call("POST", "conversations", **start | hooks | request)["id"]
            route = f"conversations/{session}"
            self._wait_for(lambda: self.call("GET", route)["execution_status"] in _ENDED)
            state, events = self.call("GET", route), self.call("GET", f"{route}/events/search")
            self.call("DELETE", route)  # fires SessionEnd
        return {
            "id": session,
            "state": state,
            "events": events["items"],
            "requests": model.requests,
        }

    def run_cli(self, project, turns):
        """Run the real CLI headless, with the server's home. Return its `output` and `requests`."""
        with ScriptedModel(turns) as model:
            llm = {"LLM_MODEL": "openai/gpt-4o", "LLM_BASE_URL": model.base_url, "LLM_API_KEY": "x"}
            done = subprocess.run(
                [CLI.program(), "-Pm", "openhands_cli.entrypoint", *_HEADLESS],
                cwd=project,
                env=isolated(self.home) | llm,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                check=False,
            )
        return {"output": done.stdout + done.stderr, "requests": model.requests}

    def call(self, method, route, **body):
        reply = self.http.request(method, f"/api/{route}", json=body or None)
        assert reply.is_success, f"{method} {route}: {reply.text}\n{self._log()}"
        return reply.json()

    def _is_ready(self):
        with suppress(httpx2.ConnectError):
            return self.http.get("/ready").is_success
        return False

    def _wait_for(self, condition):
        deadline = time.monotonic() + 600
        while not condition():
            assert self.process.poll() is None and time.monotonic() < deadline, self._log()
            time.sleep(0.1)

    def _log(self):
        return (self.home / "server.log").read_text()[-4000:]


def _agent_settings(base_url, tools, acp):
    context = {"load_user_skills": True, "load_project_skills": True, "load_public_skills": False}
    if acp:
        command = [*acp, "--model", "openai/gpt-4o", "--base-url", base_url]
        agent = {"agent_kind": "acp", "acp_server": "custom", "acp_command": command}
    else:
        llm = {"model": "openai/gpt-4o", "base_url": base_url, "api_key": "unused", "stream": True}
        agent = {"agent_kind": "openhands", "llm": llm, "tools": [{"name": n} for n in tools]}
    return agent | {"agent_context": context}


@contextmanager
def offline(home):
    """Start a server in a network namespace. Yield a function that calls its methods by name."""
    SDK.program(), CLI.program()  # built now, while there is a network
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"  # has handrail-hook
    with subprocess.Popen(
        [*UNSHARE, sys.executable, "-m", __name__, home],
        cwd=ROOT,
        env={**os.environ, "PATH": path},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as worker:

        def call(method, *arguments, **options):
            job = json.dumps([method, arguments, options], default=str)
            print(job, file=worker.stdin, flush=True)
            reply = json.loads(worker.stdout.readline() or '{"error": "the server did not start"}')
            assert "error" not in reply, reply["error"]
            return reply["result"]

        yield call


def _serve_calls(home):
    bring_up_loopback()
    with AgentServer(home) as server:
        for method, arguments, options in map(json.loads, sys.stdin):
            try:
                reply = {"result": getattr(server, method)(*arguments, **options)}
            except AssertionError as error:
                reply = {"error": str(error)}
            print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    _serve_calls(sys.argv[1])
