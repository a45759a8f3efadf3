"""What a user should know of the result: which runtime will not see what."""

import os
from collections.abc import Iterator
from pathlib import Path

from handrail import places
from handrail.ship.bundle import Bundle, Files, Hook
from handrail.ship.state.target import HOOKS


def for_project(bundle: Bundle, root: Path) -> Iterator[str]:
    """For a kit merged into the project at `root`. Call it before the plan is applied."""
    if bundle.contents(Hook):
        yield from hidden_user_hooks(root)
    yield from for_the_cli(bundle)


def hidden_user_hooks(root: Path) -> Iterator[str]:
    users = os.path.join(places.openhands_dir(), "hooks.json")
    if os.path.exists(users) and not (root / HOOKS).exists():
        yield f"From now on {HOOKS} hides {users} here: OpenHands never reads both."


def for_the_cli(bundle: Bundle) -> Iterator[str]:
    pages = [files for item, files in bundle.contents(Files) if item.kind in ("rule", "microagent")]
    if any(files.document.fields.given("paths") for files in pages):
        yield "The OpenHands CLI knows no `paths`, so there those rules are always on."
    if any(hook.event == "SessionStart" for _, hook in bundle.contents(Hook)):
        yield "The OpenHands CLI runs SessionStart hooks, but drops the context that they give."
