"""Leaving the variables that hold secrets out of the environment of the agent's shell."""

import re
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase

from handrail.credentials.redaction import is_secret_name, redact

_NEVER_SECRET = ("PATH", "PWD", "OLDPWD", "HOME")
_SWITCHES = ("", "0", "1", "true", "false", "yes", "no", "on", "off")  # as in SKIP_AUTH=1
# Beyond what the log takes for a label: in a variable's name, these words mean little else.
_SECRET_WORDS = {
    *("token", "secret", "password", "passwd", "pass", "pw", "pat", "key", "jwt", "dsn"),
    *("secrets", "passwords", "creds", "sas", "mnemonic"),
}
_SECRET_ENDINGS = ("_headers", "_webhook", "_webhook_url", "_key_id", "_connection_string")
_SECRET_NAMES = re.compile(
    r"\w*(?:API_KEYS|_AUTH_CONFIG)|BW_SESSION|OP_SESSION_\w+|KUBE_?CONFIG_(?:DATA|B64|BASE64)"
)
_TOKEN_AS_USER = re.compile(r"https?://[\w-]{16,}@")
_POINTER_ENDINGS = ("_file", "_path", "_dir", "_name", "_length", "_limit", "_ttl", "_timeout")


def shell_environment(
    inherited: Mapping[str, str], parent: Mapping[str, str], passed: Collection[str]
) -> dict[str, str]:
    """Return `inherited` without its secrets, apart from those that `passed` names.

    A name may have wildcards. A model key, which only `parent` has, needs its exact name.
    """
    kept = {
        name: value
        for name, value in inherited.items()
        if not holds_secret(name, value) or any(fnmatchcase(name, each) for each in passed)
    }
    if any(name.startswith("GIT_CONFIG_") for name in inherited.keys() - kept.keys()):
        kept.pop("GIT_CONFIG_COUNT", None)  # git refuses to run with a setting missing
    return kept | {name: parent[name] for name in passed if name in parent}


def holds_secret(name: str, value: str) -> bool:
    """Judge a variable by its name, or by a token or a URL's password in its value."""
    if name in _NEVER_SECRET or value.lower() in _SWITCHES:
        return False
    if _SECRET_NAMES.fullmatch(name) or _TOKEN_AS_USER.search(value):
        return True
    lower = name.lower()
    if lower.endswith(("_tokens", "_keys")) and not value.isdecimal():  # unlike MAX_TOKENS=4096
        return True
    has_word = not _SECRET_WORDS.isdisjoint(lower.split("_"))
    if has_word and not lower.endswith(_POINTER_ENDINGS) and not name.startswith("GIT_CONFIG_"):
        return True
    return is_secret_name(name) or lower.endswith(_SECRET_ENDINGS) or redact(value) != value
