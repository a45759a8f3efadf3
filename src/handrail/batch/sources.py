"""Getting a source ready for a worker, which may share no disk with us. It is only ever read."""

import os
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from handrail.agent.confinement import hidden
from handrail.agent.tree_state import describe_tree
from handrail.batch import trust
from handrail.batch.clone import FETCHED, clones_folder, fetch, list_files, public
from handrail.batch.job import Origin
from handrail.edits.files import MAX_BYTES, snapshot
from handrail.errors import HandrailError
from handrail.git import GitError, git
from handrail.ship.sources import parse, parse_remote


def canonical(source: str) -> str:
    """Return a source's public name, which is the same from any working directory."""
    return public(source) if parse_remote(source) else os.path.realpath(os.path.expanduser(source))


def locate(source: str | None, *, travels: bool, timeout: float) -> Origin:
    """Return where to get a source. If it `travels`, that needs no file or token of ours."""
    if source is None:
        return Origin()
    parsed = parse(source)
    if parsed.git:
        origin = Origin(location=parsed.location, ref=parsed.ref or "HEAD", folder=parsed.path)
    elif (path := Path(parsed.location)).is_dir():
        origin = replace(_in_repository(path) or _plain_folder(path), trusted=trust.granted(path))
    else:
        raise HandrailError(f"{source} is a file, not a folder.")
    is_ours = origin.location.startswith(("/", "file:")) or parsed != parsed.public()
    return _bundled(origin, timeout) if travels and is_ours else origin


def _in_repository(path: Path) -> Origin | None:
    try:
        top = git(path, "rev-parse", "--show-toplevel", "--verify", "HEAD:./").rsplit("\n", 2)[0]
    except GitError:
        return None
    has_changes = len(describe_tree(path).splitlines()) > 1
    notes = ("The source's uncommitted changes are not in the clone.",) * has_changes
    return Origin(location=top, folder=str(path.relative_to(top)), notes=notes)


def _plain_folder(path: Path) -> Origin:
    # Once it is committed, the sandbox would not hide a secret file.
    secrets = {str(each.relative_to(path)) for each in hidden.secret_files(hidden.walk(path), path)}
    names = set(list_files(path))
    if sum((path / name).lstat().st_size for name in names) > MAX_BYTES:
        raise HandrailError(f"{path} is in no git commit, and is over the limit of 256 MiB.")
    files = {name: file for name in names - secrets if (file := snapshot(path / name))}
    without = f", without {', '.join(sorted(names & secrets))}" if names & secrets else ""
    return Origin(
        files=files, notes=(f"The source is in no git commit, so it was copied{without}.",)
    )


def _bundled(origin: Origin, timeout: float) -> Origin:
    with TemporaryDirectory(dir=clones_folder()) as scratch:
        folder = Path(scratch)
        fetch(origin, folder, timeout)
        git(folder, "bundle", "create", "--quiet", "bundle", FETCHED, "--tags")
        ends = folder / ".git/shallow"
        bundle, shallow = (folder / "bundle").read_bytes(), ends.exists() and ends.read_bytes()
    return replace(origin, location="", ref=FETCHED, bundle=bundle, shallow=shallow or b"")
