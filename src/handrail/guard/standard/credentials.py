"""The rule against showing, sending or overwriting secrets."""

import os

from handrail.guard.calls import Step
from handrail.guard.effects import ATTRIBUTE_SETTERS
from handrail.guard.paths import inside
from handrail.guard.standard.protected_paths import ProtectedPaths

_NAMES = (
    *(".netrc", "_netrc", ".git-credentials", ".pgpass", ".pypirc", ".vault-token", ".my.cnf"),
    *("credentials.json", "application_default_credentials.json", "credentials.tfrc.json"),
)
_KEYS = ("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519")
# Folders and files in a home folder, whoever's it is.
_STORES = (
    *(
        ".ssh",
        ".aws/credentials",
        ".gnupg",
        ".config/gcloud",
        ".password-store",
        "Library/Keychains",
    ),
    *(".kube/config", ".docker/config.json", ".config/gh/hosts.yml", ".cargo/credentials.toml"),
    *(".gem/credentials", ".openhands/agent_settings.json", "etc/shadow", "etc/gshadow"),
)
# A project keeps its task definitions and pipelines under the same names.
_STORES_OUTSIDE_PROJECTS = (".aws", ".azure")
_PUBLIC_IN_STORES = (".pub", "/known_hosts", "/.ssh/config", "/.aws/config", "/authorized_keys")
_TEMPLATE_WORDS = {"example", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema"}
_CODE = (".js", ".ts", ".mjs", ".py", ".md")


def exposure(step: Step, protected: ProtectedPaths) -> str | None:
    access = step.access
    if access is None:
        return None
    program = step.command.program if step.command else ""
    paths = (access.spelled, access.path)
    secret = any(_is_secret(path, protected) for path in paths)
    if access.kind == "read":
        takes_home = access.recursive and access.path == protected.home
        if (takes_home or secret) and not _stays_secret(step, protected):
            return (
                f"would expose the secrets in {access.path}. Read a template such as .env.example, "
                "test for a name with `grep -q`, or let the program that needs the file load it."
            )
    elif program not in ATTRIBUTE_SETTERS:
        stored = any(
            _in_store(path, protected) for path in paths if not path.endswith("known_hosts")
        )
        replaced = access.kind == "write" and os.path.exists(access.path)
        if stored or (replaced and secret and not _from_template(step)):
            return (
                f"would change the credentials in {access.path}. Ask the user to make the change; "
                "a new variable can go in a template such as .env.example."
            )
    return None


def _is_secret(path: str, protected: ProtectedPaths) -> bool:
    if _in_store(path, protected):
        return not path.endswith(_PUBLIC_IN_STORES)
    if path.startswith("/proc/") and path.endswith("/environ"):
        return True
    name = os.path.basename(path).lower().rstrip("*")
    if name.endswith((".pem", ".key")):
        return _is_private_key(path, name)
    # A virtual environment may be called .env.
    if _is_template(name) or name.endswith(_CODE) or os.path.isdir(path):
        return False
    if name == ".npmrc":
        settings = _start_of(path)
        holds_token = any(b"_auth" in line and b"${" not in line for line in settings.splitlines())
        return holds_token or path == os.path.expanduser("~/.npmrc")
    return (
        name in _NAMES
        or name.endswith((".env", ".p12", ".pfx"))
        or name.startswith(".env.")
        or (name.startswith(_KEYS) and not name.endswith(".pub"))
        or (name.replace("_", "-").startswith("service-account") and name.endswith(".json"))
    )


def _is_private_key(path: str, name: str) -> bool:
    """Certificates and public keys have the same endings, so the content decides if it can."""
    start = _start_of(path)
    if b"-----BEGIN" in start:
        return b"PRIVATE KEY" in start
    return ("key" in name or "priv" in name) and "pub" not in name and not _is_template(name)


def _in_store(path: str, protected: ProtectedPaths) -> bool:
    in_project = inside(path, protected.workspace) and not inside(
        protected.home, protected.workspace
    )
    stores = _STORES if in_project else _STORES + _STORES_OUTSIDE_PROJECTS
    return any(f"/{store}/" in f"{path}/" for store in stores)


def _is_template(name: str) -> bool:
    return not _TEMPLATE_WORDS.isdisjoint(name.replace("-", ".").replace("_", ".").split("."))


def _from_template(step: Step) -> bool:
    """`cp .env.example .env`, the first step of most set-up guides."""
    words = step.command.arguments if step.command and step.command.program == "cp" else ()
    return any(_is_template(os.path.basename(word)) for word in words)


def _stays_secret(step: Step, protected: ProtectedPaths) -> bool:
    """`cp .env .env.backup`: the copy is as well guarded as the original."""
    if not (step.command and step.command.program in ("cp", "ln")):
        return False
    return _is_secret(os.path.join(step.command.cwd, step.command.argv[-1]), protected)


def _start_of(path: str) -> bytes:
    if not os.path.isfile(path):
        return b""
    try:
        with open(path, "rb") as file:
            return file.read(16384)
    except OSError:
        return b""
