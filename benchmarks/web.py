"""Each view of `handrail web` on 100,000 and on a million indexed events, beside one `grep`.

python -m benchmarks.web [FOLDER]

Writing and indexing the logs takes some minutes and 2 GB. FOLDER keeps both for the next run.
Overview comes early, so the other views are timed while the first scan of the log runs.
"""

import compileall
import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil

import handrail
from benchmarks.big_log import COMMON_WORD, RARE_WORD, write_log
from benchmarks.recording import LOG_SIZES, seconds
from tests.support.web import Server

ROUNDS = 7
TARGET = 0.5
VIEWS = {  # each with something that only a full answer holds
    "/chat": "Conversations",
    "/configuration": "warehouse",
    "/configuration/files?q=price&sort=tokens": "pricing",
    "/overview": "Most edited files",
    "/overview?since=24h": "Most edited files",
    "/overview?since=all": "Most edited files",
    "/overview?since=all&model=local/small": "Cost by skill",
    "/activity?model=local/small&kind=denials": "Older",
    f"/activity?model=unused&q={COMMON_WORD}": "Nothing matches",
    "/activity": "Older",
    "/activity?page=10": "Older",
    f"/activity?q={RARE_WORD}": "row event",
    f"/activity?q={COMMON_WORD}": "Older",
    f"/activity?q={COMMON_WORD}&kind=edits": "Nothing matches",
    "/activity?kind=denials&until=30d": "Older",
    "/activity?path=*.rs": "Nothing matches",
    "/activity?path=src/**/*.py": "Older",
    "/activity?path=srv/*.py": "Nothing matches",  # only the whole glob rules each path out
    "/activity?path=app/[id]/page.tsx": "Nothing matches",
    "/activity?q=%3D%3D": "Nothing matches",  # no word for the index to look up
    "/activity/last": COMMON_WORD,
    "/activity/last?at=1970-01-02": COMMON_WORD,
}


def answer_time(server, address):
    """By the clock, and in the server's processor time, which a busy machine does not stretch."""
    process = psutil.Process(server.process.pid)
    start, spent = time.perf_counter(), sum(process.cpu_times()[:4])
    page = server.client.get(address).raise_for_status().text
    elapsed = time.perf_counter() - start
    assert VIEWS[address] in page, f"{address} is not the page that was meant"
    return elapsed, sum(process.cpu_times()[:4]) - spent


def measure(project, log):
    seconds([Path(sys.executable).with_name("handrail"), "log", "--log", log])  # indexes it
    peer = min(seconds(["grep", "-i", RARE_WORD, log]) for _ in range(3))
    with Server(project, "--log", log) as server:
        rounds = [{view: answer_time(server, view) for view in VIEWS} for _ in range(ROUNDS)]
    for view in VIEWS:
        times, spent = zip(*(each[view] for each in rounds), strict=True)
        ours = statistics.median(times)
        print(
            f"  {view}: {ours:.3f} s (target {TARGET}; first {times[0]:.3f};"
            f" processor {statistics.median(spent):.2f}), one grep {peer:.2f} s,"
            f" ratio {ours / peer:.2f}"
        )


def main():
    compileall.compile_dir(Path(handrail.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        kept = Path(sys.argv[1] if sys.argv[1:] else scratch).absolute()
        kept.mkdir(exist_ok=True)
        os.environ.update(HOME=scratch, HANDRAIL_HOME=str(kept / "home"))
        project = shutil.copytree(Path(__file__).parents[1] / "examples/shop", f"{scratch}/shop")
        for events in LOG_SIZES:
            if not (log := kept / f"{events}.jsonl").exists():
                write_log(log, events)
            print(f"{events:,} events", flush=True)
            measure(project, log)


if __name__ == "__main__":
    main()
