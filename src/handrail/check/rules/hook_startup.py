"""Rules for hook commands and scripts that cannot start, or start only on one machine."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from handrail.check.findings import Finding, Place, error, warning
from handrail.check.lines import read_head
from handrail.check.rules.hook_analysis import HookAnalysis
from handrail.check.rules.tasks import what_is_missing
from handrail.check.scripts.analyse import shebang
from handrail.check.scripts.facts import UNKNOWN, Call, Mention
from handrail.check.scripts.programs import language_of
from handrail.config.context import label
from handrail.text import closest

# A fresh checkout lacks these, and that is no mistake.
_DEPENDENCY_FOLDERS = {"node_modules", ".venv", "venv", "vendor", ".tox"}
_BUILD_FOLDERS = {*_DEPENDENCY_FOLDERS, "dist", "build", "target", ".git"}
_UNPACKS = re.compile(r"\b(git clone|gh repo clone|unzip|tar +-?\w*x)")
_ONE_MACHINE = re.compile(
    r"/(Users|home)/(?!openhands/|linuxbrew/)[\w.-]+/|/(root|opt/homebrew|Volumes|mnt/[a-z])/"
    r"|[A-Z]:[\\/]"
)


def check_startup(analysis: HookAnalysis) -> Iterator[Finding]:
    for call in analysis.facts.calls:
        if isinstance(call.target, Path) and analysis.location.owns(call.target):
            if os.path.isfile(call.target):
                yield from _check_file(analysis, call, call.target)
            elif not (_is_found_otherwise(call, call.target) or _is_fetched(analysis, call.target)):
                yield _missing_script(analysis, call, call.target)
    yield from _check_tasks(analysis)
    yield from _check_bare_name(analysis)
    yield from _check_plugin_paths(analysis)
    yield from _check_machine_paths(analysis)
    for mistake in analysis.facts.syntax_errors:
        message = f"This does not parse ({mistake.text}), so {analysis.outcome(mistake.status)}."
        yield error("script-syntax", mistake.place, message, "Correct the syntax.", "inert")
    for place, uses in _list_by_file(analysis.facts.bashisms).items():
        yield warning(
            "script-bashism",
            place,
            f"This runs under /bin/sh, which on Debian and Ubuntu does not have {uses}.",
            "Put the code in a script that starts with `#!/usr/bin/env bash`, and run it directly.",
        )


def _check_tasks(analysis: HookAnalysis) -> Iterator[Finding]:
    """Report a missing target, script or file, where it breaks a setup or holds the agent."""
    is_gate = analysis.hook.event == "Stop" and analysis.denies
    for command in analysis.facts.commands if is_gate or analysis.failure else ():
        lack = what_is_missing(command, "\n".join(analysis.facts.code))
        if not lack or command.failure == "dismissed":
            continue
        message, fix = (
            f"`{command.line}` always fails, since {lack}",
            "Add it, or correct the name.",
        )
        if not is_gate:
            yield warning("script-missing", command.place, f"{message}.", fix)
        elif command.failure == "tested":
            yield warning(
                "stop-never-passes", command.place, f"{message}, so {analysis.outcome(2)}.", fix
            )


def _is_found_otherwise(call: Call, path: Path) -> bool:
    """Return whether a missing file is built before it runs, or its interpreter adds a suffix."""
    endings = {"javascript": (".js", "/index.js", "/package.json"), "python": ("/__main__.py",)}
    completions = endings.get(language_of(call.interpreter or "") or "", ())
    is_built = not _BUILD_FOLDERS.isdisjoint(Path(call.written).parts[-5:])
    return call.optional or is_built or any(os.path.isfile(f"{path}{end}") for end in completions)


def _is_fetched(analysis: HookAnalysis, path: Path) -> bool:
    """Return whether a missing file's folder may be one that the script clones or unpacks."""
    return not os.path.isdir(path.parent) and any(map(_UNPACKS.search, analysis.facts.code))


def _check_bare_name(analysis: HookAnalysis) -> Iterator[Finding]:
    """Report a command such as `guard.sh`, which the shell looks for only on PATH."""
    name, project = analysis.hook.command.partition(" ")[0], analysis.location.project
    if project is None or not re.fullmatch(r"[\w.-]+\.(sh|py|js)", name):
        return
    for path in (f"./{name}", f".openhands/hooks/{name}", f".openhands/{name}"):
        if os.path.isfile(project / path):
            message = f"The shell looks for `{name}` only on PATH, so {analysis.outcome()}."
            yield warning("script-missing", analysis.place, message, f"Did you mean `{path}`?")
            return


def _list_by_file(mentions: list[Mention]) -> dict[Place, str]:
    first = {mention.place.path: mention.place for mention in reversed(mentions)}
    return {
        place: ", ".join(dict.fromkeys(f"`{m.text}`" for m in mentions if m.place.path == path))
        for path, place in first.items()
    }


