"""The bubblewrap backend: private mounts, processes and network.

There is no `--new-session`, which would take the shell's terminal, and no `--die-with-parent`,
which follows a thread rather than the process. The reaper ends a sandbox that outlives Handrail.
"""

import os
from pathlib import Path

from handrail.process.sandbox import launcher
from handrail.process.sandbox.policy import TMP, Access, SandboxPolicy

# Root keeps what it needs to work on another user's checkout. None of these opens a mount.
_ROOT_CAPABILITIES = ("CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_CHOWN")


def command(program: str, policy: SandboxPolicy, cwd: Path, *, launch: bool = True) -> list[str]:
    """Without `launch`, nothing protects a path that does not exist yet."""
    words = [program, "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--chdir", str(cwd)]
    if os.geteuid() == 0:
        words += (word for name in _ROOT_CAPABILITIES for word in ("--cap-add", name))
    if not policy.network:
        words.append("--unshare-net")
    mounts: dict[Path, tuple[str | Path, ...]] = {Path("/"): ("--ro-bind", "/")}
    mounts |= {Path("/dev"): ("--dev",), Path("/proc"): ("--proc",)}
    if policy.private_tmp:
        mounts[TMP] = ("--bind", policy.private_tmp)
    mounts |= {path: ("--overlay-src", path, "--tmp-overlay") for path in policy.overlays}
    for path, access in policy.in_order():
        # A mount on a missing path would leave a placeholder behind.
        if os.path.exists(path) and not os.path.islink(path) and not policy.is_replaced(path):
            mounts[path] = _mount(path, access)
            if access != "write":
                # A folder that is a mount point cannot be renamed, and its contents made anew.
                movable = (each for each in path.parents if policy.access(each) == "write")
                mounts |= {each: ("--bind", each) for each in movable}
    for path, options in sorted(mounts.items()):
        words += map(str, (*options, path))
    for path, options in mounts.items():
        if options == ("--tmpfs",):
            words += ("--remount-ro", str(path))
    if not (launch and policy.exceptions):
        return [*words, "--"]
    inside = launcher.program("files", policy.rules, policy.exceptions)
    return [*launcher.VARIABLES, *words, "--as-pid-1", "--", *inside]  # so no command can end it


def _mount(path: Path, access: Access) -> tuple[str | Path, ...]:
    if access == "none":
        return ("--tmpfs",) if path.is_dir() else ("--ro-bind", os.devnull)
    if access == "read":
        return "--ro-bind", path
    return "--dev-bind" if path.is_relative_to("/dev") else "--bind", path
