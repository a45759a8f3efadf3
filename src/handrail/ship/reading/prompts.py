"""Text for the model that other tools keep apart from skills: instructions, rules, commands."""

import os
import posixpath
import re
from collections.abc import Callable
from functools import partial
from pathlib import PurePosixPath

from handrail.config.skills.instructions import NAMES
from handrail.ship import markdown
from handrail.ship.bundle import Bundle, Files, Instructions, Item, skill_name
from handrail.ship.markdown import MarkdownFile
from handrail.ship.reading.globs import plain_globs
from handrail.ship.reading.skills import repair

_IMPORT = re.compile(r"```.*?```|`[^`\n]*`|(?<!\S)@([\w./-]+\.(?:md|mdc|txt))\b", re.DOTALL)
_MARKER = re.compile(r"^<!-- handrail:(?:begin|end) .* -->\n?", re.MULTILINE)
_ARGUMENT = re.compile(r"\$ARGUMENTS\b|\$[1-9]\b")


def read_instructions(bundle: Bundle, source: str, folder: str = "") -> None:
    with bundle.reading(source, "instructions") as item:
        text, beside = bundle.folder.text(source), posixpath.join(folder, "AGENTS.md")
        root = bundle.folder.root
        if (
            bundle.in_place
            and bundle.folder.has(beside)
            and os.path.samefile(root / beside, root / source)
        ):
            bundle.extended.add(folder)
            item.changes.append(f"{beside} is the same file")
            return
        if bundle.dialect == "claude":
            text = _with_imports(bundle, item, source, text, {source})
        text = _MARKER.sub("", text).strip()
        earlier = (each.text for _, each in bundle.contents(Instructions) if each.folder == folder)
        if not text:
            item.skip("it has no text of its own")
        elif any(text in other for other in earlier):
            item.changes.append("its text is already included")
        else:
            item.content = Instructions(text, folder)


def read_rules(bundle: Bundle, top: str, scope: str = "") -> None:
    """`scope` is the subfolder, with its slash, to which the rules are confined."""
    read_pages(bundle, top, "rule", partial(_rule, scope=scope))


def read_commands(bundle: Bundle, top: str) -> None:
    read_pages(bundle, top, "command", _command)


def read_pages(
    bundle: Bundle, top: str, kind: str, read: Callable[[Bundle, Item, MarkdownFile, str], None]
) -> None:
    """Hand `read` each page below `top` (or `top` itself), with its path less the extension."""
    for source in [top] if bundle.folder.has(top) else bundle.folder.names(top):
        path = PurePosixPath(
            source.removeprefix(f"{top}/") if source != top else posixpath.basename(top)
        )
        with bundle.reading(source, kind) as item:
            bundle.folder.read(source)  # so that a link that leaves is reported as one
            if path.suffix.lower() not in (".md", ".mdc") or path.stem.lower() == "readme":
                item.kind = "file"
                item.skip(f"it is not one of the {kind}s")
            else:
                read(bundle, item, markdown.read(bundle.folder, source), str(path.with_suffix("")))


def _rule(bundle: Bundle, item: Item, page: MarkdownFile, stem: str, scope: str) -> None:
    name = skill_name(scope + stem.removesuffix("/RULE"))
    name = bundle.claim(item, f"{name}-rule" if f"{name}.md" in (*NAMES, "skill.md") else name)
    always = page.text("alwaysApply").lower() == "true"
    given = [] if always else page.names("paths") or page.names("globs")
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
    if page.text("description"):
        fields["description"] = page.text("description")
    if globs:
        fields["paths"] = globs
    elif bundle.dialect == "cursor" and not always:
        path = f"skills/{name}/SKILL.md"
        if "description" not in fields:  # in Cursor, such a rule waits to be named
            fields |= {"description": page.summary(), "triggers": [f"/{name}", f"@{name}"]}
        item.changes.append("made a skill, loaded on request")
    item.content = Files({path: MarkdownFile(fields, page.body).file()})


def _command(bundle: Bundle, item: Item, page: MarkdownFile, stem: str) -> None:
    if bundle.for_plugin and bundle.is_plugin:
        item.name = stem.replace("/", "-")
        item.changes += page.repairs
        item.content = Files({f"commands/{item.name}.md": page.file()})
        return
    typed = stem.rpartition("/")[2]
    name = bundle.claim(item, skill_name(stem))
    triggers = dict.fromkeys(f"/{each}" for each in (typed, stem.replace("/", ":")))
    fields = {"name": name, "description": page.summary() or name, "triggers": list(triggers)}
    if hint := page.text("argument-hint"):
        fields["argument-hint"] = hint
    page.fields = fields | page.fields | fields
    repair(page, item)
    if _ARGUMENT.search(page.body):
        page.body += (
            f"\n\nAn unfilled placeholder above stands for what the user typed after /{typed}."
        )
        item.changes.append("a last line explains its arguments, which OpenHands does not fill in")
    item.content = Files({f"skills/{name}/SKILL.md": page.file()})


def _with_imports(bundle: Bundle, item: Item, source: str, text: str, seen: set[str]) -> str:
    """Append each `@file` that Claude Code would import. OpenHands has no imports."""
    for mention in filter(None, _IMPORT.findall(text)):
        path = posixpath.normpath(posixpath.join(posixpath.dirname(source), mention))
        if path.startswith(("..", "/")) or not bundle.folder.has(path):
            continue
        text = re.sub(rf"^@{re.escape(mention)}[ \t]*$\n?", "", text, flags=re.MULTILINE)
        if bundle.in_place and posixpath.basename(path) == "AGENTS.md":
            bundle.extended.add(posixpath.dirname(path))
        elif path not in seen:
            seen.add(path)
            item.changes.append(f"@{mention} included")
            imported = _with_imports(bundle, item, path, bundle.folder.text(path), seen)
            text = f"{text.rstrip()}\n\n{imported}"
    return text
