"""Notes for the report on what each OpenHands runtime will ignore in the result."""

import os
from collections.abc import Iterator
from pathlib import Path

from handrail import places
from handrail.ship.bundle import Bundle, Files, Hook
from handrail.ship.state.target import HOOKS


def for_project(bundle: Bundle, root: Path) -> Iterator[str]:
    """Yield the notes for a bundle merged into `root`. Call this before applying the plan."""
    if bundle.contents(Hook):
        yield from hidden_user_hooks(root)
    yield from for_cli(bundle)


def hidden_user_hooks(root: Path) -> Iterator[str]:
    user_hooks = os.path.join(places.openhands_dir(), "hooks.json")
    if os.path.exists(user_hooks) and not (root / HOOKS).exists():
        yield f"From now on {HOOKS} hides {user_hooks} here: OpenHands never reads both."


def for_cli(bundle: Bundle) -> Iterator[str]:
    rules = [files for item, files in bundle.contents(Files) if item.kind in ("rule", "microagent")]
    if any(files.document.fields.given("paths") for files in rules):
        yield "The OpenHands CLI knows no `paths`, so there those rules are always on."
    if any(hook.event == "SessionStart" for _, hook in bundle.contents(Hook)):
        yield "The OpenHands CLI runs SessionStart hooks, but drops the context that they give."
