"""List the project's and the user's hooks, skills and MCP servers, in Beacon's JSON format."""

import shutil
import time
from dataclasses import asdict
from pathlib import Path

from handrail.audit.install.hooks_file import hooks_path, parse_command
from handrail.audit.install.status import Status, check_status
from handrail.config.links import Links
from handrail.config.loader import load_hooks_file, load_project
from handrail.config.reader import Reader
from handrail.config.runtimes import RUNTIMES, SDK
from handrail.config.values import Hook, McpServer, Origin, Project, Skill
from handrail.credentials.masking import mask_command
from handrail.places import openhands_dir
from handrail.record import Json
from handrail.record.log import log_path
from handrail.record.reading import last_event
from handrail.record.recorder import timestamp


def inventory(project: Path, log: str | None) -> Json:
    reader = Reader()
    # An empty environment leaves `${TOKEN}` as it is written.
    loads = [
        load_project(project, runtime, resources=False, environ={}, reader=reader)
        for runtime in RUNTIMES.values()
    ]
    effective = check_status(None, project)
    log = log_path(log or effective.log_path)
    last = last_event(log)
    return {
        "generated_at": timestamp(time.time_ns()),
        "log_path": log,
        "last_event_observed": last.get("timestamp") if last else None,
        "harnesses": [_harness(project, effective)],
        "configs": [asdict(check_status(level, project)) for level in ("project", "user")],
        "hooks": _hook_rows(project, loads),
        "skills": _rows(loads, "skill"),
        "mcp_servers": _rows(loads, "MCP server"),
    }


def _harness(project: Path, effective: Status) -> Json:
    executable = shutil.which("openhands")
    folders = [path for path in (project / ".openhands", Path(openhands_dir())) if path.is_dir()]
    return {
        "name": "openhands",
        "display_name": "OpenHands",
        "detected": bool(executable or folders),
        "version": _version(executable) if executable else None,
        "executable_path": executable,
        "config_path": str(folders[0]) if folders else None,
        "capability": "hooks",
        "telemetry_status": "enabled" if effective.installed else "missing",
        "message": effective.message,
    }


def _version(executable: str) -> str | None:
    """Read the version from package metadata: running OpenHands is slow and uses the network."""
    environment = Path(executable).resolve().parent.parent
    found = environment.glob("lib/python*/site-packages/openhands-*.dist-info")
    return next((path.stem.removeprefix("openhands-") for path in found), None)


def _hook_rows(project: Path, loads: list[Project]) -> list[Json]:
    rows: dict[str, Json] = {}
    for level in ("project", "user"):  # so that hooks which nothing loads are listed too
        if (path := hooks_path(level, project)).exists() and not Links(project).refusal(path):
            file = load_hooks_file(path, SDK)
            for hook in (*file.hooks, *file.refused_hooks):
                rows.setdefault(_hook_key(hook), {**_hook_row(hook), "scope": level})
    for load in loads:
        for hook in load.hooks:
            rows.setdefault(_hook_key(hook), _hook_row(hook))["loaded_by"].append(load.runtime)
    return list(rows.values())


def _hook_key(hook: Hook) -> str:
    return str([hook.origin.path.resolve(), hook.origin.line, hook.event, hook.command])


def _hook_row(hook: Hook) -> Json:
    detail, recorder = mask_command(hook.command or hook.type), bool(parse_command(hook.command))
    row = _row(hook.event, hook.origin)
    return {**row, "matcher": hook.matcher, "detail": detail, "recorder": recorder}


def _rows(loads: list[Project], kind: str) -> list[Json]:
    """Return a row for each definition. One that is shadowed everywhere has no `loaded_by`."""
    rows: dict[tuple[str, Path], Json] = {}
    for load in loads:
        items: tuple[Skill | McpServer, ...] = load.skills if kind == "skill" else load.mcp_servers
        for item in items:
            row = {**_row(item.name, item.origin), "detail": _detail(item)}
            rows.setdefault((item.name, item.origin.path), row)["loaded_by"].append(load.runtime)
    for shadow in (shadow for load in loads for shadow in load.shadows if shadow.kind == kind):
        row = {**_row(shadow.name, shadow.loser), "detail": "shadowed"}
        rows.setdefault((shadow.name, shadow.loser.path), row)
    return list(rows.values())


def _row(name: str, origin: Origin) -> Json:
    return {"name": name, "scope": origin.scope, "path": str(origin.path), "loaded_by": []}


def _detail(item: Skill | McpServer) -> str:
    if isinstance(item, Skill):
        return item.activation
    return mask_command(item.target)
