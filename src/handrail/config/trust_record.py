"""Reading and writing what the user has trusted in one project."""

import hashlib
import json
import os
from pathlib import Path
from typing import NamedTuple

from handrail.places import state_dir, write_state

VERSION = 1


class TrustRecord(NamedTuple):
    commands: frozenset[str] = frozenset()  # a digest of each command line and its settings
    # A digest of each script, with the command that runs it. Early records have no such list.
    scripts: frozenset[str] | None = None
    links: frozenset[str] = frozenset()  # where the links that leave the project may lead
    policy: frozenset[str] = frozenset()  # a digest of each policy file


def read_record(root: Path) -> TrustRecord:
    try:
        saved = json.loads(record_path(root).read_bytes())
        if saved["version"] == VERSION:
            keys = saved.keys() & TrustRecord._fields
            return TrustRecord(**{key: frozenset(saved[key]) for key in keys})
    except (OSError, ValueError, KeyError, TypeError):
        pass  # the worst that follows is being asked again
    return TrustRecord()


def write_record(root: Path, record: TrustRecord) -> None:
    lists = {key: sorted(each) for key, each in record._asdict().items() if each is not None}
    text = json.dumps({"version": VERSION, "project": str(root), **lists}, indent=2)
    write_state(text, "trust", record_path(root).name)


def record_path(root: Path) -> Path:
    name = hashlib.sha256(os.fsencode(os.path.realpath(root))).hexdigest()[:32]
    return Path(state_dir(), "trust", f"{name}.json")
