"""`handrail serve` beside OpenHands' agent server, in a network namespace with only loopback.

python -m benchmarks.server
"""

import asyncio
import compileall
import json
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import httpx2
import psutil
from websockets.asyncio.client import connect

import handrail
from conformance import agent_server
from conformance.reference import SDK, isolated
from tests.support import server as ours
from tests.support.agent import say, shell
from tests.support.loopback import UNSHARE, bring_up_loopback
from tests.support.scripted_model import ScriptedModel

ROUNDS, CONVERSATIONS, STEPS = 7, 50, 3
KINDS = ["MessageEvent", *["ActionEvent", "ObservationEvent"] * STEPS, "MessageEvent"]
MESSAGE = {"role": "user", "content": [{"type": "text", "text": "Go."}], "run": True}


def request(folder, model):
    folder.mkdir()
    llm = {"model": "openai/gpt-4o", "base_url": model.base_url, "api_key": "made-up-model-key"}
    terminal = {"name": "terminal", "params": {"terminal_type": "subprocess"}}
    return {
        "agent_settings": {"agent_kind": "openhands", "llm": llm, "tools": [terminal]},
        "workspace": {"kind": "LocalWorkspace", "working_dir": str(folder)},
        "autotitle": False,
    }


async def first_request(http, folder):
    """Return the seconds from asking for a conversation until the model is called."""
    with ScriptedModel([say()]) as model:
        body, start = request(folder, model) | {"initial_message": MESSAGE}, time.monotonic()
        created = (await http.post("conversations", json=body)).raise_for_status().json()
        route = f"conversations/{created['id']}"
        while (await http.get(route)).json()["execution_status"] != "finished":
            assert time.monotonic() < start + 300, "it did not finish"
            await asyncio.sleep(0.3)
        return model.requests[0]["time"] - start


async def converse(http, folder, model):
    """Return whether the socket gave every event of a run once, in order, as the history has it."""
    created = (await http.post("conversations", json=request(folder, model))).raise_for_status()
    name, live = created.json()["id"], []
    route = f"conversations/{name}"
    async with connect(f"ws://{http.base_url.netloc.decode()}/sockets/events/{name}") as feed:
        key = http.headers["X-Session-API-Key"]
        await feed.send(json.dumps({"type": "auth", "session_api_key": key}))
        await feed.recv()
        (await http.post(f"{route}/events", json=MESSAGE)).raise_for_status()
        while (event := json.loads(await feed.recv())).get("key") != "full_state":
            live += [event] * (event["kind"] in KINDS)
    saved = (await http.get(f"{route}/events/search")).json()["items"]
    outputs = [each["observation"]["content"][0]["text"] for each in live if "observation" in each]
    is_own = [text.split()[0] for text in outputs] == [f"{folder.name}-{n}" for n in range(STEPS)]
    return live == saved and [each["kind"] for each in live] == KINDS and is_own


async def warm_requests(http, root):
    _, *warm = [await first_request(http, root / f"first-{n}") for n in range(ROUNDS + 1)]
    return statistics.median(warm)


async def crowd(http, root):
    with ExitStack() as models:
        runs = []
        for name in (f"c{number}" for number in range(CONVERSATIONS)):
            turns = [*(shell(f"echo {name}-{step}") for step in range(STEPS)), say()]
            runs.append(converse(http, root / name, models.enter_context(ScriptedModel(turns))))
        start = time.monotonic()
        whole = sum(await asyncio.gather(*runs))
        return whole, time.monotonic() - start


def measure(work, url, key, root):
    async def run():
        options = {"headers": {"X-Session-API-Key": key}, "timeout": 300, "trust_env": False}
        async with httpx2.AsyncClient(base_url=f"{url}/api", **options) as http:
            return await work(http, root)

    return asyncio.run(run())


def resident(process):
    top = psutil.Process(process.pid)
    return sum(each.memory_info().rss for each in (top, *top.children(recursive=True))) / 1e6


def report(what, mine, theirs, unit, target):
    figures = f"{mine:.3g} {unit}, OpenHands {theirs:.3g} {unit}, ratio {mine / theirs:.2f}"
    print(f"{what}: {figures} (target {target})")


def main():
    bring_up_loopback()
    compileall.compile_dir(Path(handrail.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        home, root, other = (Path(scratch, name) for name in ("home", "root", "other"))
        for folder in (home, root, other):
            folder.mkdir()
        with agent_server.AgentServer(home):
            pass  # its first start compiles it
        start = time.monotonic()
        with agent_server.AgentServer(home) as peer:
            peer_ready, peer_idle = time.monotonic() - start, resident(peer.process)
            url = str(peer.http.base_url).rstrip("/")
            peer_first = measure(warm_requests, url, agent_server.KEY, other)

        program, start = Path(sys.executable).with_name("handrail"), time.monotonic()
        with ours.ServerProcess(program, root, environment=isolated(home)) as server:
            httpx2.get(f"{server.url}/ready", trust_env=False).raise_for_status()
            report("Until ready", time.monotonic() - start, peer_ready, "s", "ratio 0.20")
            report("Idle memory", resident(server.process), peer_idle, "MB", "ratio 0.33")
            first = measure(warm_requests, server.url, ours.KEY, root)
            report("First model request, once warm", first, peer_first, "s", "0.25 s")
            whole, seconds = measure(crowd, server.url, ours.KEY, root)
    print(f"{whole} of {CONVERSATIONS} at once had every event in order, in {seconds:.1f} s")
    sys.exit(whole != CONVERSATIONS)


if __name__ == "__main__":
    if [name for _, name in socket.if_nameindex()] == ["lo"]:
        main()
    else:
        SDK.program()  # built now, while there is a network
        sys.exit(subprocess.call([*UNSHARE, sys.executable, "-um", "benchmarks.server"]))
