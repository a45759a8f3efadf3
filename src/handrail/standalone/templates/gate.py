#!/usr/bin/env python3
"""Stop: send the agent back to work while the tests fail.

It also runs on SessionStart, to note the commit that the session began at, and on
UserPromptSubmit, to give each prompt its full number of tries.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

# The first file that exists and holds the text decides the command. Or just set your own.
RUNNERS = [
    ("Makefile", "\ntest:", "make test"),
    ("package.json", '"test"', "npm test --silent"),
    ("Cargo.toml", "", "cargo test --quiet"),
    ("go.mod", "", "go test ./..."),
    ("pyproject.toml", "pytest", "python3 -m pytest -q"),
    ("pytest.ini", "", "python3 -m pytest -q"),
]
# OpenHands sets no limit, and would loop for ever. Handrail ends the run as failed at the fifth
# denial, so a lower number would let it finish with failing tests.
MAX_DENIALS = 5
TIMEOUT = 570  # seconds; below the hook's own, at which the agent would be let go


def test_command() -> str:
    for name, text, command in RUNNERS:
        if Path(name).is_file() and text in "\n" + Path(name).read_text(errors="replace"):
            return command
    return ""


def run(command: str) -> "tuple[bool, str]":
    """Return whether the command succeeded, and its output."""
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        child = subprocess.Popen(
            command, shell=True, stdout=output, stderr=output, start_new_session=True
        )
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
        try:
            child.wait(TIMEOUT)
        except subprocess.TimeoutExpired:
            print(f"\nIt did not finish in {TIMEOUT} seconds.", file=output)
        finally:
            if child.returncode is None:
                os.killpg(child.pid, signal.SIGKILL)
        output.seek(0)
        return child.returncode == 0, output.read()


def clean_commit() -> str:
    """Return the commit that the project's files are exactly those of, or "" if there is none."""
    known, commit = run("git rev-parse HEAD HEAD:./")
    listed, changes = run("git status --porcelain --untracked-files=normal")
    return commit if known and listed and not changes else ""


def judge(start: Path, counter: Path) -> int:
    """Return 0 to let the agent stop, 2 to send it back, or 1 to let it stop with an error."""
    denials = len(counter.read_text()) if counter.exists() else 0
    counter.unlink(missing_ok=True)
    began_at = start.read_text() if start.exists() else ""
    if began_at and began_at == clean_commit():
        return 0
    command = test_command()
    if not command:
        print(f"Nothing was tested: add this project's command to {__file__}.", file=sys.stderr)
        return 1
    passed, output = run(command)
    if passed:
        return 0
    if denials >= MAX_DENIALS:
        print(f"{output[-4000:]}\n`{command}` still fails after {denials} tries.", file=sys.stderr)
        return 1
    counter.write_text("x" * (denials + 1))
    advice = "Fix that before you finish."
    if denials + 1 == MAX_DENIALS:
        advice += " If you cannot, tell the user in your answer that the tests still fail."
    print(f"`{command}` fails. {advice}\n\n{output[-4000:]}", file=sys.stderr)
    return 2


event = json.load(sys.stdin)
prefix = Path(tempfile.gettempdir(), f"{Path(__file__).stem}-{event['session_id']}")
start, counter = Path(f"{prefix}-start"), Path(f"{prefix}-denials")
if event["event_type"] == "SessionStart":
    if not start.exists():  # a resumed session still answers for its earlier changes
        start.write_text(clean_commit())
elif event["event_type"] == "UserPromptSubmit":
    counter.unlink(missing_ok=True)
else:
    sys.exit(judge(start, counter))
