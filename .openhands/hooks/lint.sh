#!/bin/sh
# Before the agent stops, the Python must pass ruff. All of it: a change may be committed by now.
PATH=".venv/bin:$PATH"
command -v ruff >/dev/null || { echo "Nothing was linted: ruff is not installed." >&2; exit 1; }
ruff check --quiet --output-format concise . >&2 && ruff format --check --quiet . >&2 && exit 0
exit 2
