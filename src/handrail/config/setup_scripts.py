"""Finding setup.sh, which prepares a checkout, and pre-commit.sh, which guards its commits."""

import os
from pathlib import Path

from handrail.config.context import LoadContext
from handrail.config.reader import project_top

SETUP, PRE_COMMIT = ".openhands/setup.sh", ".openhands/pre-commit.sh"


def find_script(context: LoadContext, name: str) -> Path | None:
    """Return the project's script, or else its repository's, if the runtime runs it."""
    places = (folder / name for folder in (context.root, project_top(context.root)))
    path = next(filter(os.path.isfile, places), None)
    if path is None or not context.may_follow(path) or not context.runtime.setup_scripts:
        return None
    context.seen.append(path)
    return path
