"""Render skills, agents, hooks and instructions, for both the plugin and the flat layout."""

import json
import re
from dataclasses import replace

from handrail.edits import File
from handrail.ship.bundle import Agent, Bundle, Files, Hook, Instructions, Item, Json, Server, slug
from handrail.ship.hook_commands import InstallLocation, adapter, hook_group
from handrail.ship.markdown import MarkdownFile

_PLUGIN_ROOT = re.compile(r"\$\{(?:CLAUDE|CURSOR)_PLUGIN_ROOT\}")
_SKILL_FOLDER = "${CLAUDE_SKILL_DIR}"
_OLD_FOLDER = re.compile(r"\.(?:agents|claude|cursor|openhands)/(?:skills|microagents)/")


def hook_table(bundle: Bundle, hooks: list[Hook], location: InstallLocation) -> Json:
    table: Json = {}
    for hook in hooks:
        group = hook_group(hook, location, from_plugin=bundle.is_plugin)
        if group not in table.setdefault(hook.event, []):
            table[hook.event].append(group)
    return table


def adapter_files(item: Item, folder: str) -> dict[str, File]:
    names = dict.fromkeys(name for hook in item.hooks for name, *_ in hook.adapters)
    return {f"{folder}/{name}": adapter(name) for name in names}


def files_of(bundle: Bundle, item: Item, location: InstallLocation, top: str) -> dict[str, File]:
    """Return a skill's, command's or agent's files. `top` is the future parent of `skills/`."""
    content = item.content
    if isinstance(content, Agent):
        hooks = {"hooks": hook_table(bundle, content.hooks, location)} if content.hooks else {}
        body = content.document.body
        if not item.undecodable:
            body = _rewrite_paths(bundle, item, body, location, top)
        document = replace(content.document, fields=content.document.fields | hooks, body=body)
        return {f"agents/{content.stem}.md": document.file()}
    if not isinstance(content, Files):
        return {}
    file = content.files[content.path]
    if item.kind != "file":
        text = _rewrite_paths(
            bundle, item, file.data.decode(errors="surrogateescape"), location, top
        )
        file = replace(file, data=text.encode(errors="surrogateescape"))
    return {**content.files, content.path: file}


def with_moved_skills(bundle: Bundle, text: str, top: str) -> str:
    """Return `text` with paths into moved skill folders updated."""
    if not _OLD_FOLDER.search(text) or (bundle.in_place and bundle.dialect):
        return text
    for item, files in bundle.contents(Files):
        if item.source.startswith("."):
            new = f"{top}/{files.path}".removesuffix("/SKILL.md")
            text = re.sub(rf"{re.escape(item.source)}(?![\w-])", new.replace("\\", r"\\"), text)
    return text


def _rewrite_paths(
    bundle: Bundle, item: Item, text: str, location: InstallLocation, top: str
) -> str:
    if not location.path:
        if _PLUGIN_ROOT.search(text) or _SKILL_FOLDER in text or _OLD_FOLDER.search(text):
            item.note("it names its files by paths that depend on where it is installed")
        return text
    new = _PLUGIN_ROOT.sub(location.path, with_moved_skills(bundle, text, top))
    if isinstance(item.content, Files):
        new = new.replace(_SKILL_FOLDER, f"{top}/{item.content.path}".rpartition("/")[0])
    if new != text:
        item.note("paths in its text follow the move")
    return new


def instructions_as_rule(name: str, instructions: Instructions) -> dict[str, File]:
    """Return instructions as a rule, since OpenHands reads no plugin's or user's AGENTS.md."""
    name = slug(f"{name} {instructions.folder} instructions")
    scope = {"paths": [f"{instructions.folder}/**"]} if instructions.folder else {}
    return {f"skills/{name}.md": MarkdownFile({"name": name, **scope}, instructions.text).file()}


def joined_instructions(bundle: Bundle, folder: str) -> Instructions:
    texts = (each.text for _, each in bundle.contents(Instructions) if each.folder == folder)
    return Instructions("\n\n".join(texts), folder)


def server_settings(server: Server, root: str) -> Json:
    settings: Json = json.loads(json.dumps(server.settings).replace("${PLUGIN_ROOT}", root))
    return settings
