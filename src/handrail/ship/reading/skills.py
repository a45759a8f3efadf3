"""Read skills, microagents, rules, commands and instruction files, in a form OpenHands loads."""

import posixpath
import re
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from pathlib import PurePosixPath

from handrail.config.skills.instructions import INSTRUCTION_FILES
from handrail.config.skills.schema import HIDDEN_KEYS
from handrail.credentials.secret_files import is_secret_file
from handrail.errors import HandrailError
from handrail.formats.globs import expand_braces
from handrail.ship.bundle import Bundle, Files, Instructions, Item, skill_name, slug
from handrail.ship.markdown import MarkdownFile
from handrail.ship.reading.arguments import renumber_arguments
from handrail.ship.references import mentions

# A SKILL.md in one of these is a sample that its skill uses, not a skill of its own.
_RESOURCE_FOLDERS = {"assets", "examples", "references", "scripts", "templates"}
_MAX_GLOBS = 500
_Reader = Callable[[Bundle, Item, MarkdownFile, str], None]
_READ_BY_OPENHANDS = (
    *("name", "description", "license", "compatibility", "metadata", "version"),
    *("triggers", "paths", "inputs", "argument-hint", *HIDDEN_KEYS),
)
# An escaped character, or a file or folder that web frameworks name `[id]` or `[[...slug]]`.
_LITERAL = re.compile(r"\\([][(){} ])|(?<![^/])\[\[?(?:\.{3})?[a-zA-Z_]\w*\]\]?(?![^/.])")
_HIDE, _SHOW = str.maketrans("[]{}", "\1\2\3\4"), str.maketrans("\1\2\3\4", "[]{}")
_BLOCK_MARKER = re.compile(r"^<!-- handrail:(?:begin|end) .* -->\n?", re.MULTILINE)
_ARGUMENT = re.compile(r"\$ARGUMENTS\b|\$[1-9]\b")


def read_skills(bundle: Bundle, top: str) -> None:
    """Read every skill at any depth below `top`, and any other file there."""
    names = bundle.folder.names(top)
    found: dict[str, list[str]] = {}
    skill_files_first = sorted(names, key=lambda name: (not _is_skill_file(name), name.count("/")))
    for name in skill_files_first:
        path = PurePosixPath(name)
        owner = next((str(parent) for parent in path.parents if str(parent) in found), None)
        is_sample = owner and _RESOURCE_FOLDERS & set(path.relative_to(owner).parts)
        if _is_skill_file(name) and not is_sample and str(path.parent) not in (owner, top):
            found[str(path.parent)] = [name]
        elif owner:
            found[owner].append(name)
    for folder, files in found.items():
        read_skill(bundle, folder, files, nested=str(PurePosixPath(folder).parent) != top)
    taken = {name for files in found.values() for name in files}
    for name in names:
        if name not in taken:
            read_loose(bundle, name, name.removeprefix(f"{top}/"))


def read_skill(
    bundle: Bundle, source: str, files: list[str], *, nested: bool = False, fallback: str = ""
) -> None:
    """Read one skill. `files` lists its SKILL.md and then its resources."""
    with bundle.track(source or files[0], "skill") as item:
        document = bundle.read_markdown(item, files[0])
        folder = PurePosixPath(source).name or fallback
        # Plugins put no rule on names, and their scripts count on the folders staying put.
        keeps_folder = bundle.for_plugin and bundle.is_plugin and not nested
        given = document.text("name")
        name = folder if keeps_folder else skill_name(given, folder)
        if nested and name in bundle.names:
            name = slug("-".join(source.split("/")[-2:]))
        name = bundle.assign_name(item, name)
        if not keeps_folder:
            if name != folder or (given and given != name):
                item.changes.append(f"name and folder are both {name}")
            if nested:
                item.changes.append("moved up, as OpenHands looks only one folder deep")
            document.fields = {"name": name} | document.fields | {"name": name}  # as its first key
        if not document.text("description") and document.summary():
            document.fields["description"] = document.summary()
            item.changes.append("description taken from its first line")
        if bundle.dialect:
            _convert_foreign(bundle, item, document)
        _repair_fields(document, item)
        paths = {each: PurePosixPath(each).relative_to(source) for each in files[1:]}
        resources = {f"skills/{name}/{paths[each]}": bundle.folder.read(each) for each in paths}
        item.content = Files({f"skills/{name}/SKILL.md": document.file(), **resources})


