"""Finding and reading hooks.json."""

import os
from pathlib import Path

from handrail.config.context import LoadContext
from handrail.config.documents import read_json
from handrail.config.hooks.table import Dialect, flatten, parse_table
from handrail.config.reader import real
from handrail.config.values import HookGroup, Origin, Shadow


def find_hooks(loading: LoadContext) -> list[HookGroup]:
    """The project's file or else the user's, never both."""
    project = Origin(loading.root / ".openhands/hooks.json", "project")
    user = Origin(loading.in_home(".openhands/hooks.json"), "user")
    has_user = loading.user and _is_there(user.path, loading)
    if not _is_there(project.path, loading):
        return read_hooks(loading, user) if has_user else []
    if has_user and real(user.path) != real(project.path):
        loading.shadows.append(Shadow("hooks file", "hooks.json", project, user))
        message = "The project has a hooks.json of its own, so none of these hooks runs there."
        fix = "Copy them to the project's file, or move them to a plugin in ~/.agents/plugins."
        loading.diagnose("hooks-user-file-shadowed", user.path, 1, message, fix)
    return read_hooks(loading, project)


def read_hooks(
    loading: LoadContext, origin: Origin, dialect: Dialect = "openhands"
) -> list[HookGroup]:
    report = loading.open(origin, "the whole file is rejected and none of its hooks runs")
    report.rejection = loading.escape(origin.path, origin)
    root = None if report.rejection else read_json(report)
    groups = parse_table(root, report, dialect) if root else []
    if not report.rejection:
        return groups
    loading.refused_hooks += flatten(groups)
    if origin.scope != "plugin" or loading.runtime.plugin_hooks_required:
        loading.hooks_error = loading.hooks_error or report.rejection
    return []


def _is_there(path: Path, loading: LoadContext) -> bool:
    """A file that cannot be reached is a guard that someone counts on. OpenHands looks past it."""
    try:
        os.stat(path, follow_symlinks=not loading.runtime.forgiving)
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:
        return loading.runtime.forgiving
    return True
