"""`handrail batch` on two Dask workers that cannot see its sources or its output."""

import json
import subprocess
import sys

import psutil

from tests.support import scripted_model
from tests.support.agent import alive, eventually, say, shell
from tests.support.cluster import cluster
from tests.support.files import git

KEY = "the-workers-made-up-key"
USAGE = {"prompt_tokens": 40_000, "completion_tokens": 0}  # $0.10
# A report then takes longer to arrive than the client waits at a time, as a large one would.
IMPATIENT = """
import runpy, shutil, handrail.batch.cluster
handrail.batch.cluster.POLL_SECONDS = 0.001
runpy.run_path(shutil.which("handrail"), run_name="__main__")
"""


def sleeping(workers):
    """Return the worker whose job is in `sleep`, and that process."""
    for worker in workers:
        for child in psutil.Process(worker.pid).children(recursive=True):
            if alive(child.pid) and child.as_dict(["cmdline"])["cmdline"] == ["sleep", "600"]:
                return worker, child.pid
    return None


def test_jobs_survive_a_worker_and_end_with_their_client(repository, replay, tmp_path):
    sources = [repository(f"client/{name}") for name in "abc"]
    out, requests = tmp_path / "client/out", tmp_path / "requests.jsonl"
    hang, edit = shell("touch stale; sleep 600"), [shell("echo new >> README"), say()]
    turns = replay(*({**turn, "usage": USAGE} for turn in [hang, hang, *edit, *edit, *edit]))
    model = {"LLM_MODEL": "openai/gpt-4o", "LLM_BASE_URL": "http://127.0.0.1:8000/v1"}

    with cluster(tmp_path, {**model, "LLM_API_KEY": KEY}, private=tmp_path / "client") as dask:
        serve = [sys.executable, scripted_model.__file__, turns, "--port", 8000]
        dask.popen([*serve, "--requests", requests], stdout=subprocess.PIPE).stdout.readline()
        command = ["handrail", "batch", *sources, "-t", "Go.", "--out", out, "--format", "json"]
        command += ["--verify", "grep new README", "--scheduler", dask.address, "--jobs", 1]

        killed = dask.popen(command)
        _, sleep = eventually(lambda: sleeping(dask.workers), 120)
        eventually((out / ".costs").read_text)
        killed.kill()
        eventually(lambda: not alive(sleep))

        again = [sys.executable, "-c", IMPATIENT, *command[1:], "--max-cost", 0.65]
        client = dask.popen(again, stdout=subprocess.PIPE)
        worker, sleep = eventually(lambda: sleeping(dask.workers), 120)
        worker.kill()
        jobs = json.loads(client.communicate(timeout=120)[0])["jobs"]
        eventually(lambda: not alive(sleep))

    verdicts = [(job["status"], job["verified"]) for job in jobs]
    assert verdicts == [("finished", True), ("finished", True), ("cost_limit", None)]
    assert len(requests.read_text().splitlines()) == 7
    git(sources[0], "apply", out / jobs[0]["patch"])
    assert git(sources[0], "status", "--short") == " M README\n"
    assert not any(KEY in path.read_text() for path in out.glob("*/*"))
