"""Loading a project and its plugins under one runtime, and applying every rule to them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from handrail.check.findings import Finding, worse
from handrail.check.rules.agents import check_agent, check_agent_fields
from handrail.check.rules.layout import check_organisation_layout, check_plugin_layout
from handrail.check.rules.loader_diagnostics import as_finding
from handrail.check.rules.markdown import check_hidden, check_links
from handrail.check.rules.skills import check_budget, check_fields, check_skills
from handrail.check.rules.triggers import check_triggers
from handrail.check.rules.unread import unread_files
from handrail.config.loader import load_organisation, load_plugin, load_project
from handrail.config.reader import Reader
from handrail.config.runtimes import Runtime
from handrail.config.setup_scripts import scripts_in
from handrail.config.values import AgentDefinition, Hook, Project, Skill, Verdict
from handrail.formats.nodes import ParseError

_MCP_FILES = (".mcp.json", "mcp.json", "config.toml")


@dataclass
class SharedState:
    """What the checks of all runtimes share, so that it is computed once."""

    root: Path
    reader: Reader
    budget: int | None
    markdown_findings: dict[Path, list[Finding]] = field(default_factory=dict)


@dataclass
class RuntimeCheck:
    """The findings, and the verdict on each file, under one runtime."""

    shared: SharedState
    runtime: Runtime
    findings: list[Finding] = field(default_factory=list)
    files: dict[Path, Verdict] = field(default_factory=dict)

    def add_project(self, is_plugin: bool) -> Project:
        root, reader = self.shared.root, self.shared.reader
        project = load_project(root, self.runtime, resources=False, environ={}, reader=reader)
        misplaced = unread_files(project, self.runtime, reader)
        if is_plugin:  # no agent is started in it
            misplaced = [one for one in misplaced if one.code != "repository-file-unread"]
        files = {**project.files, **{one.path: one.verdict for one in misplaced}}
        diagnostics = project.diagnostics
        if is_plugin:  # then its .mcp.json is the plugin's, and is read
            files.pop(root / ".mcp.json", None)
            diagnostics = tuple(one for one in diagnostics if one.path != root / ".mcp.json")
        self._add(replace(project, files=files, diagnostics=diagnostics), root)
        self.findings += [*misplaced, *check_budget(project.skills, self.shared.budget)]
        for script in scripts_in(project):
            from handrail.check.rules.setup_scripts import check_script  # imports the bash parser

            self.findings += check_script(script, self.runtime)
        return project

    def add_organisation(self) -> None:
        root, reader = self.shared.root, self.shared.reader
        shared = load_organisation(root, self.runtime, resources=False, reader=reader)
        self._add(shared, None)
        self.findings += check_organisation_layout(root)
        self.findings += check_budget(shared.skills, self.shared.budget)

    def add_plugin(self, folder: Path) -> None:
        root, reader = self.shared.root, self.shared.reader
        plugin = load_plugin(
            folder, self.runtime, within=root, resources=False, environ={}, reader=reader
        )
        self._add(plugin, None)

    def verdicts(self) -> dict[Path, Verdict]:
        """Return the verdict on each file, with its findings taken into account."""
        files = dict(self.files)
        for one in self.findings:
            if one.path in files or one.severity != "note":
                files[one.path] = worse(files.get(one.path, "loads"), one.verdict)
        return files

    def _add(self, project: Project, folder: Path | None) -> None:
        """Apply the rules to a project or plugin whose hooks run in `folder`, if that is known."""
        self.files |= project.files
        self.findings += [as_finding(diagnostic, project) for diagnostic in project.diagnostics]
        self.findings += (in_fields := list(self._check_fields(project)))
        no_skills = {one.path for one in in_fields if one.code == "wrong-folder"}
        skills = [skill for skill in project.skills if skill.origin.path not in no_skills]
        self.findings += check_skills(skills, self.runtime)
        self.findings += check_triggers(project.skills, self.runtime)
        for plugin in project.plugins:
            if plugin.format == "claude-code":
                self.findings += check_plugin_layout(plugin.root, project.files)
        for agent in project.agents:
            self.findings += check_agent(agent, self.runtime)
        self.findings += self._check_markdown(project)
        self.findings += _check_mcp(project)
        hooks = [*project.hooks, *project.refused_hooks]
        self._add_hooks(project, hooks + [h for one in project.agents for h in one.hooks], folder)

    def _add_hooks(self, project: Project, hooks: list[Hook], folder: Path | None) -> None:
        if not hooks:
            return
        from handrail.check.rules.hooks import check_hooks  # imports the script parsers

        has_mcp = any(path.name in _MCP_FILES for path in project.files)
        running = set(hooks) - set(project.refused_hooks)
        findings, verdicts = check_hooks(hooks, running, folder, self.runtime, has_mcp)
        self.findings += findings
        for path, verdict in verdicts.items():
            self.files[path] = worse(self.files.get(path, "loads"), verdict)

    def _check_fields(self, project: Project) -> Iterator[Finding]:
        reader = self.shared.reader
        for skill in project.skills:
            if skill.form == "flat" or (skill.form, skill.activation) == ("folder", "request"):
                text = reader.source(skill.origin.path).text
                with suppress(ParseError):  # what a byte-order mark hides may be anything
                    document = reader.document(text, forgiving=self.runtime.forgiving)
                    yield from check_fields(skill, document.fields)
        for agent in project.agents:
            yield from check_agent_fields(agent, reader.source(agent.origin.path).text)

    def _check_markdown(self, project: Project) -> Iterator[Finding]:
        cached = self.shared.markdown_findings
        skills = (each for each in project.skills if each.body or each.form != "instructions")
        items: list[Skill | AgentDefinition] = [*skills, *project.agents]
        for item in items:
            if (found := cached.get(path := item.origin.path)) is None:
                text = self.shared.reader.source(path).text
                found = cached[path] = [*check_hidden(path, text)]
                if isinstance(item, Skill) and item.form == "folder":
                    found += check_links(item.origin, item.body, self.shared.root)
            yield from found


def _check_mcp(project: Project) -> Iterator[Finding]:
    owners: list[Skill | AgentDefinition] = [*project.skills, *project.agents]
    paths = {server.origin.path for owner in owners for server in owner.mcp_servers}
    paths |= {path for path in project.files if path.name in _MCP_FILES}
    if paths:
        from handrail.check.rules.mcp import check_secrets, check_variables

        for path in sorted(paths):
            yield from check_secrets(path)
        for server in project.mcp_servers:
            yield from check_variables(server)
