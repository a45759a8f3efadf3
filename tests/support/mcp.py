"""Starting MCP servers for a test, and holding a pool of them."""

import asyncio
import atexit
import contextlib
import functools
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from handrail.agent.mcp.pool import McpPool
from handrail.config.loader import load_project
from tests.support.files import write

SDK_SERVER = str(Path(__file__).with_name("mcp_server.py"))
STDIO = {"command": sys.executable, "args": ["-P", SDK_SERVER, "stdio"]}
KEY = "key-for-the-tests"

# As servers built on mcp 1.6 do, it dies of a method that it does not know. Like some others, it
# ends its list with an empty cursor. It starts at once, unlike one that imports the SDK.
_PLAIN = """
import json, os, sys, time
tools, gate, more = json.loads(sys.argv[1]), sys.argv[2], json.loads(sys.argv[3])
open(f"started-{os.getpid()}", "w").close()
while gate and not os.path.exists(gate):
    time.sleep(0.01)
print("Listening on stdio", flush=True)
for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request:
        continue
    params = request.get("params", {})
    arguments = params.get("arguments", {})
    if "die" in arguments:
        sys.exit(arguments["die"])
    about = {"serverInfo": {"name": "plain", "version": "1"}, "capabilities": {"tools": {}}}
    about["capabilities"] |= {method.partition("/")[0]: {} for method in more if "/" in method}
    about["instructions"] = more.get("instructions")
    echo = {"content": [{"type": "text", "text": json.dumps([params.get("name"), arguments])}]}
    result = {
        "initialize": {"protocolVersion": "2024-11-05", **about},
        "tools/list": {"tools": tools, "nextCursor": ""},
        "tools/call": arguments.get("result", echo),
        "prompts/get": {"messages": [{"role": "user", "content": echo["content"][0]}]},
        **more,
    }[request["method"]]
    reply = {"error": arguments["error"]} if "error" in arguments else {"result": result}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""


def plain(*tools, gate="", more=()):
    """An old server whose tools echo, answer with their `result` or `error` argument, or `die`.

    It leaves a file `started-PID`, and answers nothing until the file `gate` exists. `more` has
    its `instructions`, and its answers to other methods.
    """
    listed = [
        {"name": t, "inputSchema": {"type": "object"}} if isinstance(t, str) else t for t in tools
    ]
    arguments = [json.dumps(listed), gate, json.dumps(dict(more))]
    return {"command": sys.executable, "args": ["-Ic", _PLAIN, *arguments]}


def started(project):
    """The process ids of the `plain` servers that have started here."""
    return [int(path.name.partition("-")[2]) for path in project.glob("started-*")]


@functools.cache
def _whole_run():
    closing = contextlib.ExitStack()
    atexit.register(closing.close)
    return closing


@functools.cache
def _forker():
    command, pipe = [sys.executable, "-P", SDK_SERVER, "http"], subprocess.PIPE
    return _whole_run().enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True))


@contextlib.contextmanager
def http_site(port=0):
    """The base URL of the servers in mcp_server.py."""
    print(port, file=_forker().stdin, flush=True)
    pid, base = _forker().stdout.readline().split()
    try:
        yield base
    finally:
        os.kill(int(pid), signal.SIGKILL)  # nobody reaps it, so the id is still its own


@functools.cache
def shared_site():
    """One for all the tests that do not kill it."""
    return _whole_run().enter_context(http_site())


class Held:
    """A pool of the project's servers, on a loop that runs only while a method does."""

    def __init__(self, runner, root, entries):
        write(root, {".mcp.json": {"mcpServers": entries}} if entries else {})
        self.run = runner.run
        self.notices = []
        self.servers = load_project(root).mcp_servers
        self.pool = McpPool(root, dict(os.environ), self.notices.append, ["terminal"])

    def ready(self, timeout=120):
        self.run(self.pool.wait_until_ready(self.servers, timeout))
        return self

    @property
    def tools(self):
        return {tool.name: tool for tool in self.pool.tools(self.servers)}

    @property
    def statuses(self):
        return {status.name: status for status in self.pool.statuses()}

    def call(self, tool, /, **arguments):
        found = self.tools[tool]
        return self.run(found.run(found.parse(arguments)))

    def until(self, condition):
        self.run(until(condition))


async def until(condition):
    async with asyncio.timeout(120):
        while not condition():
            await asyncio.sleep(0.01)
