"""Record and check which projects may execute their own hooks, servers and inline commands."""

import hashlib
import json
import os
from collections.abc import Callable, Container, Sequence
from pathlib import Path

from handrail.config.executables import Executable, executables
from handrail.config.values import Project
from handrail.errors import HandrailError
from handrail.places import openhands_dir, state_dir, write_state
from handrail.text import one_line

VERSION = 1


class UntrustedError(HandrailError):
    """The project would execute something that its user has not agreed to."""


def needing_trust(project: Project) -> list[Executable]:
    """Return what the project itself would execute. The user's files and plugins need no trust."""
    own = [Path.home() / ".agents/plugins", Path(openhands_dir()) / "plugins"]
    own += [folder.resolve() for folder in own]
    items = (item for item in executables(project) if item.origin.scope != "user")
    return [item for item in items if not any(map(item.origin.path.is_relative_to, own))]


def untrusted(project: Project) -> list[Executable]:
    trusted = _trusted_digests(project.root)
    return [item for item in needing_trust(project) if _digest(item) not in trusted]


def require_trust(project: Project, ask: Callable[[str], bool] | None = None) -> None:
    """Raise unless the project is trusted, or `ask`, given the list, returns True to trust it."""
    if not untrusted(project):
        return
    if ask is None:
        raise UntrustedError(
            f"{summary(project)}\n"
            "Nothing was run. Pass --trust to allow these once, or run `handrail trust`."
        )
    if not ask(summary(project)):
        raise UntrustedError("Nothing was run, because the project is not trusted.")
    grant(project)


def summary(project: Project) -> str:
    """List all that the project would execute, marking what is new since it was last trusted."""
    items = needing_trust(project)
    new = set(untrusted(project)) if _trusted_digests(project.root) else set()
    listing = format_executables(items, project.root, new)
    return f"{one_line(str(project.root))} would execute:\n{listing}"


def format_executables(items: Sequence[Executable], root: Path, new: Container[object] = ()) -> str:
    lines = []
    for item in items:
        source = os.path.relpath(item.origin.path, root)
        mark = " [new]" if item in new else ""
        lines += [f"  {item.what} ({source}){mark}", f"      {item.command}"]
    return "\n".join(map(one_line, lines))


def grant(project: Project) -> None:
    commands = sorted({_digest(item) for item in needing_trust(project)})
    record = {"version": VERSION, "project": str(project.root), "commands": commands}
    write_state(json.dumps(record, indent=2), "trust", _record_path(project.root).name)


def revoke(root: Path, *, dry_run: bool = False) -> bool:
    """Forget a project, and return whether it had been trusted."""
    known = _record_path(root).exists()
    if known and not dry_run:
        _record_path(root).unlink()
    return known


def _trusted_digests(root: Path) -> set[str]:
    try:
        record = json.loads(_record_path(root).read_bytes())
        return set(record["commands"]) if record["version"] == VERSION else set()
    except (OSError, ValueError, KeyError, TypeError):
        return set()  # the worst that follows is being asked again


def _record_path(root: Path) -> Path:
    name = hashlib.sha256(os.fsencode(root.resolve())).hexdigest()[:32]
    return Path(state_dir(), "trust", f"{name}.json")


def _digest(item: Executable) -> str:
    identity = json.dumps([item.what, item.command, item.hidden_settings])
    return hashlib.sha256(identity.encode()).hexdigest()
