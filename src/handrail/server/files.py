"""The routes under /api/file and /api/git."""

import asyncio
from pathlib import Path

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from handrail.agent.workspace import Workspace
from handrail.hooks.payloads import tool_response
from handrail.process.runner import KEPT_BYTES
from handrail.server.access import Access, open_access
from handrail.server.conversations import get_host
from handrail.server.settings import MAX_FILE
from handrail.toolcalls.names import FILE_EDITOR

_FORM_OVERHEAD = 4096  # bytes
_STATUSES = {"A": "ADDED", "D": "DELETED"}
# What changes are measured from: the upstream branch, the last commit, or nothing.
_BASE = """
    git rev-parse --git-dir >/dev/null || exit
    base=$(git merge-base HEAD @{upstream} 2>/dev/null || git rev-parse -q --verify HEAD ||
           git hash-object -t tree /dev/null)
"""
_CHANGES = """
    git diff --name-status --no-renames --relative -z "$base" -- . &&
    git ls-files --others --exclude-standard -z | xargs -0 -r printf 'A\\0%s\\0'
"""
_ORIGINAL = 'if git cat-file -e "$base:./$1" 2>/dev/null; then git cat-file blob "$base:./$1"; fi'


async def _upload(request: Request) -> Response:
    path = _path(request)
    async with request.form(max_files=1) as form:
        if not isinstance(file := form.get("file"), UploadFile):
            raise HTTPException(422, "The form has no field named file.")
        data = await file.read()
    async with open_access(get_host(request), path.parent) as access:
        call = await access.require(FILE_EDITOR, command="create", path=str(path))
        if beyond := await asyncio.to_thread(access.workspace.escalation, [str(path)]):
            raise HTTPException(403, f"The sandbox does not allow this: {beyond.reason}")
        await asyncio.to_thread(access.workspace.write, path, data)
        access.log_result(call, tool_response("FileEditor", f"Uploaded {len(data)} bytes."))
    return JSONResponse({"success": True, "file_size": len(data)})


async def _download(request: Request) -> Response:
    if not (path := _path(request)).is_file():
        raise HTTPException(404, f"{path} is not a file.")
    async with open_access(get_host(request), path.parent) as access:
        await _require_readable(access, path)
        return Response(await _read(access.workspace, path), media_type="application/octet-stream")


async def _changes(request: Request) -> Response:
    if not (path := _path(request)).is_dir():
        raise HTTPException(404, f"{path} is not a folder.")
    async with open_access(get_host(request), path) as access:
        words = (await _git(access.workspace, path, _CHANGES)).split("\0")
    changes = sorted(zip(words[1::2], words[::2], strict=False))
    return JSONResponse([{"status": _STATUSES.get(s, "UPDATED"), "path": p} for p, s in changes])


async def _diff(request: Request) -> Response:
    path = _path(request)
    folder = next(each for each in path.parents if each.is_dir())  # the file's may be deleted
    async with open_access(get_host(request), folder) as access:
        await _require_readable(access, path)
        original = await _git(access.workspace, folder, _ORIGINAL, str(path.relative_to(folder)))
        data = await _read(access.workspace, path) if path.exists() else b""
    texts = {"original": original, "modified": data.decode(errors="replace")}
    return JSONResponse({name: text.removesuffix("\n") for name, text in texts.items()})


def _path(request: Request) -> Path:
    settings = get_host(request).settings
    if not (given := request.query_params.get("path")):
        raise HTTPException(422, "The query has no path.")
    if (path := settings.locate(given)) == settings.root and "changes" not in request.url.path:
        raise HTTPException(400, f"{path} is not a file.")
    return path


async def _require_readable(access: Access, path: Path) -> None:
    await access.require(FILE_EDITOR, command="view", path=str(path))
    if not access.workspace.may_read(path):
        raise HTTPException(403, f"The sandbox hides {path}.")


async def _read(workspace: Workspace, path: Path) -> bytes:
    if path.stat().st_size > MAX_FILE:
        raise HTTPException(413, f"{path} is over the limit of {MAX_FILE >> 20} MiB.")
    return (await asyncio.to_thread(workspace.read, path, MAX_FILE)).data


async def _git(workspace: Workspace, cwd: Path, script: str, *arguments: str) -> str:
    """Run git in the sandbox, since a repository's settings can name programs."""
    argv = ["/bin/sh", "-c", f"export GIT_OPTIONAL_LOCKS=0; {_BASE}{script}", "sh", *arguments]
    done = await workspace.run(argv, timeout=60, cwd=cwd)
    if done.exit_code != 0:
        raise HTTPException(400, done.stderr.strip() or "git took too long.")
    if len(done.stdout.encode()) >= 2 * KEPT_BYTES:
        raise HTTPException(413, "git's answer is over the limit of 1 MiB.")
    return done.stdout


ROUTES = [
    Route("/api/file/upload", _upload, methods=["POST"], max_body_size=MAX_FILE + _FORM_OVERHEAD),
    Route("/api/file/download", _download),
    Route("/api/git/changes", _changes),
    Route("/api/git/diff", _diff),
]
