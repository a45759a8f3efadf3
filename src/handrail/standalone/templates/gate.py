#!/usr/bin/env python3
"""Stop: send the agent back to work while its changes fail the tests."""

import json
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
]
MAX_DENIALS = 3  # OpenHands sets no limit, and would loop for ever


def test_command() -> str:
    for name, text, command in RUNNERS:
        if Path(name).is_file() and text in "\n" + Path(name).read_text(errors="replace"):
            return command
    return ""


def run(command: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(command, shell=True, capture_output=True, errors="replace")


session = json.load(sys.stdin)["session_id"]
counter = Path(tempfile.gettempdir(), f"{Path(__file__).stem}-denials-{session}")
denials = len(counter.read_text()) if counter.exists() else 0
counter.unlink(missing_ok=True)

status, command = run("git status --porcelain"), test_command()
untouched = status.returncode == 0 and not status.stdout
if command and not untouched and denials < MAX_DENIALS:
    tests = run(command)
    if tests.returncode != 0:
        counter.write_text("x" * (denials + 1))
        output = (tests.stdout + tests.stderr)[-4000:]
        print(f"`{command}` fails. Fix that before you finish.\n\n{output}", file=sys.stderr)
        sys.exit(2)
