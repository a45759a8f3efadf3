"""Finding and reading hooks.json."""

import os
from pathlib import Path

from handrail.config.context import LoadContext
from handrail.config.documents import read_json
from handrail.config.hooks.table import Dialect, flatten, parse_table
from handrail.config.reader import project_top, real_path
from handrail.config.values import HookGroup, Origin, Shadow

HOOKS_FILE = ".openhands/hooks.json"


def find_hooks(context: LoadContext) -> list[HookGroup]:
    return [*_repository_hooks(context), *_own_hooks(context)]


def _repository_hooks(context: LoadContext) -> list[HookGroup]:
    """Read the hooks of the repository around the project, so that no subfolder escapes them."""
    if not context.runtime.repository_hooks or (top := project_top(context.root)) == context.root:
        return []
    path = top / HOOKS_FILE
    if real_path(path) == real_path(context.root / HOOKS_FILE):
        return []
    if not (_exists(path, context) and context.may_follow_to_hooks(path)):
        return []
    return read_hooks(context, Origin(path, "project", cwd=os.path.relpath(top, context.root)))


def _own_hooks(context: LoadContext) -> list[HookGroup]:
    """Read the project's hooks file or else the user's, never both."""
    project = Origin(context.root / HOOKS_FILE, "project")
    user = Origin(context.in_home(HOOKS_FILE), "user")
    has_user = context.user and _exists(user.path, context)
    if has_user and not context.runtime.user_hooks:
        message = "Your own hooks.json is never read here, so none of these hooks runs."
        fix = "Move them to a plugin in ~/.agents/plugins."
        context.diagnose("hooks-user-file-unread", user.path, 1, message, fix)
        has_user = False
    if not (_exists(project.path, context) and context.may_follow_to_hooks(project.path)):
        return read_hooks(context, user) if has_user else []
    if has_user and real_path(user.path) != real_path(project.path):
        context.shadows.append(Shadow("hooks file", "hooks.json", project, user))
        message = "The project has a hooks.json of its own, so none of these hooks runs there."
        fix = "Copy them to the project's file, or move them to a plugin in ~/.agents/plugins."
        context.diagnose("hooks-user-file-shadowed", user.path, 1, message, fix)
    return read_hooks(context, project)


def read_hooks(
    context: LoadContext, origin: Origin, dialect: Dialect = "openhands"
) -> list[HookGroup]:
    report = context.open(origin, "the whole file is rejected and none of its hooks runs")
    report.rejection = context.report_escape(origin.path, origin)
    root = None if report.rejection else read_json(report)
    groups = parse_table(root, report, dialect) if root else []
    if not report.rejection:
        return groups
    context.refused_hooks += flatten(groups)
    runtime = context.runtime
    if runtime.plugin_hooks_required if origin.scope == "plugin" else runtime.hooks_required:
        context.hooks_error = context.hooks_error or report.rejection
    return []


def _exists(path: Path, context: LoadContext) -> bool:
    """Whether the file exists. Handrail counts an unreachable one, which may hold a guard."""
    try:
        os.stat(path, follow_symlinks=not context.runtime.forgiving)
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:  # OpenHands treats it as missing
        return context.runtime.forgiving
    return True
