"""The state of one load (`LoadContext`), and the diagnostics of one file in it (`Report`)."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from handrail.config import values
from handrail.config.codes import CODES
from handrail.config.links import Links
from handrail.config.reader import Reader, find_repository, real_path
from handrail.config.runtimes import Runtime
from handrail.config.values import Diagnostic, Hook, Origin, Shadow
from handrail.credentials.masking import mask_message
from handrail.formats.files import unreadable
from handrail.formats.nodes import ParseError

Named = values.Skill | values.AgentDefinition | values.McpServer | values.Plugin
Item = TypeVar("Item", bound=Named)


@dataclass
class LoadContext:
    """What is being loaded, under which runtime, and the diagnostics found so far."""

    root: Path
    runtime: Runtime
    reader: Reader = field(default_factory=Reader)
    environ: Mapping[str, str] = field(default_factory=dict)  # for `${NAME}` in MCP settings
    user: bool = True
    resources: bool = True
    links: Links | None = None  # None if the caller chose the file, so that any link is followed

    seen: list[Path] = field(default_factory=list)
    lost: list[Path] = field(default_factory=list)  # valid files dropped by another's mistake
    diagnostics: list[Diagnostic] = field(default_factory=list)
    shadows: list[Shadow] = field(default_factory=list)
    refused_hooks: list[Hook] = field(default_factory=list)
    hooks_error: Diagnostic | None = None

    @property
    def roots(self) -> list[Path]:
        """The project, then the git repository that it lies in, if that is another folder."""
        repository = self.repository
        return [self.root, repository] if repository and repository != self.root else [self.root]

    @property
    def repository(self) -> Path | None:
        return find_repository(self.root)

    def in_home(self, relative: str, variable: str | None = None) -> Path:
        """Return `~/relative`, honouring the environment variable that moves `~/.openhands`."""
        top, _, rest = relative.partition("/")
        moved = os.environ.get(variable or self.runtime.user_dir_variable or "")
        base = moved if moved and top == ".openhands" else f"~/{top}"
        return Path(os.path.abspath(os.path.expanduser(base)), rest)

    def diagnose(self, code: str, path: Path, line: int, message: str, fix: str) -> Diagnostic:
        message, fix = mask_message(message), mask_message(fix)
        self.diagnostics.append(Diagnostic(code, *CODES[code], path, line, message, fix))
        return self.diagnostics[-1]

    def open(self, origin: Origin, loss: str) -> "Report":
        """Start a file's report. `loss` is the effect of a rejection: "the skill is dropped"."""
        self.seen.append(origin.path)
        return Report(self, origin, loss)

    def report_unreadable(self, path: Path, reason: str | None = None) -> None:
        """Report a folder that cannot be listed, or a dangling link."""
        report = self.open(Origin(path, "project"), "nothing is loaded from it")
        report.reject_for(unreadable(path, reason))

    def first_by_name(self, kind: str, items: Iterable[Item]) -> list[Item]:
        """Keep the first item of each name, and record that it shadows the others."""
        winners: dict[str, Item] = {}
        for item in items:
            if (winner := winners.setdefault(item.name, item)) is not item:
                self.shadow(kind, item.name, winner.origin, item.origin)
        return list(winners.values())

    def shadow(self, kind: str, name: str, winner: Origin, loser: Origin) -> None:
        """Record and report that `winner` hides `loser`, which has the same name."""
        if real_path(winner.path) == real_path(loser.path):  # one file, reached in two ways
            return
        self.shadows.append(Shadow(kind, name, winner, loser))
        overridden = loser.scope == "user" and winner.scope != "user"
        code = "user-file-shadowed" if overridden else "name-shadowed"
        cause = f"The {kind} `{name}` is also defined by {self.label(winner.path)}, which wins"
        message = f"{cause}, so this one is not used."
        self.diagnose(code, loser.path, loser.line, message, "Rename or remove one of the two.")

    def label(self, path: Path) -> str:
        return label(path, self.root)

    def may_read(self, path: Path, origin: Origin) -> bool:
        """Whether `path` may be read. If a link forbids it, that is reported."""
        return self.report_escape(path, origin) is None and self.may_follow(path)

    def may_follow(self, path: Path) -> bool:
        """Whether the links on the way to `path` may be followed. Reports one that may not."""
        if not (self.links and (refusal := self.links.refusal(path))):
            return True
        code, link, target = refusal
        if code == "link-secret":
            cause = f"This link leads to {self.label(target)}, which holds secrets"
            fix = "Remove the link."
        else:
            cause = f"This link leads out of the project, to {self.label(target)}"
            fix = "Run `handrail trust` to allow it, or replace it with a copy."
        if self.runtime.follows_any_link:
            message = f"{cause}. OpenHands loads it unasked; it is not read or shown here."
            self.diagnostics.append(
                Diagnostic(code, CODES[code][0], "loads", link, 1, message, fix)
            )
        else:
            self.diagnose(code, link, 1, f"{cause}, so nothing is loaded from it.", fix)
        return False

    def may_follow_to_hooks(self, path: Path) -> bool:
        """Like `may_follow`, for a file or folder with hooks, which no run may go without."""
        allowed = self.may_follow(path)
        if self.links:
            self.links.mark_hooks(path)
        if not allowed and (refusal := self.diagnostics[-1]).code == "link-secret":
            self.hooks_error = self.hooks_error or refusal  # trust would not help
        return allowed

    def report_escape(self, path: Path, origin: Origin) -> Diagnostic | None:
        """Report a link that leads out of its plugin, and return that diagnostic."""
        root = origin.plugin_root if self.runtime.confines_plugins else None
        if root is None or not self.reader.is_reached_by_link(str(path)):
            return None
        if real_path(path).is_relative_to(root):
            return None
        message = "This link leads out of the plugin, so it is not followed."
        return self.diagnose("plugin-link-escapes", path, 1, message, "Replace it with a copy.")


@dataclass(slots=True)
class Report:
    """Collects one file's diagnostics. A rejection does not stop it, so one pass finds all."""

    context: LoadContext
    origin: Origin
    loss: str
    rejection: Diagnostic | None = None  # the first
    crashed: bool = False  # OpenHands raises an unexpected exception at that rejection

    @property
    def runtime(self) -> Runtime:
        return self.context.runtime

    def at(self, line: int) -> Origin:
        return replace(self.origin, line=line)

    def note(self, code: str, line: int, message: str, fix: str) -> None:
        self.context.diagnose(code, self.origin.path, line, message, fix)

    def reject(self, code: str, line: int, cause: str, fix: str, *, crash: bool = False) -> None:
        """Report a mistake that makes the runtime drop the file."""
        message = f"{cause}, so {self.loss}."
        found = self.context.diagnose(code, self.origin.path, line, message, fix)
        if not self.rejection:  # OpenHands stops at the first
            self.rejection, self.crashed = found, crash

    def reject_for(self, error: ParseError) -> None:
        self.reject(error.code, error.line, error.cause, error.fix, crash=error.crash)


def label(path: Path, root: Path) -> str:
    """Format `path` for a message: relative to `root`, or else to `~`."""
    home = Path.home()
    if path.is_relative_to(home) and not path.is_relative_to(root):
        return f"~/{path.relative_to(home)}"
    return os.path.relpath(path, root)
