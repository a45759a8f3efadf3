"""The Configuration page: what `inspect` lists and `check` finds, for every runtime."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from handrail.agent.mcp.probe import all_servers
from handrail.check import baseline
from handrail.check.checker import check
from handrail.check.findings import Finding, Report
from handrail.check.inspection import descriptions
from handrail.check.inspection.descriptions import Row, sections
from handrail.check.inspection.loading import Inspection, inspect_folder
from handrail.check.settings import read_settings
from handrail.config.context import label
from handrail.config.runtimes import HANDRAIL, RUNTIMES
from handrail.config.tokens import always_on_tokens, tokens
from handrail.config.values import Project, Verdict
from handrail.web.pages import page
from handrail.web.settings import trust_question
from handrail.web.site import get_site


@dataclass
class File:
    """One line of the table. Verdicts are per file, so a file's hooks or servers share a line."""

    name: str
    verdicts: dict[str, Verdict] = field(default_factory=dict)  # by runtime, for those that read it
    findings: list[Finding] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)

    @property
    def tokens(self) -> int:
        return sum(tokens(row.text or "") for row in self.rows)


def _page(request: Request) -> Response:
    site = get_site(request)
    inspections = [inspect_folder(site.root, runtime) for runtime in RUNTIMES.values()]
    project = inspections[0].project
    report = check(site.root, replace(read_settings(site.root), runtimes=tuple(RUNTIMES)))
    if (accepted := site.root / baseline.NAME).exists():
        report = baseline.subtract(report, accepted)
    return page(
        request,
        "configuration.html",
        runtimes=RUNTIMES.values(),
        sections=_table(inspections, report),
        report=report,
        always_on_tokens=always_on_tokens(project.skills),
        servers=[(each, descriptions.server(each, site.root)) for each in all_servers(project)],
        trust_question=None if site.read_only else trust_question(site, project),
        **_try_prompt(request),
    )


def _activation(request: Request) -> Response:
    return page(request, "activation.html", **_try_prompt(request))


def _try_prompt(request: Request) -> dict[str, Any]:
    prompt = request.query_params.get("prompt", "")
    runtime = RUNTIMES.get(request.query_params.get("as", ""), HANDRAIL)
    root = get_site(request).root
    hits = inspect_folder(root, runtime, messages=[prompt]).messages[0][1] if prompt.strip() else []
    activated = [(hit.skill.name, descriptions.reason(hit)) for hit in hits]
    return {"prompt": prompt, "chosen": runtime, "activated": activated}


def _table(inspections: list[Inspection], report: Report) -> dict[str, list[File]]:
    """Group files by section, as the first runtime to load each sees it, then other bad files."""
    loads = [(each.project, "") for each in inspections]
    loads += [(each.published, " for others to install") for each in inspections if each.published]
    files = _files([project for project, _ in loads], report)
    table: dict[str, dict[Path, File]] = defaultdict(dict)
    placed: set[Path] = set()
    for project, qualifier in loads:
        for title, rows in sections(project).items():
            for row in rows:
                if (path := row.origin.path) not in placed:
                    line = replace(files.get(path) or File(label(path, report.root)), rows=[])
                    table[title + qualifier].setdefault(path, line).rows.append(row)
        placed.update(*table.values())
    for path, file in sorted(files.items()):
        if path not in placed and (file.findings or set(file.verdicts.values()) - {"loads"}):
            table["Other files"][path] = file
    return {title: list(lines.values()) for title, lines in table.items()}


def _files(projects: list[Project], report: Report) -> dict[Path, File]:
    manifests = {each.root: each.origin.path for project in projects for each in project.plugins}
    files: dict[Path, File] = {}

    def file_at(path: Path) -> File:
        path = manifests.get(path, path)  # a plugin's folder and its manifest are one line
        return files.get(path) or files.setdefault(path, File(label(path, report.root)))

    # `check` skips the user's own files, so for those the loader's verdicts stand.
    for project in projects:
        for path, verdict in project.files.items():
            file_at(path).verdicts[project.runtime] = verdict
    for path, verdicts in report.files.items():
        file_at(path).verdicts |= verdicts
    for finding in report.findings:
        file_at(finding.path).findings.append(finding)
    return files


ROUTES = [Route("/configuration", _page), Route("/configuration/activation", _activation)]
