#!/usr/bin/env python3
"""Add the git branch, changes and latest commits to the first prompt of a session.

It runs on UserPromptSubmit, since the OpenHands CLI drops the context from SessionStart.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

# Each heading, and the command whose output goes under it.
FACTS = {
    "Branch": "git branch --show-current",
    "Uncommitted changes": "git status --short",
    "Latest commits": "git log -5 --oneline",
}

session = json.load(sys.stdin)["session_id"]
marker = Path(tempfile.gettempdir(), f"{Path(__file__).stem}-sent-{session}")
if marker.exists():
    sys.exit(0)

sections = ["State of the project at the start of this session."]
for heading, command in FACTS.items():
    done = subprocess.run(command, shell=True, capture_output=True, errors="replace")
    text = done.stdout.rstrip() if done.returncode == 0 else f"Unknown: `{command}` failed."
    if text:
        sections.append(f"{heading}:\n{text[:2000]}" + ("\n(cut off)" if text[2000:] else ""))

print(json.dumps({"additionalContext": "\n\n".join(sections)}))
marker.touch()
