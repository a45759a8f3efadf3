"""Record and check which projects may execute their own hooks, servers and inline commands."""

import hashlib
import json
import os
from collections.abc import Callable, Container, Sequence
from pathlib import Path

from handrail.config.executables import Executable, executables
from handrail.config.trust_record import TrustRecord, read_record, record_path, write_record
from handrail.config.values import Project
from handrail.errors import HandrailError
from handrail.formats.files import read_file
from handrail.formats.nodes import ParseError
from handrail.guard import policy_files, user_policy
from handrail.places import openhands_dir
from handrail.text import one_line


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
    commands = frozenset(map(_digest, needing_trust(project)))
    write_record(project.root, TrustRecord(commands, policy=_policy_digests(project.root)))


def revoke(root: Path, *, dry_run: bool = False) -> bool:
    """Forget a project, and return whether it had been trusted."""
    known = record_path(root).exists()
    if known and not dry_run:
        record_path(root).unlink()
    return known


def policy_is_trusted(root: str | os.PathLike[str]) -> bool:
    """Return whether the project has a policy, and it is the one that the user trusted."""
    digests = _policy_digests(Path(root))
    return bool(digests) and digests == read_record(Path(root)).policy


def trust_policy(root: str | os.PathLike[str]) -> None:
    """Trust the project's policy as it is now, and nothing else in the project."""
    root = Path(root).resolve()
    write_record(root, read_record(root)._replace(policy=_policy_digests(root)))


def _policy_digests(root: Path) -> frozenset[str]:
    paths = (path for path in policy_files(os.path.realpath(root)) if path != user_policy())
    return frozenset(_file_digest(Path(path)) for path in paths)


def _file_digest(path: Path) -> str:
    try:
        content = read_file(path)
    except ParseError:
        content = b""
    return hashlib.sha256(os.fsencode(path) + b"\0" + content).hexdigest()


def _trusted_digests(root: Path) -> frozenset[str]:
    return read_record(root).commands


def _digest(item: Executable) -> str:
    identity = json.dumps([item.what, item.command, item.hidden_settings])
    return hashlib.sha256(identity.encode()).hexdigest()
