"""The macOS backend: a profile for `sandbox-exec`, in which the last matching rule decides."""

from pathlib import Path

from handrail.process.sandbox.policy import SandboxPolicy

PROGRAM = "/usr/bin/sandbox-exec"
LACKS = ("private loopback", "private /tmp")
_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork pseudo-tty sysctl-read ipc-posix-sem ipc-posix-shm file-read*)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-write-data file-ioctl (regex #"^/dev/(null|zero|tty|ptmx|ttys[0-9]+|fd/[0-9]+)$"))
(allow system-socket)
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))"""
_NETWORK = """\
(allow network-bind network-inbound (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent"
                    "com.apple.SystemConfiguration.configd"))"""
_RULES = {
    "write": "(allow file-read* file-write* network-bind network-outbound {0})",
    "read": "(allow file-read* {0}) (deny file-write* {0})",
    "none": "(deny file-read-data file-write* network-outbound {0})",
}


def command(policy: SandboxPolicy, cwd: Path) -> list[str]:
    """Return the words before the command. Paths are parameters, so none is read as a rule."""
    rules = policy.in_order()
    lines = [_BASE, _NETWORK if policy.network else ""]
    lines += (_RULES[a].format(f'(subpath (param "P{n}"))') for n, (_, a) in enumerate(rules))
    kept = (path for path, access in rules if access != "write" and path.exists())
    pinned = sorted({each for path in kept for each in path.parents})
    paths = [*(path for path, _ in rules), *pinned]
    lines += (
        f'(deny file-write-unlink (literal (param "P{n}")))' for n in range(len(rules), len(paths))
    )
    return [PROGRAM, *(f"-DP{n}={path}" for n, path in enumerate(paths)), "-p", "\n".join(lines)]
