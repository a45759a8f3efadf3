"""Rules for files that are meant to steer an agent, and that nothing loads."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from handrail.check.findings import Finding, Place, note, warning
from handrail.check.lines import read_head
from handrail.check.rules.layout import CONVERTED, check_layout, unread_mcp_files
from handrail.config.hooks.files import HOOKS_FILE
from handrail.config.reader import Reader, project_top, real_path
from handrail.config.runtimes import Runtime
from handrail.config.skills.instructions import nested_files
from handrail.config.values import Project
from handrail.places import RECORDER_PLUGIN

# Each tool's files and folders, below the project's top.
_OTHER_TOOLS = {
    "Claude Code": "CLAUDE.local.md .claude/CLAUDE.md .claude/rules .claude/commands "
    ".claude/agents .claude/output-styles .claude/settings.json .claude/settings.local.json",
    "Cursor": ".cursor/rules .cursor/commands .cursor/agents .cursor/skills .cursor/hooks.json "
    ".cursor/mcp.json .cursorignore",
    "GitHub Copilot": ".github/copilot-instructions.md .github/instructions .github/prompts "
    ".github/agents .github/chatmodes .github/skills .github/hooks .vscode/mcp.json",
    "Codex": "AGENTS.override.md .codex",
    "Gemini": ".gemini .agent",
    "Windsurf": ".windsurfrules .windsurf",
    "Cline": ".clinerules",
    "Roo Code": ".roorules .roomodes .roo",
    "Kilo Code": ".kilocode",
    "Kiro": ".kiro/steering .kiro/hooks",
    "OpenCode": "opencode.json .opencode",
    "Goose": ".goosehints .goose/recipes",
    "Junie": ".junie",
    "Continue": ".continuerules .continue",
    "Amazon Q": ".amazonq",
    "Augment": ".augment-guidelines .augment",
    "Trae": ".trae",
    "Aider": ".aider.conf.yml",
    "Qwen Code": "QWEN.md .qwen",
    "Warp": "WARP.md",
    "Spec Kit": ".specify/memory .specify/constitution.md",
    "Zed": ".rules",
    "Factory": ".factory",
    "Crush": "CRUSH.md",
    "Devin": ".devin",
    "JetBrains AI": ".aiassistant",
    "Firebase Studio": ".idx/airules.md",
}
_IN_SETTINGS_FOLDERS = (
    *(".openhands/AGENTS.md", ".agents/AGENTS.md"),
    *(".claude/CLAUDE.md", ".codex/AGENTS.md", ".gemini/GEMINI.md"),
)
_CONVERTIBLE = {"Claude Code": "claude", "Cursor": "cursor"}
_TEXT = (".md", ".mdc", ".markdown", ".txt", ".json", ".jsonc", ".yaml", ".yml", ".toml")
_SCRIPTS = (".sh", ".bash", ".py", ".js")
_STEERING_NAME = re.compile(
    r"(?i)instruction|rules|guideline|prompt|agent|claude|repo\b|hook|setup|pre.?commit|skill"
)
# OpenHands' own folders, and the names that people guess for them and for AGENTS.md.
_OURS = re.compile(
    r"(?i:\.(agents|microagents|open[-_]?hands?([-_.]?(md|instructions|rules))*))"
    r"|OPENHANDS\.md|AGENTS(\.(txt|mdc|markdown))?"
)
_MAX_FILES = 1000  # of one folder


def unread_files(project: Project, runtime: Runtime, reader: Reader) -> list[Finding]:
    """Report each such file once, by the rule that knows most about it."""
    root = project.root
    found = [*check_layout(root, project.files), *unread_mcp_files(root, project.files)]
    found += _above_folder(project, runtime)
    if root == real_path(Path.home()):  # where these folders hold each tool's own state
        return found
    seen = {*project.files, *(one.path for one in found)}
    # In git, `.claude/CLAUDE.md` and its like do load, but as rules for that folder alone.
    narrowed = {root / name for name in _IN_SETTINGS_FOLDERS} & project.files.keys()
    found += (one for one in _of_other_tools(root, reader) if one.path not in seen - narrowed)
    for path in sorted(narrowed - {one.path for one in found}):
        name = str(path.relative_to(root))
        if not any(name.encode() in read_head(root / top) for top in ("AGENTS.md", "CLAUDE.md")):
            message = f"Here it is at most a rule for the files in `{path.parent.name}`."
            found.append(warning("wrong-folder", Place(path), message, "Move it to AGENTS.md."))
    return [*found, *_unknown(project, reader, seen)]


def _inert_note(code: str, path: Path, message: str, fix: str) -> Finding:
    return Finding(code, "note", path, 1, message, fix, "inert")


def _above_folder(project: Project, runtime: Runtime) -> Iterator[Finding]:
    if (top := project_top(project.root)) == project.root:
        return
    hooks = top / HOOKS_FILE
    is_recorder = os.path.isdir(top / RECORDER_PLUGIN) and not re.search(
        rb'"(command|prompt)":(?!.*handrail-hook)', read_head(hooks)
    )
    if os.path.isfile(hooks) and not (is_recorder and runtime.discovers_plugins):
        message = "Started in this subfolder, OpenHands runs none of the hooks in this file."
        fix = "Start it at the top, or move them to a plugin in .agents/plugins."
        if hooks in project.files:
            yield note("repository-file-unread", Place(hooks), message, fix)
        elif os.path.exists(project.root / HOOKS_FILE):  # a project in its own right
            yield _inert_note("repository-file-unread", hooks, message, fix)
        else:
            yield warning("repository-file-unread", Place(hooks), message, fix, "inert")
    patterns = (".agents/agents/*.md", ".openhands/agents/*.md", ".mcp.json")
    for path in sorted(path for pattern in patterns for path in top.glob(pattern)):
        message = "An agent that is started in this subfolder does not read this file."
        yield _inert_note(
            "repository-file-unread",
            path,
            message,
            "Start it at the top, or move this to a plugin.",
        )


def _of_other_tools(root: Path, reader: Reader) -> Iterator[Finding]:
    present = reader.listing(root)
    rules = (os.path.relpath(path, root) for path in nested_files(root, reader))
    nested = [name for name in rules if "/.cursor/rules/" in name]
    for tool, usual in _OTHER_TOOLS.items():
        names = [*usual.split(), *(nested if tool == "Cursor" else ())]
        for name in (name for name in names if name.partition("/")[0] in present):
            fix = "Copy what the agent should know to AGENTS.md, or to a skill in .agents/skills."
            if source := _CONVERTIBLE.get(tool):
                fix = f"`handrail convert --from {source}` converts it."
                if f'"{source}":'.encode() in read_head(root / CONVERTED):
                    fix = f"After a change, run `handrail convert --from {source}` again."
            message = f"`{name}` is for {tool}. OpenHands and Handrail do not read it."
            for path in _files(root / name, reader):
                yield _inert_note("other-tool-file", path, message, fix)


def _files(top: Path, reader: Reader, suffixes: tuple[str, ...] = _TEXT) -> list[Path]:
    """Return `top` if it is a file, or else its files of these kinds, a skill counting as one."""
    if os.path.islink(top) or not os.path.isdir(top):
        return [top] if os.path.isfile(top) else []
    files = list(islice(reader.walk(top), _MAX_FILES))
    skills = {path.parent for path in files if path.name.lower() == "skill.md"}
    return sorted(
        path
        for path in files
        if path.suffix.lower() in suffixes
        and not re.match(r"(?i)\.|readme|licen[sc]e|changelog", path.name)
        and "node_modules" not in path.relative_to(top).parts
        and (path.name.lower() == "skill.md" or skills.isdisjoint(path.parents))
    )


def _unknown(project: Project, reader: Reader, seen: set[Path]) -> Iterator[Finding]:
    """Report what lies in OpenHands' own folders, if nothing loads it or refers to it."""
    root = project.root
    tops = [root / name for name in sorted(reader.listing(root)) if _OURS.fullmatch(name)]
    files = [path for top in tops for path in _files(top, reader, (*_TEXT, *_SCRIPTS))]
    unread = [
        path
        for path in files
        if seen.isdisjoint((path, *path.parents))
        and path.relative_to(root).parts[1:2] not in (("plugins",), ("support",))  # `add` wrote it
    ]
    if not unread:
        return
    scripts = [path for path in files if path.suffix in _SCRIPTS]
    texts = {path: read_head(path) for path in (*project.files, *scripts)}
    for path in unread:
        name = path.relative_to(root)
        mention = re.compile(os.fsencode(_mention_of(name)))
        if any(mention.search(text) for other, text in texts.items() if other != path):
            continue
        message = "OpenHands does not read this file, and no file that it reads refers to it."
        fix = (
            f"Run it from {HOOKS_FILE}, or name it setup.sh or pre-commit.sh."
            if path.suffix in _SCRIPTS
            else "Rules go in AGENTS.md, skills in .agents/skills, agents in .agents/agents."
        )
        is_spare = path.suffix in _SCRIPTS and project.hooks and path.parent.name == "hooks"
        in_skills = name.parts[1:2] == ("skills",) and path.suffix not in (".txt", ".yaml", ".yml")
        is_steering = _STEERING_NAME.search("/".join(name.parts[1:]) or name.name)
        if is_steering and not (is_spare or in_skills):
            yield warning("file-unread", Place(path), message, fix, "inert")
        else:
            yield _inert_note("file-unread", path, message, fix)


def _mention_of(name: Path) -> str:
    """Return a pattern for a reference to a file: by its name, as a module, or by its folder."""
    forms = [re.escape(name.name), rf"(import|from) {re.escape(name.stem)}\b"]
    if len(name.parts) > 2:
        forms.append(rf"{re.escape(str(name.parent))}/?(?![\w/.-]*\w)")
    return "|".join(forms)
