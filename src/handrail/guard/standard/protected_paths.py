"""The places that the preset cares about, looked up once for a call."""

import os

from handrail.guard import PROJECT_POLICY, project_folders, user_policy
from handrail.places import openhands_dir, state_dir

_TEMPORARY = ("/tmp", "/var/tmp", "/dev/shm", "/var/folders")
_HOOKS = os.path.join(".openhands", "hooks.json")


class ProtectedPaths:
    """All with symlinks resolved, as the paths of accesses are."""

    def __init__(self, workspace: str) -> None:
        real = os.path.realpath
        self.workspace = workspace
        self.home = real(os.path.expanduser("~"))
        self.state = real(state_dir())
        self.temporary = {real(name) for name in (os.environ.get("TMPDIR"), *_TEMPORARY) if name}
        roots = project_folders(workspace)
        self.git = os.path.join(roots[-1], ".git")
        files = [
            user_policy(),
            os.path.join(openhands_dir(), "hooks.json"),
            os.path.join(self.home, _HOOKS),
            *(os.path.join(root, name) for root in roots for name in (PROJECT_POLICY, _HOOKS)),
        ]
        # For each of the guard's files: where it is, what it links to, and the folder it is in.
        self.guarded = [
            (os.path.join(real(folder), name), real(os.path.join(folder, name)), folder)
            for folder, name in map(os.path.split, files)
        ]
