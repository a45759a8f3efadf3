#!/usr/bin/env python3
"""Tell the agent where it stands before its first step.

It answers the first prompt of a session, since the OpenHands CLI drops what SessionStart says.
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
told = Path(tempfile.gettempdir(), f"{Path(__file__).stem}-told-{session}")
if told.exists():
    sys.exit(0)
told.touch()

sections = ["State of the project at the start of this session."]
for heading, command in FACTS.items():
    done = subprocess.run(command, shell=True, capture_output=True, errors="replace")
    if done.returncode == 0 and done.stdout.strip():
        sections.append(f"{heading}:\n{done.stdout.rstrip()[:2000]}")

print(json.dumps({"additionalContext": "\n\n".join(sections)}))
