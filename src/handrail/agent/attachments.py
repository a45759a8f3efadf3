"""`@path` in a message: attaching the file, folder or image, and completing the path."""

import heapq
import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from html import escape
from pathlib import Path

from handrail.agent.tools.base import ToolError
from handrail.agent.tools.viewing import view
from handrail.agent.workspace import Workspace, WorkspaceError
from handrail.encoding import escape_bad_bytes
from handrail.git import GitError, list_unignored_files, list_unignored_files_without_repository
from handrail.guard.judge import AddDefault, judge
from handrail.toolcalls.names import FILE_EDITOR

MAX_ATTACHMENTS = 20
MAX_CHARACTERS = 120_000  # of all the files of one message
MAX_COMPLETIONS = 30
_LISTING_SECONDS = 10  # for which a listing is reused
# Code comes first, so that a mention inside it is passed over.
_MENTION = re.compile(
    r"""(?P<fence>`{3,}|~{3,}).*?(?:(?P=fence)|\Z) | `[^`\n]+`
    | (?<![^\s(\["']) @ (?: "(?P<double>[^"\n]+)" | '(?P<single>[^'\n]+)' | (?P<bare>(?:\\\ |\S)+) )
    """,
    re.DOTALL | re.VERBOSE,
)
_TRAILER = re.compile(r"""(?:[:#]L?\d[\d:L-]*|['\u2019]s)?[.,;:!?)\]"']*$""")  # as in `(@a.py:12),`


@dataclass
class Attachments:
    text: str = ""  # follows the message, for the model
    images: list[str] = field(default_factory=list)  # data URLs
    paths: list[str] = field(default_factory=list)  # of all that was attached, for path rules
    notes: list[str] = field(default_factory=list)  # for the user: what was not, and why


def attach(text: str, workspace: Workspace, default: AddDefault | None = None) -> Attachments:
    """Read what a message mentions. `default` adds the agent's default to the guard's policies."""
    found = Attachments()
    blocks: list[str] = []
    for name in _mentioned(text, workspace):
        try:
            if len(found.paths) >= MAX_ATTACHMENTS or sum(map(len, blocks)) > MAX_CHARACTERS:
                raise ToolError("the message has as many attachments as it can take.")
            path = workspace.locate(name)
            _check_readable(path, workspace, default)
            output = view(workspace, path)
        except (ToolError, WorkspaceError, OSError) as error:
            found.notes.append(escape_bad_bytes(f"@{name} was not attached: {error}"))
            blocks.append(f"[{found.notes[-1]}]")
            continue
        body = "\n".join(filter(None, (output.text, output.note)))
        blocks.append(f'<attachment path="{escape(name)}">\n{body}\n</attachment>')
        found.images += output.images
        found.paths.append(str(path))
        if output.text.endswith(", -1].]"):
            found.notes.append(f"Only the start of @{name} was attached. The agent can read on.")
    found.text = escape_bad_bytes("\n\n".join(blocks))
    return found


def mention(path: str) -> str:
    """Return what to type in order to attach `path`."""
    quote = "'" if '"' in path else '"'
    return f"@{quote}{path}{quote}" if re.search(r"[\s`]", path) else f"@{path}"


def complete(root: Path, prefix: str) -> list[str]:
    """Return the paths that `prefix` may mean, the likeliest first. A folder's ends with `/`."""
    folder, slash, start = prefix.lstrip("\"'").rpartition("/")
    near: list[str] = []
    with suppress(OSError, ValueError), os.scandir(root / os.path.expanduser(folder + slash)) as it:
        names = (entry.name + "/" * entry.is_dir() for entry in it)
        shown = (name for name in names if name != ".git/" and (start or name[0] != "."))
        near = [folder + slash + name for name in shown if name.lower().startswith(start.lower())]
    wanted, found = (folder + slash + start).lower(), []
    if start and not wanted.startswith(("/", "~", "../")):
        listing = _list_paths(root, int(time.monotonic() / _LISTING_SECONDS))
        found = [path for path, lower in listing if wanted in lower]
        if not found and not near:  # its letters in order, as `agcv` for agent/conversation.py
            fuzzy = re.compile("".join(f"[^{c}]*+{c}" for c in map(re.escape, wanted)))
            found = [path for path, lower in listing if fuzzy.match(lower)]

    def rank(path: str) -> tuple[bool, bool, int, str]:
        name = path.rstrip("/").rpartition("/")[2].lower()
        return not name.startswith(start.lower()), start.lower() not in name, len(path), path

    ranked = dict.fromkeys([*sorted(near), *heapq.nsmallest(MAX_COMPLETIONS, found, key=rank)])
    return [path for path in ranked if path.isprintable()][:MAX_COMPLETIONS]


def _mentioned(text: str, workspace: Workspace) -> list[str]:
    """Return the mentions that exist or are clearly paths, unlike `@property` or `@types/node`."""
    names = []
    for match in _MENTION.finditer(text.replace("\0", " ")):
        if quoted := match["double"] or match["single"]:
            names.append(quoted)
        elif match["bare"] and len(bare := match["bare"].replace("\\ ", " ")) < 1000:
            trimmed = _TRAILER.sub("", bare, count=1)
            options = (trimmed, bare) if trimmed else ()
            if name := next((n for n in options if workspace.exists(workspace.locate(n))), None):
                names.append(name)
            elif re.fullmatch(r"[^@(]*/[^@(/]*\.[a-z]\w*", trimmed):
                names.append(trimmed)
    return list(dict.fromkeys(names))


def _check_readable(path: Path, workspace: Workspace, default: AddDefault | None) -> None:
    if Path(os.path.normpath(path)).is_relative_to(workspace.root) and not workspace.contains(path):
        raise ToolError("it is a link that leads out of the project.")
    call = {"tool_name": FILE_EDITOR, "tool_input": {"command": "view", "path": str(path)}}
    verdict = judge({**call, "working_dir": str(workspace.root)}, default=default)
    if verdict and verdict.blocks:
        raise ToolError(f"the guard's rule {verdict.rule} keeps the agent from reading it.")


@lru_cache(maxsize=1)
def _list_paths(root: Path, period: int) -> list[tuple[str, str]]:
    """Return the files that git does not ignore, and their folders, each also in lower case."""
    files: list[str] = []
    for list_files in (list_unignored_files, list_unignored_files_without_repository):
        with suppress(GitError):
            files = files or list_files(root, timeout=1)
    folders = {file.rpartition("/")[0] for file in files}
    above = {f"{each}/" for folder in folders for each in Path(folder, "-").parents[:-1]}
    return [(path, path.lower()) for path in (*files, *above)]