def read_loose(bundle: Bundle, source: str, relative: str) -> None:
    """Read a file in a skills folder that belongs to no SKILL.md."""
    path = PurePosixPath(relative)
    with bundle.track(source, "file") as item:
        file = bundle.folder.read(source)
        is_microagent = path.suffix == ".md" and path.name != "README.md"
        if bundle.dialect or (
            bundle.is_plugin and len(path.parts) > 1 and not bundle.is_organisation
        ):
            risk = ", and OpenHands would put it in every prompt" if is_microagent else ""
            item.skip(f"it belongs to no skill{risk}")
        elif not is_microagent:
            item.content = Files({f"skills/{relative}": file})
        else:
            item.kind = "microagent"
            _read_microagent(bundle, item, str(path.with_suffix("")))


def _repair_fields(document: MarkdownFile, item: Item) -> None:
    """Repair each frontmatter field for which OpenHands would drop the file."""
    fields, repaired = document.fields, dict(document.fields)
    for key in ("description", "license", "compatibility"):
        if fields.get(key) is not None and not isinstance(fields[key], str):
            repaired[key] = document.text(key)
    triggers = fields.get("triggers", [])
    if not (isinstance(triggers, list) and all(isinstance(each, str) for each in triggers)):
        repaired["triggers"] = document.names("triggers")
    if (globs := plain_globs(document.names("paths"))) != document.names("paths"):
        repaired["paths"] = globs
    if not isinstance(fields.get("metadata"), dict | None):
        repaired["metadata"] = {"value": document.text("metadata")}
    if "inputs" in fields:
        repaired["inputs"] = _normalise_inputs(fields["inputs"], document.names("inputs"))
    if "content" in fields:
        repaired["original-content"] = repaired.pop("content")
    changed = [f"`{key}`" for key in fields if fields[key] != repaired.get(key)]
    item.changes += document.repairs
    if changed:
        item.changes.append(f"{', '.join(changed)} repaired")
    document.fields = repaired


def plain_globs(globs: Iterable[str]) -> list[str]:
    """Return the globs with braces and character classes expanded, since OpenHands has neither."""
    hidden = (
        _LITERAL.sub(lambda found: (found[1] or found[0]).translate(_HIDE), each) for each in globs
    )
    expanded = (each for glob in hidden for each in expand_braces(glob, classes=True))
    plain = [glob.translate(_SHOW).removeprefix("./") for glob in islice(expanded, _MAX_GLOBS + 1)]
    if len(plain) > _MAX_GLOBS:
        raise HandrailError(f"its globs expand past the limit of {_MAX_GLOBS}")
    return list(dict.fromkeys(f"{glob}**" if glob.endswith("/") else glob for glob in plain))


def _read_microagent(bundle: Bundle, item: Item, default_name: str) -> None:
    """Read a microagent, expressing its `type`, which OpenHands now ignores, in other fields."""
    document = bundle.read_markdown(item, item.source)
    name = bundle.assign_name(item, document.text("name") or default_name)
    _repair_fields(document, item)
    kind, fields = document.text("type").lower(), document.fields
    conditions = [key for key in ("triggers", "paths") if fields.get(key)]
    conditions += fields.keys() & {"inputs"}
    path = f"skills/{default_name}.md"
    if kind == "repo" and conditions:
        document.fields = {key: value for key, value in fields.items() if key not in conditions}
        item.changes.append(f"`{conditions[0]}` removed, so that it stays always on")
    elif kind == "task" and "inputs" not in conditions:
        fields["inputs"] = []
        item.changes.append(f"given empty `inputs`, so that it waits for /{name}")
    elif kind == "knowledge" and not conditions:
        fields |= {"name": skill_name(name), "description": document.summary()}
        path = f"skills/{fields['name']}/SKILL.md"
        item.changes.append("made a skill on request, as without triggers it would be always on")
    if bundle.for_plugin and "/" in default_name and not path.endswith("/SKILL.md"):
        document.fields["name"] = name
        path = f"skills/{default_name.replace('/', '-')}.md"
    item.content = Files({path: document.file()})


def _convert_foreign(bundle: Bundle, item: Item, document: MarkdownFile) -> None:
    """Convert another tool's skill or command, and name each field that OpenHands will not read."""
    if bundle.dialect == "claude" and not item.undecodable:
        renumber_arguments(document, item)
    hidden = any(document.fields.get(key) is True for key in HIDDEN_KEYS)
    if item.kind == "skill" and hidden and not document.names("triggers"):
        document.fields["triggers"] = [f"/{item.name}"]
        item.changes.append(f"answers /{item.name}, as the model may not invoke it")
    unread = (key for key in document.fields if key not in _READ_BY_OPENHANDS)
    item.note_unread(unread, "OpenHands ignores its")


