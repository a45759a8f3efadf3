"""Loading a project as far as the user trusts it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Literal

from handrail.config.context import label
from handrail.config.loader import load_project
from handrail.config.values import Diagnostic, Project
from handrail.errors import HandrailError
from handrail.hooks import trust as trusting

Trust = bool | Callable[[str], bool] | Literal["later"]


def load_trusted(
    given: Project | str | PathLike[str],
    trust: Trust,
    environment: Mapping[str, str],
    *,
    setup: bool,
) -> tuple[Project, Project | None]:
    """Return the project as far as it is trusted, and the whole if a question is still open."""
    if isinstance(given, Project):
        project = whole = given
        if unread := trusting.unread_hooks(project):
            raise trusting.UntrustedError(
                f"Nothing runs without its hooks. {label(unread[0].path, project.root)} leads "
                "out of the project, and was not loaded. Pass the project's folder instead."
            )
    else:
        load = partial(load_project, given, environ=environment)
        project = whole = load(trust=trust is True)
        if trust and not all(link.followed for link in project.links):
            whole = load(trust=True)
    project, whole = replace(project, uses_setup=setup), replace(whole, uses_setup=setup)
    if refused := project.hooks_error or whole.hooks_error:
        problem = format_diagnostic(refused, project.root)
        raise HandrailError(f"Nothing runs without its hooks. {problem}")
    if trust is True or not trusting.has_question(whole):
        return whole, None
    if trust == "later":
        return project, whole
    if trust and trust(trusting.summary(whole)):
        trusting.grant(whole)
        return whole, None
    trusting.require_trust(project, (lambda _: False) if trust else None)
    return project, None


def load_trusted_agents(
    directory: str | PathLike[str], trust: Trust, environment: Mapping[str, str]
) -> Project:
    """Return a project that has only the agents of `directory`, or raise if they lack trust."""
    other = load_project(directory, trust=trust is True, environ=environment)
    links = tuple(replace(link, has_hooks=False) for link in other.links)  # no hooks file is used
    agents = Project(other.root, other.runtime, agents=other.agents, links=links)
    if trust is not True:
        trusting.require_trust(agents, trust if callable(trust) else None)
    return agents


def format_diagnostic(diagnostic: Diagnostic, root: Path) -> str:
    place = f"{label(diagnostic.path, root)}:{diagnostic.line}"
    return f"{place}: {diagnostic.message} {diagnostic.fix}"
