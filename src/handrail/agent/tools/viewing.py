"""Showing a file, a folder or an image to the model."""

from pathlib import Path

from handrail.agent.images import MAX_IMAGE, data_url
from handrail.agent.tools.base import Output, ToolError
from handrail.agent.tools.textfile import TextFile
from handrail.agent.workspace import Workspace, WorkspaceError
from handrail.encoding import escape_bad_bytes
from handrail.encoding import lines as lines_of

MAX_VIEW = 24_000  # characters
MAX_LINE = 2_000
MAX_ENTRIES = 300


def view(
    workspace: Workspace, path: Path, span: list[int] | None = None, encoding: str | None = None
) -> Output:
    """Return what is at `path`. `span` is the first and the last line, or -1 for the end."""
    if workspace.is_folder(path):
        return Output(escape_bad_bytes(_list_folder(workspace, path)))
    data = workspace.read(path).data
    if image := data_url(data):
        if len(image) > MAX_IMAGE:
            raise ToolError(f"{path} is over the 3.75 MiB that models take for an image.")
        return Output(f"The image {path}.", images=(image,))
    file = TextFile.decode(path, data, encoding)
    lines = lines_of(file.shown)
    if not lines:
        return Output(f"{path} is empty.")
    match span or [1, -1]:
        case [first, last] if 1 <= first <= len(lines) and (last == -1 or last >= first):
            text = numbered(lines, first, len(lines) if last == -1 else last)
            return Output(text, note=file.note)
    raise ToolError(f"view_range must be [first, last] within lines 1 to {len(lines)}.")


def numbered(lines: list[str], first: int, last: int) -> str:
    shown, size = [], 0
    for number, line in enumerate(lines[first - 1 : last], first):
        if size > MAX_VIEW:
            shown.append(f"[{len(lines)} lines in all. Go on with view_range [{number}, -1].]")
            break
        text = line.rstrip("\r\n")
        if len(text) > MAX_LINE:
            text = f"{text[:MAX_LINE]}[… {len(text) - MAX_LINE:,} more characters on this line]"
        shown.append(f"{number:6}\t{text}")
        size += len(shown[-1])
    return "\n".join(shown)


def _list_folder(workspace: Workspace, folder: Path) -> str:
    """List two levels, or one if that is too much. Hidden folders are not opened."""
    top = workspace.list_folder(folder)
    names = []
    for name in top:
        names.append(name)
        if name.endswith("/") and not name.startswith("."):
            try:
                names += [name + child for child in workspace.list_folder(folder / name)]
            except (PermissionError, WorkspaceError):
                names.append(f"{name}[not readable]")
    if len(names) > MAX_ENTRIES:
        names = top
    more = [f"[{len(names) - MAX_ENTRIES} more]"] if len(names) > MAX_ENTRIES else []
    return "\n".join([f"{folder}/", *names[:MAX_ENTRIES], *more])
