"""The agent beside the OpenHands CLI, Codex and pi, all headless against a scripted model.

python -m benchmarks.agent [short] [long] [others]
"""

import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks import peers
from benchmarks.beside_cli import environment, programs
from benchmarks.checking import skills
from tests.support import providers
from tests.support.environments import TOOLS
from tests.support.scripted_model import ScriptedModel

LONG_RUN = 500
TASK = "Run the commands."
HEADLESS = ("--headless", "--json", "--override-with-envs", "-t")


@dataclass(frozen=True)
class Request:
    time: float
    cpu: float  # seconds that the agent's process has used so far
    size: int
    working: bool  # else it asks for a summary


class Steps(ScriptedModel):
    """Answers a request that offers tools with the next command, and any other with a summary."""

    def __init__(self, steps, command):
        super().__init__([])
        self.commands = (command.format(n=n) for n in range(steps))
        self.seen = []
        self.agent = self.last = None

    def take_turn(self, request):
        if working := bool(request["body"].get("tools")):
            self.last = request["body"]
        cpu = sum(self.agent.cpu_times()[:2])
        self.seen.append(Request(request["time"], cpu, request["bytes"], working))
        command = next(self.commands, None) if working else None
        if command is None:
            return len(self.seen), {"text": "The commands so far ran well."}
        if any(tool["function"]["name"] == "bash" for tool in request["body"]["tools"]):  # pi's
            made = {"name": "bash", "arguments": {"command": command}}
        else:
            made = {"name": "terminal", "arguments": {"command": command, "security_risk": "LOW"}}
        return len(self.seen), {"tool_calls": [made]}


class CodexSteps(providers.EventServer):
    """The same over the Responses API, which is the only one that Codex speaks."""

    def __init__(self, steps, command):
        super().__init__()
        self.base_url = self.url
        self.commands = (command.format(n=n) for n in range(steps))
        self.seen = []

    @property
    def last(self):
        return self.requests[-1]["body"]

    def answer(self, path):
        self.seen.append(Request(time.monotonic(), 0, len(json.dumps(self.last)), True))
        if command := next(self.commands, None):
            item = {"type": "function_call", "call_id": f"call_{len(self.seen)}"}
            item |= {"name": "exec_command", "arguments": json.dumps({"cmd": command})}
        else:
            item = {"type": "message", "role": "assistant"}
            item["content"] = [{"type": "output_text", "text": "The commands ran well."}]
        return [
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": f"resp_{len(self.seen)}"}},
        ]


def run(program, steps, command, skill_count=0):
    """When it was launched, its requests, and the peak memory of its largest process."""
    server = CodexSteps if program is peers.codex else Steps
    # Not under /tmp, where Codex refuses to keep the helper that starts its sandbox.
    with tempfile.TemporaryDirectory(dir=TOOLS) as home, server(steps, command) as model:
        project = skills(Path(home, "project"), skill_count)
        project.mkdir(exist_ok=True)
        subprocess.run(["git", "init", "--quiet", project], check=True)
        line = program(home, model.base_url) if callable(program) else [*program, *HEADLESS]
        started = time.monotonic()
        model.agent = psutil.Popen(
            [*line, TASK],
            cwd=project,
            env=environment(home, model),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        usage = os.wait4(model.agent.pid, 0)[2]
    assert sum(each.working for each in model.seen) > 0.9 * steps, f"{line[0]} stopped early"
    assert "ran-42" in json.dumps(model.last) or "$((" not in command, f"{line[0]} ran nothing"
    return started, model.seen, usage.ru_maxrss * 1024


FIGURES = [
    ("launch to first request", "s", 1 / 3),
    ("terminal step", "ms", 1 / 10),
    ("peak memory", "MB", 1 / 3),
    ("first request", "KB", 1 / 3),
]


def figures(program, steps, skill_count):
    started, requests, memory = run(program, steps, "echo {n} ran-$((6*7))", skill_count)
    working = [each for each in requests if each.working]
    step = statistics.median(b.time - a.time for a, b in itertools.pairwise(working))
    return working[0].time - started, step * 1e3, memory / 1e6, working[0].size / 1e3


def short(ours, theirs):
    for size, rounds in [(10, 3), (100, 1)]:
        print(f"{size} skills, {size} steps, median of {rounds}:")
        both = zip(
            *([figures(each, size, size) for each in (ours, theirs)] for _ in range(rounds)),
            strict=True,
        )
        us, them = (map(statistics.median, zip(*runs, strict=True)) for runs in both)
        for (title, unit, target), our, their in zip(FIGURES, us, them, strict=True):
            print(
                f"  {title}: {our:.4g} {unit}, OpenHands CLI {their:.4g} {unit},"
                f" ratio {our / their:.3f} (target {target:.3f})"
            )


def long(ours, theirs):
    """Each command prints about 3 KB, and each agent condenses as it does by default."""
    for name, program in [("Handrail", ours), ("OpenHands CLI", theirs)]:
        _, requests, _ = run(program, LONG_RUN, "echo step {n}; seq 1000 1600")
        summaries = [index for index, each in enumerate(requests) if not each.working]
        print(f"{name}: {len(requests)} requests, {len(summaries)} of them for a summary")
        # Whole cycles, from one summary to another, since a step's cost rises within each.
        span = max(1, (len(summaries) - 1) // 3)
        costs = []
        for first, last in [(summaries[0], summaries[span]), (summaries[-1 - span], summaries[-1])]:
            costs.append((requests[last].cpu - requests[first].cpu) / (last - first))
            size = statistics.mean(each.size for each in requests[first:last])
            print(f"  steps {first}-{last}: {costs[-1] * 1e3:.0f} ms of CPU, {size / 1e3:.0f} KB")
        print(f"  late to early: {costs[1] / costs[0]:.2f} (target about 1)")


def others(ours, _, steps=30, rounds=11):
    """The targets: ahead of pi at launch, level with it in a step, and below both in memory."""
    agents = {
        "Handrail": ours,
        "Handrail, --sandbox off": [*ours, "--sandbox", "off"],
        "Codex": peers.codex,
        "pi": peers.pi,
    }
    runs = [[figures(each, steps, 0) for each in agents.values()] for _ in range(rounds)]
    by_agent = zip(*runs, strict=True)
    medians = [list(map(statistics.median, zip(*each, strict=True))) for each in by_agent]
    print(f"{steps} steps, median of {rounds}:")
    for (title, unit, _), row in zip(FIGURES, zip(*medians, strict=True), strict=True):
        cells = (f"{name} {value:.3g} {unit}" for name, value in zip(agents, row, strict=True))
        print(f"  {title}: {'; '.join(cells)}; ratio to pi {row[0] / row[-1]:.2f}")


if __name__ == "__main__":
    parts = (short, long, others)
    parts = [part for part in parts if part.__name__ in sys.argv] or parts
    if others in parts:
        peers.install()  # while there is still a network
    both = programs()
    for part in parts:
        part(*both)
