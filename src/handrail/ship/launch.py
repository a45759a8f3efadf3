"""The `/launch` link, with which OpenHands or `handrail web` starts a plugin's conversation."""

import json
import re
from base64 import b64encode
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

from handrail.config.reader import find_repository
from handrail.git import GitError, git


def launch_link(plugin: Path) -> str | None:
    """Return the link for a plugin's folder, or None if no git repository will hold it."""
    top = find_repository(plugin)
    if not top or _answer(top, "check-ignore", "--", f"{plugin}/.plugin/plugin.json"):
        return None
    branch = _answer(top, "branch", "--show-current")
    upstream = _answer(top, "config", f"branch.{branch}.remote")
    remotes = (upstream, "origin", *_answer(top, "remote").split())
    # As it is written, since `git remote get-url` applies `insteadOf`, which may add a token.
    url = next(filter(None, (_answer(top, "config", f"remote.{each}.url") for each in remotes)), "")
    entry = {"source": str(plugin)}
    if ":" in url:  # any other remote is a folder of this machine too
        ref = branch or _answer(top, "rev-parse", "HEAD")
        path = "/".join(plugin.relative_to(top).parts)
        entry = {"source": _without_credentials(url), "ref": ref, "repo_path": path}
    plugins = json.dumps([{key: value for key, value in entry.items() if value}])
    return "/launch?" + urlencode({"plugins": b64encode(plugins.encode())})


def _without_credentials(url: str) -> str:
    """Drop a URL's password and query, and its user, which may be a token, unless SSH needs it."""
    scheme, slashes, rest = url.partition("://")
    if not slashes:
        return url  # git@host:path has no place for either
    has_login = re.match(r"[^/]*(?:@|:(?!\d+/))", rest)  # else any `@` is in the path
    login, _, address = rest.rpartition("@") if has_login else ("", "", rest)
    user = f"{login.partition(':')[0]}@" if login and "ssh" in scheme else ""
    return f"{scheme}://{user}{address.partition('?')[0]}"


def _answer(top: Path, *arguments: str) -> str:
    with suppress(GitError):
        return git(top, *arguments).strip()
    return ""
