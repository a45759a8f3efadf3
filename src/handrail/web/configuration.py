"""The Configuration page: what `inspect` lists and `check` finds, for every runtime."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from handrail.check.findings import SEVERITIES, Finding, Report
from handrail.check.inspection import descriptions
from handrail.check.inspection.descriptions import Row, sections
from handrail.check.inspection.loading import Inspection, inspect_folder
from handrail.config.context import label
from handrail.config.reader import Reader
from handrail.config.runtimes import HANDRAIL, RUNTIMES
from handrail.config.tokens import always_on_tokens, tokens
from handrail.config.values import AgentDefinition, Plugin, Project, Skill, Verdict
from handrail.web.mcp_servers import server_rows
from handrail.web.pages import page
from handrail.web.repairs import show_repairs
from handrail.web.review import Review, review
from handrail.web.site import get_site
from handrail.web.trust_form import trust_question


@dataclass
class File:
    """One line of the table. Verdicts are per file, so a file's hooks or servers share a line."""

    name: str
    verdicts: dict[str, Verdict] = field(default_factory=dict)  # by runtime, for those that read it
    findings: list[Finding] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    description: str = ""
    always_on_tokens: int = 0

    @property
    def tokens(self) -> int:
        return sum(tokens(row.text or "") for row in self.rows)

    def mentions(self, words: list[str]) -> bool:
        parts = [f"{row.name} {row.detail} {row.extra_line} {row.text or ''}" for row in self.rows]
        parts += [f"{each.code} {each.message}" for each in self.findings]
        text = " ".join([self.name, self.description, *parts]).casefold()
        return all(word in text for word in words)


_ORDERS: dict[str, Callable[[File], Any]] = {
    "name": lambda file: (file.rows[0].name if file.rows else file.name).casefold(),
    "always": lambda file: -file.always_on_tokens,
    "tokens": lambda file: -file.tokens,
    "findings": lambda file: [
        -sum(each.severity == severity for each in file.findings) for severity in SEVERITIES
    ],
}


def _page(request: Request) -> Response:
    site = get_site(request)
    project, values = _listing(request)
    checked: Review = values["review"]
    can_repair = any(each.fixable for each in checked.report.findings) and not checked.problems
    return page(
        request,
        "configuration.html",
        all_runtimes=RUNTIMES.values(),
        every_request=_every_request(project),
        can_repair=can_repair,
        servers=server_rows(project),
        trust_question=None if site.read_only else trust_question(site, project),
        **values,
        **_try_prompt(request),
    )


def _search(request: Request) -> Response:
    return page(request, "files.html", **_listing(request)[1])


def _listing(request: Request) -> tuple[Project, dict[str, Any]]:
    """Return the project, and the values for its table of files, as searched and sorted."""
    root, query = get_site(request).root, request.query_params
    reader = Reader()
    checked = review(root, reader)
    runtimes = [RUNTIMES[name] for name in checked.report.runtimes]
    inspections = [inspect_folder(root, runtime, reader=reader) for runtime in runtimes]
    table = _table(inspections, checked.report)
    words, order = query.get("q", "").casefold().split(), _ORDERS.get(query.get("sort", ""))
    shown = {}
    for title, files in table.items():
        if found := [file for file in files if file.mentions(words)]:
            shown[title] = sorted(found, key=order) if order else found
    values = {"review": checked, "runtimes": runtimes, "sections": shown, "is_empty": not table}
    return inspections[0].project, values


def _every_request(project: Project) -> dict[str, list[tuple[str, int]]]:
    """Return what adds tokens to every request, by how it does, the largest first."""
    parts = defaultdict(list)
    for skill in sorted(project.skills, key=lambda each: -always_on_tokens([each])):
        if size := always_on_tokens([skill]):
            part = "Always-on text" if skill.activation == "always" else "The list of skills"
            parts[part].append((skill.name, size))
    for agent in sorted(project.agents, key=lambda each: -always_on_tokens((), [each])):
        parts["The list of sub-agents"].append((agent.name, always_on_tokens((), [agent])))
    return dict(parts)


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

    # `check` skips the files that are ignored, so for those the loader's verdicts stand.
    for project in projects:
        for path, verdict in project.files.items():
            file_at(path).verdicts[project.runtime] = verdict
        described: list[Skill | AgentDefinition | Plugin] = [*project.skills, *project.agents]
        described += project.plugins
        for item in described:
            file = file_at(item.origin.path)
            file.description = file.description or item.description or ""
    for skill in projects[0].skills:
        file_at(skill.origin.path).always_on_tokens += always_on_tokens([skill])
    for agent in projects[0].agents:
        file_at(agent.origin.path).always_on_tokens += always_on_tokens((), [agent])
    for path, verdicts in report.files.items():
        file_at(path).verdicts |= verdicts
    for finding in report.findings:
        file_at(finding.path).findings.append(finding)
    return files


ROUTES = [
    Route("/configuration", _page),
    Route("/configuration/files", _search),
    Route("/configuration/activation", _activation),
    Route("/configuration/repairs", show_repairs),
]
