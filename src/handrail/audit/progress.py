"""Save how far `scan` and `forward` have read the log, so that the next run resumes there."""

import hashlib
import json
from pathlib import Path

from handrail.places import state_dir, write_state
from handrail.record import Json

VERSION = 1


def progress_file(job: str, *identity: str) -> Path:
    return Path(state_dir(), job, f"{digest(identity)}.json")


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]


def load_progress(path: Path) -> Json:
    """Return the saved progress, or {} if missing or damaged: starting over only repeats work."""
    try:
        stored = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return stored if isinstance(stored, dict) and stored.get("version") == VERSION else {}


def save_progress(path: Path, progress: Json) -> None:
    write_state(json.dumps({"version": VERSION, **progress}), path.parent.name, path.name)
