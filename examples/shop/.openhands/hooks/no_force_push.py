#!/usr/bin/env python3
"""Deny any force push. Exit status 2 blocks the call, and the agent reads stderr."""

import json
import re
import sys

command = json.load(sys.stdin)["tool_input"]["command"]
if re.search(r"\bgit\b[^;&|\n]*\bpush\b[^;&|\n]*\s(--force|-[a-z]*f\b|\+)", command):
    print("No force pushes: others build on this branch. Add a commit instead.", file=sys.stderr)
    sys.exit(2)
