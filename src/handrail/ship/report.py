"""The result of a shipping command, and its report as text or JSON."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from handrail import places
from handrail.edits import Plan
from handrail.encoding import decode
from handrail.git import GitError, git
from handrail.ship.bundle import Bundle, Files, Hook, Item, Json, Status
from handrail.ship.parts import HOOKS, USER_SERVERS, Target
from handrail.text import count, one_line

STATUSES: tuple[Status, ...] = ("converted", "changed", "not converted")
_MAX_ARGUMENTS = 500


@dataclass(slots=True)
class Outcome:
    """A command's plan and report. Nothing is written until the plan is applied."""

    plan: Plan
    items: list[Item] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    to_confirm: str = ""  # what the plan would let run, if the user must first agree to that

    @property
    def failed(self) -> bool:
        return any(item.failed for item in self.items)

    def note_undecodable_bytes(self) -> None:
        """Add a note for each edited file that keeps bytes which are not UTF-8."""
        for change in self.plan.changes:
            edited = decode(change.after.data) if change.before and change.after else None
            if edited and edited.bad_line:
                where = f"{self.plan.name(change.path)}:{edited.bad_line}"
                note = f"{where}: {edited.describe_bad_byte(edited.bad_line)}, and was kept."
                if note not in self.notes:
                    self.notes.append(note)

    def note_ignored_files(self) -> None:
        """Add a note if git ignores what the plan writes, which would then reach nobody else."""
        root = self.plan.root
        paths = (change.path for change in self.plan.changes if change.after)
        names = [str(path.relative_to(root)) for path in paths if path.is_relative_to(root)]
        ignored = []
        for start in range(0, len(names), _MAX_ARGUMENTS):
            with suppress(GitError):  # none is ignored, or this is no repository
                batch = names[start : start + _MAX_ARGUMENTS]
                ignored += git(root, "check-ignore", "--", *batch).splitlines()
        if ignored:
            more = f" and {count(len(ignored) - 3, 'other file')}" if ignored[3:] else ""
            self.notes.append(
                f"Git ignores {', '.join(ignored[:3])}{more}, so a clone will be without. "
                "`git check-ignore -v FILE` names the rule."
            )

    def as_json(self) -> Json:
        totals = Counter(item.status for item in self.items)
        return {
            "inputs": [
                {
                    "source": item.source,
                    "kind": item.kind,
                    "status": item.status,
                    "output": item.outputs[0] if item.outputs else None,
                    "detail": _detail(item) or None,
                }
                for item in self.items
            ],
            "totals": {status: totals[status] for status in STATUSES},
            "written": [self.plan.name(each.path) for each in self.plan.changes if each.after],
            "deleted": [self.plan.name(each.path) for each in self.plan.changes if not each.after],
            "notes": self.notes,
        }


def item_lines(items: Iterable[Item], *, worst_first: bool = False) -> Iterator[str]:
    for item in sorted(items, key=lambda item: STATUSES.index(item.status), reverse=worst_first):
        arrow = f" -> {item.outputs[0]}" if item.outputs else ""
        yield one_line(f"{item.status:<14} {item.source}{arrow}")
        if detail := _detail(item):
            yield one_line(f"{'':<16} {detail}")


def changed_paths(outcome: Outcome) -> list[str]:
    return [outcome.plan.name(change.path) for change in outcome.plan.changes]


def totals_line(items: list[Item]) -> str:
    found = Counter(item.status for item in items)
    parts = ", ".join(f"{found[status]:,} {status}" for status in STATUSES)
    return f"{count(len(items), 'input')}: {parts}."


def inventory(items: Iterable[Item]) -> str:
    """Count the converted items by kind, as in `2 skills, 1 hook`."""
    kinds = Counter(item.kind for item in items if item.content and item.kind != "file")
    nouns = {"instructions": "instruction file", "permissions": "list of deny rules"}
    return ", ".join(count(number, nouns.get(kind, kind)) for kind, number in kinds.items())


def _detail(item: Item) -> str:
    return item.reason or "; ".join(dict.fromkeys(item.changes))


def undecodable_notes(bundle: Bundle) -> Iterator[str]:
    for item in bundle.items:
        if item.undecodable and item.content:
            yield f"{item.undecodable}. Copied as it is: Handrail loads it, OpenHands skips it."


def hidden_hooks_note(root: Path) -> Iterator[str]:
    """Warn if a first hooks file in `root` will hide the user's. Call before applying the plan."""
    user_hooks = os.path.join(places.openhands_dir(), "hooks.json")
    if os.path.exists(user_hooks) and not (root / HOOKS).exists():
        yield f"From now on {HOOKS} hides {user_hooks} here: OpenHands never reads both."


def user_servers_note(names: Iterable[str]) -> str:
    path = Target.at("user").path(USER_SERVERS)
    return f"MCP servers for {path}, which applies in every project: {', '.join(names)}."


def cli_notes(bundle: Bundle) -> Iterator[str]:
    rules = [files for item, files in bundle.contents(Files) if item.kind in ("rule", "microagent")]
    if any(files.document.fields.given("paths") for files in rules):
        yield "The OpenHands CLI knows no `paths`, so there those rules are always on."
    if any(hook.event == "SessionStart" for _, hook in bundle.contents(Hook)):
        yield "The OpenHands CLI runs SessionStart hooks, but drops the context that they give."
