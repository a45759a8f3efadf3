"""`Target`: the project or home directory that packages are installed in."""

from dataclasses import dataclass
from pathlib import Path

from handrail import places
from handrail.edits import Plan

HOOKS = ".openhands/hooks.json"
USER_SERVERS = ".openhands/mcp.json"


@dataclass(frozen=True, slots=True)
class Target:
    """Maps names such as `.agents/skills/x`, which both levels share, to real paths."""

    root: Path
    user: bool = False

    @classmethod
    def at(cls, level: str) -> "Target":
        return cls(Path.home().resolve(), user=True) if level == "user" else cls(Path.cwd())

    def path(self, name: str) -> Path:
        top, _, rest = name.partition("/")
        if self.user and top == ".openhands":
            return Path(places.openhands_dir(), rest)
        if self.user and top == ".handrail":
            return Path(places.state_dir(), rest)
        return self.root / name

    def plan(self) -> Plan:
        # A user's own top folders may be links into their dotfiles; a project's are not trusted.
        tops = (".agents", ".openhands", ".handrail") if self.user else ()
        return Plan(self.root, *map(self.path, tops))
