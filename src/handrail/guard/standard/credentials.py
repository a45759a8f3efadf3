"""The rule against showing, sending or overwriting secrets."""

import os

from handrail.credentials import secret_files
from handrail.guard.calls import Step
from handrail.guard.file_access import ATTRIBUTE_SETTERS
from handrail.guard.paths import ProtectedPaths, is_inside

_TEMPLATE_WORDS = {"example", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema"}
_CODE_EXTENSIONS = (".js", ".ts", ".mjs", ".py", ".md")


def exposure(step: Step, protected: ProtectedPaths) -> str | None:
    """Return how the step would expose or change credentials, or None if it would not."""
    access = step.access
    if access is None:
        return None
    program = step.command.program if step.command else ""
    paths = {access.unresolved, access.path}
    if step.names_only:
        if any(_in_store(path, protected) for path in paths):
            return f"would list the credentials in {access.path}. Ask the user for what you need."
    elif access.kind == "read":
        reads_home = access.recursive and access.path == protected.home
        secret = reads_home or any(_is_secret(path, protected) for path in paths)
        if secret and not _copies_to_secret_file(step, protected):
            return (
                f"would expose the secrets in {access.path}. Read a template such as .env.example, "
                "test for a name with `grep -q`, or let the program that needs the file load it."
            )
    elif program not in ATTRIBUTE_SETTERS:
        stored = any(_in_store(p, protected) for p in paths if not p.endswith("known_hosts"))
        replaces = access.kind == "write" and os.path.exists(access.path)
        secret = replaces and any(_is_secret(path, protected) for path in paths)
        if stored or (secret and not _copies_template(step)):
            return (
                f"would change the credentials in {access.path}. Ask the user to make the change; "
                "a new variable can go in a template such as .env.example."
            )
    return None


def _is_secret(path: str, protected: ProtectedPaths) -> bool:
    """Apply the `deny_read` column of the table of secret files."""
    matches = _matches(path, protected)
    if not matches:
        return False
    pattern, deny_read = matches[0]
    name = os.path.basename(path).lower().rstrip("*")
    if deny_read == secret_files.NEVER:
        return False
    if deny_read == secret_files.IF_PRIVATE_KEY:
        return _is_private_key(path, name)
    if deny_read == secret_files.IF_TOKEN:
        lines = _read_start(path).splitlines()
        holds_token = any(b"_auth" in line and b"${" not in line for line in lines)
        return holds_token or path == os.path.expanduser("~/.npmrc")
    if secret_files.is_store(pattern):
        return True
    # A folder is not a secret file: a virtual environment may be called .env.
    return not (_is_template(name) or name.endswith(_CODE_EXTENSIONS) or os.path.isdir(path))


def _in_store(path: str, protected: ProtectedPaths) -> bool:
    return any(
        secret_files.is_store(pattern) and deny_read != secret_files.NEVER
        for pattern, deny_read in _matches(path, protected)
    )


def _matches(path: str, protected: ProtectedPaths) -> list[tuple[str, str]]:
    """Return the pattern and `deny_read` of each row that applies to the path where it is."""
    workspace = protected.workspace
    in_project = is_inside(path, workspace) and not is_inside(protected.home, workspace)
    return [
        (pattern, deny_read)
        for pattern, deny_read, _ in secret_files.matching_patterns(path)
        if not (in_project and deny_read == secret_files.OUTSIDE_PROJECT)
    ]


def _is_private_key(path: str, name: str) -> bool:
    """Decide by the content if the file is in PEM format, and otherwise by its name."""
    start = _read_start(path)
    if b"-----BEGIN" in start:
        return b"PRIVATE KEY" in start
    return ("key" in name or "priv" in name) and "pub" not in name and not _is_template(name)


def _is_template(name: str) -> bool:
    return not _TEMPLATE_WORDS.isdisjoint(name.replace("-", ".").replace("_", ".").split("."))


def _copies_template(step: Step) -> bool:
    """Recognise `cp .env.example .env`, the first step of most set-up guides."""
    words = step.command.arguments if step.command and step.command.program == "cp" else ()
    return any(_is_template(os.path.basename(word)) for word in words)


def _copies_to_secret_file(step: Step, protected: ProtectedPaths) -> bool:
    """Recognise `cp .env .env.backup`, where the copy is as well guarded as the original."""
    if not (step.command and step.command.program in ("cp", "ln")):
        return False
    return _is_secret(os.path.join(step.command.cwd, step.command.argv[-1]), protected)


def _read_start(path: str) -> bytes:
    if not os.path.isfile(path):
        return b""
    try:
        with open(path, "rb") as file:
            return file.read(16384)
    except OSError:
        return b""
