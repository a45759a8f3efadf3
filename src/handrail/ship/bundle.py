"""`Bundle`: the skills, agents, hooks and servers read from a source, before they are laid out."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from handrail.config.skills.schema import MAX_NAME
from handrail.edits import File
from handrail.errors import HandrailError
from handrail.formats import frontmatter
from handrail.ship import markdown
from handrail.ship.folder import BrokenAtSource, Folder, LeftOut, LinkEscapes, TooLarge, Undecodable

Json = dict[str, Any]
Status = Literal["converted", "changed", "not converted"]
T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Files:
    """A skill, rule or command, keyed by paths such as `skills/a/SKILL.md`, Markdown file first."""

    files: Mapping[str, File]

    @property
    def path(self) -> str:
        return next(iter(self.files))

    @property
    def document(self) -> frontmatter.Document:
        text = self.files[self.path].data.decode(errors="replace")
        return frontmatter.split(text, forgiving=True)


@dataclass(frozen=True, slots=True)
class Instructions:
    text: str
    folder: str = ""  # the subfolder that they apply to


@dataclass(slots=True)
class Hook:
    event: str
    matcher: str  # in OpenHands' terms
    command: str
    settings: Json = field(default_factory=dict)  # `timeout` and the like
    adapters: tuple[tuple[str, ...], ...] = ()  # each a script and its arguments, outermost first


@dataclass(slots=True)
class Agent:
    document: markdown.MarkdownFile
    stem: str  # of its file
    hooks: list[Hook]

    @property
    def path(self) -> str:
        return f"agents/{self.stem}.md"


@dataclass(frozen=True, slots=True)
class Server:
    settings: Json  # as in .mcp.json, with ${PLUGIN_ROOT} for the set-up's own folder


@dataclass(frozen=True, slots=True)
class Checks:
    """A file for `handrail test` or `handrail check`, which travels as it is."""

    file: File


@dataclass(slots=True, eq=False)
class Item:
    """One input file or entry, its converted content, and what to report about it."""

    source: str  # a path, with `#` and a key for one entry of a file
    kind: str
    name: str = ""
    content: Files | Instructions | Hook | Agent | Server | Checks | None = None
    changes: list[str] = field(default_factory=list)
    reason: str = ""  # why it was not converted
    failed: bool = False  # the reason is an error that the user can fix
    outputs: list[str] = field(default_factory=list)
    undecodable: str = ""  # the file, line and cause of a byte that cannot be decoded

    @property
    def status(self) -> Status:
        if self.reason:
            return "not converted"
        return "changed" if self.changes else "converted"

    @property
    def hooks(self) -> list[Hook]:
        if isinstance(self.content, Agent):
            return self.content.hooks
        return [self.content] if isinstance(self.content, Hook) else []

    def note(self, change: str) -> None:
        if change not in self.changes:
            self.changes.append(change)

    def note_unread(self, keys: Iterable[object], verb: str = "does without") -> None:
        """Name the keys that a reader left over, so that none is lost without a word."""
        if names := [f"`{key}`" for key in keys]:
            self.note(f"{verb} {', '.join(names)}")

    def skip(self, reason: str, *, failed: bool = False) -> None:
        self.content, self.reason, self.failed = None, reason, failed
        self.changes, self.outputs = [], []


@dataclass(slots=True)
class Bundle:
    folder: Folder
    dialect: str = ""  # `claude`, `cursor`, or empty for OpenHands' own
    in_place: bool = False  # the result stays in `folder`, beside the originals
    for_plugin: bool = False  # the result will be a plugin
    is_plugin: bool = False  # the source is one
    is_organisation: bool = False  # the source is an organisation's `.agents` or `.openhands`
    manifest: Json = field(default_factory=dict)
    items: list[Item] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)  # skill or agent name -> its source
    scripts: dict[str, File] = field(default_factory=dict)  # files that hooks and servers run
    unchosen: set[str] = field(default_factory=set)  # the sources that --only or --skip left out
    imports_agents_md: set[str] = field(default_factory=set)  # folders where CLAUDE.md imports it

    @contextmanager
    def track(self, source: str, kind: str) -> Iterator[Item]:
        """Add an item for one input. An error inside the block fails only that item."""
        item = Item(source, kind)
        self.items.append(item)
        try:
            yield item
        except (HandrailError, OSError) as error:
            escapes = isinstance(error, LinkEscapes) and not self.in_place
            if escapes or isinstance(error, TooLarge):
                raise
            if isinstance(error, Undecodable):
                item.undecodable = str(error)
            if isinstance(error, LeftOut):
                item.skip(str(error).removeprefix(f"{source}: "))
            else:
                item.skip(str(error), failed=not isinstance(error, BrokenAtSource))

    @contextmanager
    def track_entries(self, source: str, kind: str) -> Iterator[Item]:
        """Like `track`, for a file of entries: it is reported only if it fails or has none."""
        with self.track(source, kind) as item:
            yield item
            if self.items[-1] is item:
                item.skip(f"it holds no {kind}")
            else:
                self.items.remove(item)

    def read_markdown(self, item: Item, name: str) -> markdown.MarkdownFile:
        """Read `item`'s file, allowing undecodable bytes where OpenHands would skip only that file.

        In a project's or user's skills folder, they make the OpenHands CLI lose every skill there.
        """
        harmless = not self.in_place if item.kind == "agent" else self.for_plugin
        allowed = harmless and item.kind != "rule"  # a rule is always rewritten
        document = markdown.read(self.folder, name, allow_undecodable=allowed)
        item.undecodable = document.undecodable
        return document

    def skip(self, source: str, kind: str, reason: str) -> None:
        self.items.append(Item(source, kind, reason=reason))

    def contents(self, kind: type[T]) -> list[tuple[Item, T]]:
        return [(item, item.content) for item in self.items if isinstance(item.content, kind)]

    def failures(self, *kinds: str) -> list[str]:
        found = (item for item in self.items if item.failed and (not kinds or item.kind in kinds))
        pairs = ((item.source, item.reason or item.changes[-1]) for item in found)
        return [reason if source in reason else f"{source}: {reason}" for source, reason in pairs]

    def report_unread_files(self) -> None:
        """Add an item for each broken link and private file that has none yet."""
        reported = {item.source for item in self.items}
        for name in sorted(self.folder.broken_links - reported):
            self.skip(name, "link", "it is a link that leads nowhere")
        for name in sorted(self.folder.left_out.keys() - reported):
            self.skip(name, "file", self.folder.left_out[name])

    def require_readable_hooks(self) -> None:
        """Raise if a hooks or settings file failed to load, so that no output lacks its hooks."""
        failures = self.failures("hooks", "settings")
        raise_if_any("the hooks cannot be read, so nothing was written", failures)

    def require_content(self, source: str) -> None:
        if not any(item.content and not isinstance(item.content, Checks) for item in self.items):
            reasons = [f"{item.source}: {item.reason}" for item in self.items if item.reason]
            error = Undecodable if any(item.undecodable for item in self.items) else HandrailError
            causes = reasons or ["it has no plugin, skill or set-up"]
            raise_if_any(f"nothing in {source} can be used", causes, error)

    def require_decodable(self) -> None:
        """Raise if an undecodable file was left out, which would delete its installed copy."""
        causes = [item.undecodable for item in self.items if item.undecodable and item.failed]
        raise_if_any("the installed copies of these files would be lost", causes, Undecodable)

    def assign_name(self, item: Item, name: str) -> str:
        """Give `item` a unique name and return it. OpenHands loads only one of two namesakes."""
        prefix = "agent " if item.kind == "agent" else ""
        item.name, number = name, 1
        while owner := self.names.get(prefix + item.name):
            if not self.dialect and item.kind != "command":
                raise BrokenAtSource(f"{owner} has the same name, and is loaded in its place")
            suffix = f"-{item.kind}" + (f"-{number}" if number > 1 else "")
            item.name, number = name[: MAX_NAME - len(suffix)].rstrip("-") + suffix, number + 1
        if item.name != name:
            item.changes.append(f"named {item.name}, as {self.names[prefix + name]} has its name")
        self.names[prefix + item.name] = item.source
        return item.name


def raise_if_any(why: str, causes: list[str], error: type[HandrailError] = HandrailError) -> None:
    if causes:
        raise error(f"{why}:" + "".join(f"\n  {cause}" for cause in causes))


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def slug(text: str) -> str:
    """Return the nearest name that OpenHands accepts for a skill or plugin, or "" if none."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return "-".join(re.findall("[a-z0-9]+", plain.lower()))[:MAX_NAME].rstrip("-")


def skill_name(*texts: str) -> str:
    """Return the first non-empty slug of `texts`, or a stable hash for other alphabets."""
    digest = hashlib.sha256("/".join(texts).encode(errors="replace")).hexdigest()
    return next(filter(None, map(slug, texts)), f"skill-{digest[:6]}")


def package_name(chosen: str | None, *suggestions: object) -> str:
    """Return `chosen`, which must be valid as it is, or else the first usable suggestion."""
    if chosen is not None and (not chosen or slug(chosen) != chosen):
        raise HandrailError(
            f"{chosen!r} is not a valid name: use up to {MAX_NAME} lower-case letters, digits "
            f"and single hyphens, such as {slug(chosen) or 'my-name'}"
        )
    for candidate in (chosen, *suggestions):
        if name := slug(str(candidate or "")):
            return name
    raise HandrailError("the source suggests no usable name: give one with --name")
