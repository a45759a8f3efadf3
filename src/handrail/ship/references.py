"""Keep the paths, links and variables in a skill's, command's or agent's text valid as it moves."""

import posixpath
import re
from urllib.parse import quote, unquote

from handrail.formats.markdown import prose
from handrail.ship.bundle import Agent, Bundle, Files, Item
from handrail.ship.hook_commands import InstallLocation

_PLUGIN_ROOT = re.compile(
    r"\$\{(?:CLAUDE|CURSOR)_PLUGIN_ROOT(?::?[-=?](?:[^{}\n]|\{[^{}\n]*\})*)?\}"
    r"|\$(?:CLAUDE|CURSOR)_PLUGIN_ROOT\b"
)
_SKILL_FOLDER = re.compile(r"\$\{CLAUDE_SKILL_DIR(?::?-[^{}\n]*)?\}|\$CLAUDE_SKILL_DIR\b")
_VARIABLE = re.compile(r"\$\{?((?:CLAUDE|CURSOR)_\w+|user_config\.\w+)")
_OLD_FOLDER = re.compile(r"\.(?:agents|claude|cursor|openhands)/(?:skills|microagents)/")
_LINK = re.compile(
    r"""(?:\]\(|^ {0,3}\[[^]\n]+\]: +|\b(?:src|href)=["'])<?(?![\w+.-]+:|/)"""
    r"""((?<=<)[^\n<>#]+|(?<=["'])[^\n"'#]+|[^\s()<>#]+)""",
    re.MULTILINE,
)
_MENTION = re.compile(r"(?<!\S)@(~?[\w./-]*\w)")


def mentions(text: str) -> list[str]:
    """Return each `@path` outside code, which Claude Code and Cursor replace with that file."""
    return list(dict.fromkeys(_MENTION.findall(prose(text)))) if _MENTION.search(text) else []


def with_moved_skills(bundle: Bundle, text: str, top: str) -> str:
    """Return `text` with paths into moved skill folders updated."""
    if not _OLD_FOLDER.search(text) or (bundle.in_place and bundle.dialect):
        return text
    for item, files in bundle.contents(Files):
        if item.source.startswith("."):
            new = f"{top}/{files.path}".removesuffix("/SKILL.md")
            text = re.sub(rf"{re.escape(item.source)}(?![\w-])", new.replace("\\", r"\\"), text)
    return text


def follow_move(bundle: Bundle, item: Item, text: str, location: InstallLocation, top: str) -> str:
    """Return the item's text as it must read below `top`, and note what cannot follow."""
    new = relink(
        bundle, item, text, location, f"{'' if bundle.for_plugin else '.agents/'}{_output(item)}"
    )
    if not location.path:
        if _PLUGIN_ROOT.search(new) or _SKILL_FOLDER.search(new) or _OLD_FOLDER.search(new):
            item.note("it names its files by paths that depend on where it is installed")
    else:
        new = with_moved_skills(bundle, new, top)
        if bundle.is_plugin and not item.source.startswith((".claude/", ".cursor/")):
            new = _PLUGIN_ROOT.sub(lambda _: location.path, new)
        if isinstance(item.content, Files):
            new = _SKILL_FOLDER.sub(lambda _: posixpath.dirname(f"{top}/{_output(item)}"), new)
        item.note_unread(dict.fromkeys(_VARIABLE.findall(new)), "OpenHands does not set")
    if new != text:
        item.note("paths in its text follow the move")
    if bundle.dialect:
        files = (f"@{path}" for path in mentions(new) if bundle.folder.has(path))
        item.note_unread(files, "OpenHands does not attach")
    if isinstance(item.content, Files):
        _, *resources = item.content.files.items()
        unset = (
            posixpath.basename(name)
            for name, file in resources
            if b"{CLAUDE_PLUGIN_ROOT" in file.data
        )
        item.note_unread(unset, "OpenHands does not set CLAUDE_PLUGIN_ROOT for")
    return new


def relink(bundle: Bundle, item: Item, text: str, location: InstallLocation, output: str) -> str:
    """Point the relative links of a text that becomes `output` at where their targets will be."""
    is_folder = bundle.folder.has_folder(item.source)
    start, end = (
        item.source if is_folder else posixpath.dirname(item.source),
        posixpath.dirname(output),
    )
    links = list(_LINK.finditer(prose(text))) if _LINK.search(text) else []
    lost = []
    for link in reversed(links):
        target = posixpath.normpath(posixpath.join(start, unquote(link[1])))
        if not (bundle.folder.has(target) or bundle.folder.has_folder(target)):
            continue  # a sample, or broken already
        if not (moved := _new_path(bundle, target, location)):
            lost.append(link[1])
        elif moved != posixpath.normpath(posixpath.join(end, unquote(link[1]))):
            relative = quote(posixpath.relpath(moved, end or "."))
            text = text[: link.start(1)] + relative + text[link.end(1) :]
    item.note_unread(sorted(set(lost)), "it links to files that do not come along:")
    return text


def _new_path(bundle: Bundle, path: str, location: InstallLocation) -> str:
    """Return where a file of the source will be, from the plugin's or project's root, or ""."""
    top = "" if bundle.for_plugin else ".agents/"
    for item in sorted(bundle.items, key=lambda item: -len(item.source)):  # the innermost skill
        is_root_skill = item.kind == "skill" and item.source.lower() == "skill.md"
        if _output(item) and path == item.source and bundle.folder.has(path):
            return top + _output(item)
        if _output(item) and (is_root_skill or f"{path}/".startswith(f"{item.source}/")):
            inside = posixpath.relpath(path, "." if is_root_skill else item.source)
            if not inside.startswith(".."):
                return posixpath.normpath(f"{top}{_output(item)}/../{inside}")
    if bundle.in_place:
        return path
    if not bundle.is_plugin or path.startswith("..") or bundle.folder.leaves_out(path):
        return ""
    return path if bundle.for_plugin else f"{location.path.removeprefix('~/')}/{path}"


def _output(item: Item) -> str:
    return item.content.path if isinstance(item.content, Files | Agent) else ""