def _normalise_inputs(given: object, names: Iterable[str]) -> list[dict[str, object]]:
    if isinstance(given, dict):
        given = [{"name": name, "description": text} for name, text in given.items()]
    inputs = []
    for each in given if isinstance(given, list) else names:
        entry = each if isinstance(each, dict) else {"name": each}
        inputs.append(entry | {key: str(entry.get(key) or "") for key in ("name", "description")})
    return inputs


def _is_skill_file(name: str) -> bool:
    return name.rpartition("/")[2].lower() == "skill.md"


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
            left_out = (change for change in item.changes if " left out, " in change)
            item.skip("; ".join(["it has no text of its own", *left_out]))
        elif any(text in other for other in earlier):
            item.changes.append("its text is already included")
        else:
            item.content = Instructions(text, folder)


def read_rules(bundle: Bundle, top: str, scope: str = "") -> None:
    """Read the rules below `top`. `scope` is the subfolder that they apply to, with its slash."""
    read_markdown_files(bundle, top, "rule", partial(_read_rule, scope=scope))


def read_commands(bundle: Bundle, top: str) -> None:
    read_markdown_files(bundle, top, "command", _read_command)


def read_markdown_files(bundle: Bundle, top: str, kind: str, read: _Reader) -> None:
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
    read = (
        "description",
        "alwaysApply",
        *(() if always else ("paths" if document.names("paths") else "globs",)),
    )
    item.note_unread(
        key for key, value in document.fields.items() if key not in read and value is not None
    )
    if globs != given:
        item.changes.append("globs spelled out for OpenHands")
    if negated := [glob for glob in globs if glob.startswith("!")]:
        item.changes.append(f"OpenHands cannot exclude {', '.join(negated)}")
        globs = [glob for glob in globs if glob not in negated] or ["**"]
    if scope and (globs or always):
        globs = [scope + (glob if "/" in glob else f"**/{glob}") for glob in globs or ["**/*"]]
    fields: dict[str, object] = {"name": name}
    path = f"skills/{name}.md"
    if description := document.text("description"):
        fields["description"] = description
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
        if bundle.dialect:
            _convert_foreign(bundle, item, document)
        item.content = Files({f"commands/{item.name}.md": document.file()})
        return
    typed = stem.rpartition("/")[2]
    name = bundle.assign_name(item, skill_name(stem))
    triggers = dict.fromkeys(f"/{each}" for each in (typed, stem.replace("/", ":")))
    fields = {"name": name, "description": document.summary() or name, "triggers": list(triggers)}
    if hint := document.text("argument-hint"):
        fields["argument-hint"] = hint
    item.note_unread(
        key for key in ("name", "triggers") if document.fields.get(key, fields[key]) != fields[key]
    )
    document.fields = fields | document.fields | fields  # ours come first, and override
    if bundle.dialect:
        _convert_foreign(bundle, item, document)
    _repair_fields(document, item)
    if _ARGUMENT.search(document.body):
        explanation = f"An unfilled placeholder above stands for what the user typed after /{typed}"
        document.body += f"\n\n{explanation}."
        item.changes.append("a last line explains its arguments, which OpenHands does not fill in")
    item.content = Files({f"skills/{name}/SKILL.md": document.file()})


def _inline_imports(bundle: Bundle, item: Item, source: str, text: str, seen: set[str]) -> str:
    """Append each `@file` that Claude Code would import. OpenHands has no imports."""
    for mention in mentions(text):
        path = posixpath.normpath(posixpath.join(posixpath.dirname(source), mention))
        if path.startswith(("..", "/")) or mention.startswith("~"):
            item.note(f"@{mention} left out, as it is outside the project")
            continue
        if not bundle.folder.has(path):
            if path.endswith((".md", ".mdc", ".txt")) or bundle.folder.has_folder(path):
                item.note(f"@{mention} left out, as there is no such file")
            continue
        text = re.sub(rf"^@{re.escape(mention)}[ \t]*$\n?", "", text, flags=re.MULTILINE)
        if bundle.in_place and posixpath.basename(path) == "AGENTS.md":
            bundle.imports_agents_md.add(posixpath.dirname(path))
        elif bundle.folder.private and is_secret_file(path):
            item.note(f"@{mention} left out, as it is a file for secrets")
        elif reason := bundle.folder.leaves_out(path):
            item.note(f"@{mention} left out, as {reason}")
        elif path not in seen:
            seen.add(path)
            item.changes.append(f"@{mention} included")
            imported = _inline_imports(bundle, item, path, bundle.folder.text(path), seen)
            text = f"{text.rstrip()}\n\n{imported}"
    return text
