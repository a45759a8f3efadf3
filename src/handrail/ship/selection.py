"""Choose part of a package, by the names, paths or kinds that `--only` and `--skip` give."""

import posixpath
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from handrail.errors import HandrailError
from handrail.ship.bundle import Agent, Bundle, Item
from handrail.ship.parts import Part
from handrail.text import closest

_KINDS = {"MCP server": "servers", "MCP servers": "servers", "permissions": "hooks"}
_KINDS |= {"test file": "tests", "settings file": "settings"}


def select(bundle: Bundle, only: Sequence[str], skip: Sequence[str]) -> None:
    """Leave out what is not chosen. An agent keeps its guards unless `skip` names them."""
    if only and not any(is_named(item, name) for item in bundle.items for name in only):
        require_known(only, bundle.items)
    agents = [agent for _, agent in bundle.contents(Agent)]
    for item in bundle.items:
        is_skipped = any(is_named(item, name) for name in skip)
        is_chosen = not only or any(is_named(item, name) for name in only)
        if (is_chosen and not is_skipped) or not (item.content or item.failed):
            continue
        for agent in agents:
            if is_skipped:
                agent.hooks = [hook for hook in agent.hooks if hook is not item.content]
            _drop_skill(agent, item)
        bundle.unchosen.add(item.source)
        item.skip(f"{'--skip' if is_skipped else '--only'} leaves it out")


def _drop_skill(agent: Agent, item: Item) -> None:
    """Keep the agent from naming a skill that is left out, for which OpenHands would drop it."""
    given = agent.document.fields.get("skills")
    skills = given if isinstance(given, list) else agent.document.names("skills")
    if item.name in skills and item.kind != "agent":
        agent.document.fields["skills"] = [each for each in skills if each != item.name]


def is_named(item: Item, pattern: str) -> bool:
    """Return whether a glob gives the item's name, its script's, its kind, or a path to it."""
    kind = _KINDS.get(item.kind, item.kind.removesuffix("s") + "s")
    names = [item.name, item.source, item.source.partition("#")[0], kind]
    if item.kind == "hook":
        names += (
            posixpath.basename(word.strip("\"'")) for word in item.name.split() if "/" in word
        )
    pattern = pattern.rstrip("/")
    is_inside = item.source.startswith(f"{pattern}/")
    return is_inside or any(name == pattern or fnmatchcase(name, pattern) for name in names)


def require_known(names: Iterable[str], items: Sequence[Item]) -> None:
    """Raise for a name that selects nothing, which is most likely mistyped."""
    for name in names:
        if not any(is_named(item, name) for item in items):
            close = closest(name, (item.name for item in items), cutoff=0.6)
            hint = f"did you mean {close}?" if close else "--dry-run lists what there is"
            raise HandrailError(f"nothing in the package is called {name}; {hint}")


def names_of(bundle: Bundle, parts: Iterable[Part], top: str = "") -> list[str]:
    """Return what `--skip` takes to leave out the inputs that give `parts`."""
    names: dict[str, None] = {}
    for part in parts:
        path = part.path.removeprefix(top)
        for item in (item for item in bundle.items if item.outputs):
            output = item.outputs[0].removesuffix("/SKILL.md")
            is_other_server = part.kind == "server" and part.label != item.name
            if f"{path}/".startswith(f"{output}/") and not is_other_server:
                names[item.source if item.kind == "hook" else item.name or item.source] = None
    return list(names)
