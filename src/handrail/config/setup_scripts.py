"""Finding setup.sh, which prepares a checkout, and pre-commit.sh, which guards its commits."""

import os
from pathlib import Path

from handrail.config.context import LoadContext
from handrail.config.reader import project_top
from handrail.config.values import Project

SETUP, PRE_COMMIT = ".openhands/setup.sh", ".openhands/pre-commit.sh"


def find_script(context: LoadContext, name: str) -> Path | None:
    """Return the project's script, or else its repository's, if the runtime runs it."""
    places = (folder / name for folder in (context.root, project_top(context.root)))
    path = next(filter(os.path.isfile, places), None)
    if path is None or not context.may_follow(path):
        return None
    context.seen.append(path)
    if context.runtime.setup_scripts:
        return path
    message = "Only OpenHands Cloud and `handrail run --setup` run this script."
    fix = "If the SDK, the CLI or Canvas needs it, call it from a hook in .openhands/hooks.json."
    context.diagnose("script-cloud-only", path, 1, message, fix)
    return None


def scripts_in(project: Project) -> list[Path]:
    """Return the project's setup.sh and pre-commit.sh, whether or not its runtime runs them."""
    refused = {one.path for one in project.diagnostics if one.code.startswith("link-")}
    found = (path for path in project.files if str(path).endswith((SETUP, PRE_COMMIT)))
    return [path for path in found if path not in refused]