def _missing_script(analysis: HookAnalysis, call: Call, path: Path) -> Finding:
    name = label(path, analysis.location.project or analysis.location.plugin or analysis.place.path)
    language = language_of(call.interpreter or "")
    message = f"`{name}` {'is a folder' if os.path.isdir(path) else 'does not exist'}"
    if not call.sets_status or analysis.failure:
        message += ", so that step fails."
    elif language == "python":
        message += f". Python then exits with 2, which is a denial: {analysis.outcome(2)}."
    elif language == "sh":
        message += ", so the hook fails. In dash it fails with 2, which is a denial."
    else:
        message += f", so {analysis.outcome()}."
    folders = [path.parent, analysis.place.path.parent, analysis.place.path.parent / "hooks"]
    nearby = {
        entry: os.path.relpath(folder / entry, call.folder or folder)
        for folder in reversed(folders)
        if os.path.isdir(folder)
        for entry in os.listdir(folder)
    }
    close = closest(path.name, nearby)
    fix = f"Did you mean `{nearby[close]}`?" if close else "Add the script, or remove the hook."
    if not (call.always or call.place == analysis.place):
        return warning("script-missing", call.place, message, fix)
    is_whole_hook = call.sets_status and len(analysis.facts.calls) == 1
    is_inert = is_whole_hook and language not in ("python", "sh")
    return error("script-missing", call.place, message, fix, "inert" if is_inert else "degraded")


def _check_file(analysis: HookAnalysis, call: Call, path: Path) -> Iterator[Finding]:
    data, at, outcome = read_head(path), Place(path), analysis.outcome()
    is_direct = call.interpreter is None
    if is_direct and not path.stat().st_mode & 0o100 and not call.optional:
        message = f"The script has no run bit, so the shell exits with 126 and {outcome}."
        fix = "Run `chmod +x` on it, and commit the change of mode."
        yield error("script-not-executable", at, message, fix, "inert")
    first_line = data.partition(b"\n")[0]
    is_sourced = call.interpreter in (".", "source")
    in_shell = is_sourced or language_of(call.interpreter or "") in ("sh", "bash")
    if first_line.endswith(b"\r") and (in_shell or (is_direct and shebang(data))):
        cause = "the shell misreads every line" if in_shell else "its interpreter is not found"
        message = f"The script has Windows line ends, so {cause} and the hook fails."
        fix = "Save it with LF line ends, and keep them with `eol=lf` in .gitattributes."
        yield error("script-line-ends", at, message, fix, "inert")
    if in_shell and data.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")):
        message = "The shell takes the byte order mark for part of a command, which is not found."
        yield error("script-encoding", at, message, "Save it as UTF-8 without a BOM.")
    if not is_direct:
        return
    if data.startswith((b"\xef\xbb\xbf#!", b"\xff\xfe#\0!\0", b"\xfe\xff\0#\0!")):
        message = "A byte order mark hides the `#!` line, so /bin/sh runs the file in its place."
        yield error("script-encoding", at, message, "Save it as UTF-8 without a BOM.")
    elif not shebang(data) and language_of(path.suffix) in ("python", "javascript"):
        message = "Line 1 is no `#!` line, so /bin/sh runs the file as a shell script, and fails."
        program = "python3" if path.suffix == ".py" else "node"
        yield error("script-no-shebang", at, message, f"Start it with `#!/usr/bin/env {program}`.")
    elif (words := shebang(data)) and not analysis.location.home:
        yield from _check_machine_path(Mention(at, words[0]))


def _check_plugin_paths(analysis: HookAnalysis) -> Iterator[Finding]:
    """Report a path relative to the plugin, since its hooks run in the user's project."""
    plugin, project = analysis.location.plugin, analysis.location.project
    if plugin is None or project is not None:
        return
    for path in (one.text for one in analysis.facts.paths if one.place == analysis.place):
        is_relative = not re.match(rf"[/$~{UNKNOWN}]|$", path)
        if is_relative and os.path.isfile(plugin / path):
            cause = "Hooks run in the user's project, not in the plugin"
            message = f"{cause}, so `{path}` is not found there."
            fix = "Put the code in the command itself, or install it as a program on PATH."
            yield error("plugin-relative-script", analysis.place, message, fix)
            return


def _check_machine_paths(analysis: HookAnalysis) -> Iterator[Finding]:
    facts, project = analysis.facts, analysis.location.project
    # Windows paths are taken from the command as written, since the shell drops backslashes.
    windows = re.findall(r"\b[A-Z]:\\[^\s\"']+", analysis.hook.command)
    for mention in [*facts.paths, *(Mention(analysis.place, path) for path in windows)]:
        # A path that was computed, from `$PWD` say, is not one that the author wrote.
        if not facts.mentions(mention.text):
            continue
        if project and (checkout := _checkout_prefix(mention.text, project)):
            yield warning(
                "machine-specific-path",
                mention.place,
                f"`{checkout}` is where one checkout happens to be; the hook fails in any other.",
                'Write "$OPENHANDS_PROJECT_DIR" instead.',
            )
        elif not analysis.location.home:
            yield from _check_machine_path(mention)


def _checkout_prefix(path: str, project: Path) -> str | None:
    """Return the start of an absolute path, if the rest of it is a path in the project."""
    if path.startswith(f"{project}/"):
        return str(project)
    start = re.match(r"(/.+)/(\.(?:openhands|agents|claude)/.+)", path)
    return start[1] if start and os.path.exists(project / start[2]) else None


def _check_machine_path(mention: Mention) -> Iterator[Finding]:
    if _ONE_MACHINE.match(mention.text) and not re.search(r"[*?]", mention.text):
        message = f"`{mention.text}` belongs to one machine, so the hook fails for everyone else."
        fix = 'Use a path under "$OPENHANDS_PROJECT_DIR" or "$HOME", or a program on PATH.'
        yield warning("machine-specific-path", mention.place, message, fix)
