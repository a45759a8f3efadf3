"""The `standard` preset. Each rule returns why it denies a step, or None."""

from collections.abc import Callable

from handrail.guard.calls import Step
from handrail.guard.paths import ProtectedPaths
from handrail.guard.standard import credentials, files, git

Check = Callable[[Step, ProtectedPaths], str | None]

RULES: dict[str, Check] = {
    "recursive-delete": files.recursive_delete,
    "git-discard": git.discard,
    "git-rewrite-remote": git.rewrite_remote,
    "git-folder": files.git_folder,
    "download-to-shell": files.download_to_shell,
    "device-write": files.device_write,
    "credentials": credentials.exposure,
    "guard-files": files.guard_files,
}
