"""The time that `handrail batch` takes for a job once workers are warm, and its memory.

python -m benchmarks.batch [JOBS]

A job clones 100 files, asks a scripted model twice, edits a file in the sandbox, and is verified.
The model answers at once, so all of the time is overhead. Needs Linux's `unshare`, for Dask.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import psutil

from tests.support import scripted_model
from tests.support.agent import say, shell
from tests.support.cluster import cluster
from tests.support.files import git, write

HANDRAIL = Path(sys.executable).with_name("handrail")
MODEL = {
    "LLM_MODEL": "openai/gpt-4o",
    "LLM_BASE_URL": "http://127.0.0.1:8000/v1",
    "LLM_API_KEY": "none",
}
LOOP = 'git clone -q "$1" "$2" && cd "$2" && "$0" run --headless -t Edit && git diff'
LOOPS = 5


def megabytes(pids):
    """The resident memory of these processes and of those that do their jobs."""
    total = 0
    for top in map(psutil.Process, pids):
        children = (each for each in top.children() if "handrail.batch.worker" in words(each))
        total += sum(each.memory_info().rss for each in (top, *children))
    return total / 2**20


def words(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []


def measure(label, client, others, jobs):
    """Time the progress lines of a run, and weigh it after a tenth of its jobs and at the end."""
    times, memory = [], []
    for line in client.stderr:
        assert line.endswith(b": finished\n"), line
        times.append(time.monotonic())
        if len(times) in (jobs // 10, jobs):
            memory.append(megabytes([client.pid, *others]))
    assert client.wait() == 0
    each = statistics.median(b - a for a, b in pairwise(times[jobs // 10 :]))
    print(f"{label:14} {each:.3f} s a job; {memory[0]:.0f} MB after {jobs // 10}, ", end="")
    print(f"{memory[1]:.0f} MB after {jobs}")
    return each


def main(jobs, folder):
    os.environ.update(MODEL, HOME=str(folder))
    source = write(folder / "source", {f"src/{n}.py": f"x = {n}\n" * 100 for n in range(100)})
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "First"]):
        git(source, *command)
    turns = [shell("echo y = 1 >> src/0.py"), say()] * (2 * (jobs + 1) + LOOPS)
    (script := folder / "turns.json").write_text(json.dumps(turns))
    # One job more, so that the processes are still there to be weighed.
    batch = [
        HANDRAIL,
        "batch",
        *[source] * (jobs + 1),
        "-t",
        "Edit",
        "--verify",
        "true",
        "--jobs",
        1,
    ]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}

    with cluster(folder) as dask:
        serve = [sys.executable, scripted_model.__file__, script, "--port", 8000]
        dask.popen([*serve, "--requests", os.devnull], stdout=subprocess.PIPE).stdout.readline()
        ours = measure(
            "one machine", dask.popen([*batch, "--out", folder / "a"], **quiet), [], jobs
        )
        remote = dask.popen([*batch, "--out", folder / "b", "--scheduler", dask.address], **quiet)
        measure("Dask", remote, [each.pid for each in (dask.scheduler, *dask.workers)], jobs)

        started = time.monotonic()
        for number in range(LOOPS):
            one = dask.popen(["sh", "-c", LOOP, HANDRAIL, source, folder / f"{number}"], **quiet)
            assert one.wait() == 0
        theirs = (time.monotonic() - started) / LOOPS
    print(f"a shell loop   {theirs:.3f} s a job, {theirs / ours:.1f} times as long as one machine")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(int(sys.argv[1]) if sys.argv[1:] else 1000, Path(scratch))
