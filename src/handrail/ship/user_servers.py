"""Add a project's MCP servers to the user's mcp.json, the one list that the OpenHands CLI reads."""

import os
from pathlib import Path

from handrail.config.executables import Executable
from handrail.config.loader import load_project
from handrail.errors import HandrailError
from handrail.hooks import trust
from handrail.ship import report, verify, writing
from handrail.ship.bundle import Bundle, Json, Server
from handrail.ship.parts import USER_SERVERS, Parts, Target, Tree
from handrail.ship.report import Outcome


def add(bundle: Bundle, outcome: Outcome) -> None:
    """Plan the servers, and list in `outcome.to_confirm` those that the user has not trusted."""
    root, tree = bundle.folder.root, Tree(Target.at("user"), outcome.plan)
    # The plan may write to the user's folder, but the project's links must not lead it there.
    for change in outcome.plan.changes:
        if not change.path.is_relative_to(root):
            raise HandrailError(f"nothing was written, as {change.path} is outside the project")
    path, names = tree.target.path(USER_SERVERS), []
    added: Parts = {}
    for item, server in bundle.contents(Server):
        settings = writing.server_settings(server, str(root))
        [(part, file)] = writing.in_user_file(item, _anchored(settings, root)).items()
        if not tree.get(part):
            tree.set(part, file)
            added |= writing.in_user_file(item, settings)
        if tree.get(part) == file:
            names.append(item.name)
        else:
            outcome.notes.append(f"{path} has another server named {item.name}, which was kept.")
    if names:
        outcome.notes.append(report.user_servers_note(names))
    if added:
        trial, trusted = verify.load_parts(added), _trusted(root)
        if new := [each for each in trial.executables if _identity(each) not in trusted]:
            listing = trust.format_executables(new, trial.root)
            outcome.to_confirm = f"{path} would execute, in every project:\n{listing}"


def _anchored(settings: Json, root: Path) -> Json:
    """Tie a server to the project whose files it names, or it would run another's `server.js`."""
    words = [settings.get("command", ""), *settings.get("args", ())]
    if "cwd" in settings or any(os.path.isfile(f"{root}/{word}") for word in words):
        return settings | {"cwd": _under(root, settings.get("cwd", "."))}
    return settings


def _under(root: Path, folder: str) -> str:
    return folder if folder.startswith(("$", "~")) else str(root / folder)


def _trusted(root: Path) -> set[tuple[str, ...]]:
    project = load_project(root, user=False, resources=False)
    untrusted = trust.untrusted(project)
    return {_identity(each) for each in trust.needing_trust(project) if each not in untrusted}


def _identity(item: Executable) -> tuple[str, ...]:
    return item.what, item.command, item.hidden_settings
