"""Read instruction files, rules and slash commands, converting the last two to skills."""

import posixpath
import re
from collections.abc import Callable
from functools import partial
from pathlib import PurePosixPath

from handrail.config.skills.instructions import INSTRUCTION_FILES
from handrail.ship.bundle import Bundle, Files, Instructions, Item, skill_name
from handrail.ship.markdown import MarkdownFile
from handrail.ship.reading.skills import plain_globs, repair_fields

_IMPORT = re.compile(r"```.*?```|`[^`\n]*`|(?<!\S)@([\w./-]+\.(?:md|mdc|txt))\b", re.DOTALL)
_BLOCK_MARKER = re.compile(r"^<!-- handrail:(?:begin|end) .* -->\n?", re.MULTILINE)
_ARGUMENT = re.compile(r"\$ARGUMENTS\b|\$[1-9]\b")


def read_instructions(bundle: Bundle, source: str, folder: str = "") -> None:
    with bundle.track(source, "instructions") as item:
        text, agents_md = bundle.folder.text(source), posixpath.join(folder, "AGENTS.md")
        root, has_agents_md = bundle.folder.root, bundle.folder.has(agents_md)
        if bundle.in_place and has_agents_md and (root / agents_md).samefile(root / source):
            bundle.imports_agents_md.add(folder)
            item.changes.append(f"{agents_md} is the same file")
            return
        if bundle.dialect == "claude":
            text = _inline_imports(bundle, item, source, text, {source})
        text = _BLOCK_MARKER.sub("", text).strip()
        earlier = (each.text for _, each in bundle.contents(Instructions) if each.folder == folder)
        if not text:
            item.skip("it has no text of its own")
        elif any(text in other for other in earlier):
            item.changes.append("its text is already included")
        else:
            item.content = Instructions(text, folder)


def read_rules(bundle: Bundle, top: str, scope: str = "") -> None:
    """Read the rules below `top`. `scope` is the subfolder that they apply to, with its slash."""
    read_markdown_files(bundle, top, "rule", partial(_read_rule, scope=scope))


def read_commands(bundle: Bundle, top: str) -> None:
    read_markdown_files(bundle, top, "command", _read_command)


def read_markdown_files(
    bundle: Bundle, top: str, kind: str, read: Callable[[Bundle, Item, MarkdownFile, str], None]
) -> None:
    """Call `read` on each Markdown file at or below `top`, with its relative path less suffix."""
    for source in [top] if bundle.folder.has(top) else bundle.folder.names(top):
        relative = posixpath.basename(top) if source == top else source.removeprefix(f"{top}/")
        path = PurePosixPath(relative)
        with bundle.track(source, kind) as item:
            bundle.folder.read(source)  # raises for a link that escapes the source
            if path.suffix.lower() not in (".md", ".mdc") or path.stem.lower() == "readme":
                item.kind = "file"
                item.skip(f"it is not one of the {kind}s")
            else:
                read(bundle, item, bundle.read_markdown(item, source), str(path.with_suffix("")))


def _read_rule(bundle: Bundle, item: Item, document: MarkdownFile, stem: str, scope: str) -> None:
    name = skill_name(scope + stem.removesuffix("/RULE"))
    reserved = f"{name}.md" in (*INSTRUCTION_FILES, "skill.md")
    name = bundle.assign_name(item, f"{name}-rule" if reserved else name)
    always = document.text("alwaysApply").lower() == "true"
    given = [] if always else document.names("paths") or document.names("globs")
    globs = plain_globs(given)
    if globs != given:
        item.changes.append("globs spelled out for OpenHands")
    if negated := [glob for glob in globs if glob.startswith("!")]:
        item.changes.append(f"OpenHands cannot exclude {', '.join(negated)}")
        globs = [glob for glob in globs if glob not in negated] or ["**"]
    if scope and (globs or always):
        globs = [scope + (glob if "/" in glob else f"**/{glob}") for glob in globs or ["**/*"]]
    fields: dict[str, object] = {"name": name}
    path = f"skills/{name}.md"
    if document.text("description"):
        fields["description"] = document.text("description")
    if globs:
        fields["paths"] = globs
    elif bundle.dialect == "cursor" and not always:
        path = f"skills/{name}/SKILL.md"
        if "description" not in fields:  # in Cursor, such a rule waits to be named
            fields |= {"description": document.summary(), "triggers": [f"/{name}", f"@{name}"]}
        item.changes.append("made a skill, loaded on request")
    item.content = Files({path: MarkdownFile(fields, document.body).file()})


def _read_command(bundle: Bundle, item: Item, document: MarkdownFile, stem: str) -> None:
    if bundle.for_plugin and bundle.is_plugin:
        item.name = stem.replace("/", "-")
        item.changes += document.repairs
        item.content = Files({f"commands/{item.name}.md": document.file()})
        return
    typed = stem.rpartition("/")[2]
    name = bundle.assign_name(item, skill_name(stem))
    triggers = dict.fromkeys(f"/{each}" for each in (typed, stem.replace("/", ":")))
    fields = {"name": name, "description": document.summary() or name, "triggers": list(triggers)}
    if hint := document.text("argument-hint"):
        fields["argument-hint"] = hint
    document.fields = fields | document.fields | fields  # ours come first, and override
    repair_fields(document, item)
    if _ARGUMENT.search(document.body):
        document.body += (
            f"\n\nAn unfilled placeholder above stands for what the user typed after /{typed}."
        )
        item.changes.append("a last line explains its arguments, which OpenHands does not fill in")
    item.content = Files({f"skills/{name}/SKILL.md": document.file()})


def _inline_imports(bundle: Bundle, item: Item, source: str, text: str, seen: set[str]) -> str:
    """Append each `@file` that Claude Code would import. OpenHands has no imports."""
    for mention in filter(None, _IMPORT.findall(text)):
        path = posixpath.normpath(posixpath.join(posixpath.dirname(source), mention))
        if path.startswith(("..", "/")) or not bundle.folder.has(path):
            continue
        text = re.sub(rf"^@{re.escape(mention)}[ \t]*$\n?", "", text, flags=re.MULTILINE)
        if bundle.in_place and posixpath.basename(path) == "AGENTS.md":
            bundle.imports_agents_md.add(posixpath.dirname(path))
        elif path not in seen:
            seen.add(path)
            item.changes.append(f"@{mention} included")
            imported = _inline_imports(bundle, item, path, bundle.folder.text(path), seen)
            text = f"{text.rstrip()}\n\n{imported}"
    return text
