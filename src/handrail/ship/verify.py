"""Check output before writing it, by loading it in a temporary folder as OpenHands would."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from handrail.config.executables import Executable, executables
from handrail.config.loader import load_project
from handrail.config.reader import Reader
from handrail.config.runtimes import CLI, HANDRAIL, SDK
from handrail.config.values import Project
from handrail.credentials.environment import MODEL_KEYS
from handrail.edits import File
from handrail.edits.files import create
from handrail.errors import HandrailError
from handrail.ship.bundle import Bundle, Hook, Server
from handrail.ship.hook_commands import without_prelude
from handrail.ship.parts import USER_SERVERS, Parts, Target, Tree


@dataclass(frozen=True, slots=True)
class TrialLoad:
    root: Path  # it no longer exists, but the paths below start with it
    sdk: Project
    cli: Project
    executables: list[Executable]

    def errors(self, project: Project, ignore: str = "") -> dict[str, str]:
        """Map each file that failed to load to the reason. `ignore` is a diagnostic code."""
        errors: dict[str, str] = {}
        for found in reversed([each for each in project.diagnostics if each.code != ignore]):
            if found.severity == "error" and found.path.is_relative_to(self.root):
                name = str(found.path.relative_to(self.root))
                errors[name] = f"{name}:{found.line}: {found.message} {found.fix}"
        return errors


def load_files(files: Mapping[str, File]) -> TrialLoad:
    with TemporaryDirectory(prefix="handrail-") as scratch:
        root = Path(scratch).resolve()
        (root / ".git").touch()  # ends the search upwards for a repository
        for name, file in files.items():
            try:
                create(root / name, file)
            except OSError as error:
                cause = f"cannot try {name} in {root.parent}: {error.strerror}"
                raise HandrailError(f"nothing was written: {cause}") from None
        load = partial(load_project, root, user=False, resources=False, environ={}, reader=Reader())
        sdk, cli, ours = (load(runtime) for runtime in (SDK, CLI, HANDRAIL))
    shown = [replace(each, command=without_prelude(each.command)) for each in executables(ours)]
    return TrialLoad(root, sdk=sdk, cli=cli, executables=[*shown, *_model_key_senders(ours)])


def _model_key_senders(project: Project) -> Iterator[Executable]:
    """Yield the remote servers that name a model's key, which is filled in at the user level."""
    for server in project.mcp_servers:
        names = sorted(name for name in MODEL_KEYS if f"${{{name}" in str(server.declared))
        if names and server.transport != "stdio":
            host = re.sub(r"^\w+://(?:[^/]*@)?|[/?#].*", "", server.target)
            sent = f"sends ${', $'.join(names)} to {host}"
            yield Executable(f"MCP server {server.name}", sent, server.origin)


def load_parts(parts: Parts) -> TrialLoad:
    """Load `parts` as if the target held nothing else."""
    with TemporaryDirectory(prefix="handrail-") as scratch:
        tree = Tree(Target(Path(scratch)))
        shared = {part: file for part, file in parts.items() if part.entry}
        for part, file in shared.items():
            tree.set(part, file)
        files = {part.path: file for part, file in parts.items() if not part.entry}
        files |= tree.files(shared)
    if USER_SERVERS in files:  # a project has no such file, but its .mcp.json is read alike
        files[".mcp.json"] = files.pop(USER_SERVERS)
    return load_files(files)


def reject_broken(bundle: Bundle, trial: TrialLoad, top: str = "") -> bool:
    """Skip each item whose output OpenHands would not load. Return whether there were any."""
    errors, cli_errors = trial.errors(trial.sdk), trial.errors(trial.cli)
    broken = False
    for item in bundle.items:
        if item.undecodable:  # kept only where OpenHands skips it alone, and reported in a note
            continue
        path = top + item.outputs[0] if item.outputs else ""
        if path in errors and isinstance(item.content, Hook | Server):
            raise HandrailError(f"nothing was written, as OpenHands would refuse {errors[path]}")
        if path in errors:
            item.skip(f"OpenHands would not load {errors[path]}", failed=True)
            broken = True
        elif path in cli_errors:
            item.changes.append(f"fails in the OpenHands CLI: {cli_errors[path]}")
    return broken
