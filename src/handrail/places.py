"""Handrail's and OpenHands' user-level directories, as strings: the hook cannot afford pathlib."""

import os


def state_dir() -> str:
    """Return the directory of Handrail's own state: trust, settings, conversations and the log."""
    return _from_environment("HANDRAIL_HOME", "~/.handrail")


def make_state_dir(*parts: str) -> str:
    """Return a folder inside the state directory, creating each level for its owner alone."""
    folder = os.path.join(state_dir(), *parts)
    make_private_folder(folder)
    return folder


def make_private_folder(folder: str) -> None:
    """Create each level for its owner alone; `os.makedirs` gives its mode to the last only."""
    if not os.path.isdir(folder):
        make_private_folder(os.path.dirname(folder))
        os.makedirs(folder, 0o700, exist_ok=True)


def write_state(text: str | bytes, *parts: str) -> None:
    """Replace a file of the state directory in one step, readable by its owner alone."""
    path = os.path.join(make_state_dir(*parts[:-1]), parts[-1])
    temporary = f"{path}.{os.urandom(4).hex()}.tmp"
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(text.encode() if isinstance(text, str) else text)
        os.replace(temporary, path)
    finally:
        if os.path.exists(temporary):
            os.unlink(temporary)


def openhands_dir() -> str:
    """Return the user-level directory of OpenHands."""
    return _from_environment("OH_PERSISTENCE_DIR", "~/.openhands")


def _from_environment(variable: str, default: str) -> str:
    return os.path.abspath(os.path.expanduser(os.environ.get(variable) or default))
