"""Carrying the user's trust in a source over to its clone, which has another path.

The clone is trusted only if all that it asks for has been trusted in the source, byte for byte.
"""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from handrail.config.executables import Executable
from handrail.config.loader import load_project
from handrail.config.reader import project_top
from handrail.config.trust_record import read_record, record_path
from handrail.guard import policy_files, user_policy
from handrail.hooks import trust
from handrail.hooks.script_digests import script_digests


def granted(root: Path) -> frozenset[str]:
    """Return a digest of each thing that the user has trusted in a project."""
    if not record_path(root).exists():
        return frozenset()
    project = replace(load_project(root, trust=True), uses_setup=True)
    items = set(trust.needing_trust(project)).difference(trust.untrusted(project))
    return _digests(root, items, read_record(root).links, trust.policy_is_trusted(root))


def covers(trusted: frozenset[str], root: Path, *, setup: bool) -> bool:
    """Return whether a clone asks for nothing beyond what `granted` found in its source."""
    if not trusted:
        return False
    project = replace(load_project(root, trust=True), uses_setup=setup)
    links = (str(link.target) for link in project.links)
    return _digests(root, trust.needing_trust(project), links, with_policy=True) <= trusted


def _digests(
    root: Path, items: Iterable[Executable], links: Iterable[str], with_policy: bool
) -> frozenset[str]:
    top = str(project_top(root))
    facts: list[tuple[object, ...]] = [(link,) for link in links]
    for item in items:
        scripts = [text.replace(top, "") for text in script_digests(item, root).values()]
        facts.append((item.what, item.command, item.hidden_settings, scripts))
    for path in policy_files(str(root)) if with_policy else ():
        if path != user_policy() and os.path.isfile(path):
            facts.append((os.path.relpath(path, top), Path(path).read_bytes()))
    return frozenset(hashlib.sha256(ascii(fact).encode()).hexdigest() for fact in facts)
