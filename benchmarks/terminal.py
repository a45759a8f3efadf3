"""Time from launch to the prompt on a pseudo-terminal, beside the OpenHands CLI.

python -m benchmarks.terminal

Needs Linux's `unshare`: the CLI calls out at launch, so both run with only loopback.
"""

import statistics
import tempfile
import time
from pathlib import Path

import pexpect

from benchmarks.beside_cli import environment, programs
from handrail.tui.screen import PROMPT
from tests.support.scripted_model import ScriptedModel

ROUNDS = 3


def seconds_until(program, *signs):
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home,
        ScriptedModel([]) as model,
    ):
        project = Path(home, "project")
        project.mkdir()
        started, times = time.monotonic(), []
        process = pexpect.spawn(
            program[0],
            [*program[1:], "--override-with-envs"],
            cwd=project,
            env=environment(home, model) | {"TERM": "xterm-256color"},
            dimensions=(40, 120),
            timeout=300,
        )
        try:
            for sign in signs:
                process.expect_exact(sign.encode())
                times.append(time.monotonic() - started)
        finally:
            process.close(force=True)
    return times


def main():
    ours, theirs = programs()
    rounds = [
        seconds_until(ours, PROMPT.strip(), "Handrail") + seconds_until(theirs, "ype your message")
        for _ in range(ROUNDS)
    ]
    prompt, loaded, peer = map(statistics.median, zip(*rounds, strict=True))
    for title, figure in [("the prompt", prompt), ("the project loaded", loaded)]:
        print(
            f"launch to {title}: {figure:.2f} s, OpenHands CLI's prompt {peer:.2f} s,"
            f" ratio {figure / peer:.3f}"
        )


if __name__ == "__main__":
    main()
