"""The configuration that one conversation runs with: what is trusted, added and left out."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import reduce
from pathlib import Path

from handrail.agent.options import ConversationOptions
from handrail.agent.plugins import extend, read_plugin
from handrail.agent.project_trust import Trust, load_trusted, load_trusted_agents
from handrail.agent.store import find_conversation
from handrail.config.values import AgentDefinition, Project
from handrail.hooks import trust as trusting


class ActiveProject:
    """`project` is what applies. While a trust question is open, a yes replaces it."""

    def __init__(
        self,
        given: Project | str | os.PathLike[str],
        options: ConversationOptions,
        trust: Trust,
        model: str | None,
        environment: Mapping[str, str],
    ) -> None:
        self._options, self._trust, self._environment = options, trust, environment
        self._model = model
        self.on_trust: Callable[[], None] = lambda: None  # called once a yes has replaced `project`
        project, self._offered = load_trusted(given, trust, environment, setup=options.setup)
        copies = project.skill_paths(options.without_skills)
        self.left_out = {path for path in copies if not path.is_relative_to(project.root)}
        saved = find_conversation(project.root, options.resume).plugins if options.resume else ()
        self.plugin_folders = list(dict.fromkeys([*saved, *map(Path.resolve, options.plugins)]))
        self._plugins = [read_plugin(folder, environment) for folder in self.plugin_folders]
        self._use(project, policy_trusted=trust is True)

    def question(self) -> str | None:
        """Return the list that the user has yet to agree to, if any."""
        if self._offered and not trusting.has_question(self._offered):  # trusted meanwhile
            self._accept_offer(self._offered, policy_trusted=False)
        return trusting.summary(self._offered) if self._offered else None

    def grant(self, *, remember: bool) -> None:
        if self._offered:
            if remember:
                trusting.grant(self._offered)
            self._accept_offer(self._offered, policy_trusted=True)

    def close_question(self) -> None:
        """Go on without what was not trusted, or raise if the project would execute something."""
        if self.question():
            trusting.require_trust(self.project)
        self._offered = None

    def for_model(self, model: str | None) -> Project:
        """Return the project without the rules that are for other families of models."""
        every, name = self._for_all_models, (model or "").lower()
        skills = (each for each in every.skills if not name or (each.family or "") in name)
        return replace(every, skills=tuple(skills))

    def switch_model(self, model: str | None) -> None:
        self._model, self.project = model, self.for_model(model)

    def load_agents(self, directory: str | os.PathLike[str]) -> tuple[AgentDefinition, ...]:
        """Return the agents of another project, under the same kind of trust."""
        other = load_trusted_agents(directory, self._trust, self._environment)
        self._watch(other)
        return other.agents

    def _accept_offer(self, project: Project, *, policy_trusted: bool) -> None:
        self._offered = None
        self._use(project, policy_trusted=policy_trusted)
        self.on_trust()

    def _use(self, project: Project, *, policy_trusted: bool) -> None:
        """Add the caller's plugins and servers, and leave out the skills that it excludes."""
        self.policy_trusted = policy_trusted or trusting.policy_is_trusted(project.root)
        self.scripts = trusting.ScriptWatch()
        self._watch(project)
        project = reduce(extend, self._plugins, project)
        skills = tuple(s for s in project.skills if s.origin.skill_path not in self.left_out)
        own = [one for one in project.mcp_servers if one.origin.path.parent not in self.left_out]
        servers = {each.name: each for each in (*own, *self._options.mcp_servers)}
        self._for_all_models = replace(project, skills=skills, mcp_servers=tuple(servers.values()))
        self.switch_model(self._model)

    def _watch(self, project: Project) -> None:
        if self._trust is not True:  # which trusts the project whatever it holds
            self.scripts.add(project)
