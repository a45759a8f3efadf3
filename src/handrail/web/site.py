"""The settings of one web server, and the conversations that it holds."""

from dataclasses import dataclass, replace
from pathlib import Path

from starlette.requests import Request

from handrail.agent.manager import ConversationManager
from handrail.agent.options import ConversationOptions
from handrail.config.loader import load_project
from handrail.config.values import Project


@dataclass(frozen=True, slots=True)
class Site:
    options: ConversationOptions  # of every conversation
    log: str
    read_only: bool = False

    @property
    def root(self) -> Path:
        return self.options.project

    @property
    def trust(self) -> bool:
        return self.options.trust

    def load_project(self) -> Project:
        return replace(load_project(self.root, trust=self.trust), uses_setup=self.options.setup)


def get_site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


def get_manager(request: Request) -> ConversationManager:
    manager: ConversationManager = request.app.state.manager
    return manager
