"""Guessing from a command's output that the sandbox stopped it, and saying what to do."""

import re

from handrail.process.sandbox.policy import SandboxPolicy, SandboxStatus

_FILES = "read-only file system|permission denied|operation not permitted|resource busy"
_FILE_CODES = "EROFS|EACCES|EPERM|could not write config"
_NETWORK = "network is unreachable|not resolve|name resolution|name or service not known"
_NETWORK_CODES = (
    "dns error|connection refused|failed to connect|couldn't connect|ENETUNREACH|EAI_AGAIN"
    "|ENOTFOUND|ECONNREFUSED|no matching distribution"
)
_GIT_ADVICE = {  # where repeating the command outside is not the remedy
    r"(.*: can only add regular|.*: unsupported file type|open\(.*\): Permission denied)": (
        "The sandbox may hide this file as a secret, so git cannot store it. Leave it as it is, "
        "and name the other files: `git commit FILE...` or `git stash push FILE...`."
    ),
    r"(unable to (unlink|create file)|cannot create directory) .*: (Read-only file|Device or)": (
        "The sandbox protects these files, so git left them as they were, and a commit could undo "
        "their changes. See `git status`, then update them (`git restore FILE...`, or the same "
        'command if it failed) with escalate="outside" and a reason.'
    ),
}


def denial_hint(output: str, exit_code: int, status: SandboxStatus, policy: SandboxPolicy) -> str:
    """Return a note for the model, or "" if nothing in the output looks like a denial."""
    end = output[-8000:]

    def mentions(messages: str, codes: str) -> bool:
        # A pipe or a later command can hide the status. Then only a system's own message counts.
        pattern = f"{messages}|{codes}" if exit_code else f"(?:: |\\] |in |could )(?:{messages})"
        return bool(re.search(pattern, end, re.IGNORECASE))

    hidden = (f"{path}/" for path, access in policy.rules.items() if access == "none")
    if exit_code and "cross-device link" in end:
        return "[The sandbox keeps some folders apart. Move the file with plain `mv`.]"
    for pattern, advice in _GIT_ADVICE.items():
        if re.search(f"(?m)^(error|fatal|warning): {pattern}", end):
            return f"[{advice}]"
    if not status.network and mentions(_NETWORK, _NETWORK_CODES):
        cause, remedy = "has no network, but for servers started in it", "network"
    elif mentions(_FILES, _FILE_CODES) or (exit_code and _names_any(end, tuple(hidden))):
        writable = "the project and $TMPDIR" if status.mode == "workspace" else "$TMPDIR"
        cause = f"hides credentials, protects hooks and git's settings, and writes only {writable}"
        remedy = "outside"
    else:
        return ""
    ask = f'If the task needs it, repeat the command with escalate="{remedy}" and a reason.'
    return f"[This may be the sandbox, which {cause}. {ask}]"


def _names_any(text: str, folders: tuple[str, ...]) -> bool:
    """Return whether a missing file was in a hidden folder, which only seems empty."""
    return "No such file" in text and any(w.startswith(folders) for w in re.split(r"[\s'\"]", text))
