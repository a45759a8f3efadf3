"""Scan the log with the rules, evaluating only the events that are new since the last scan.

Only the positions of events that met a rule's steps are saved, never their content. Findings are
rebuilt from these, so they always equal those of a scan from the start.
"""

import os
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from handrail.audit.progress import digest, load_progress, progress_file, save_progress
from handrail.audit.scan.conditions import Fields
from handrail.audit.scan.matching import Matcher, StepHit
from handrail.audit.scan.rule_files import Rule, load_rules
from handrail.audit.scan.spec import Unsupported
from handrail.guard.policy import Problem
from handrail.record import Json
from handrail.record.cursor import Cursor, Extent, events_at
from handrail.record.reading import Checkpoint
from handrail.record.tool_events import SEVERITIES

Hits = dict[str, list[StepHit]]  # By rule id.
Progress = Callable[[int], None]
SAVE_EVERY = 20_000  # events, so that an interrupted scan goes on from about where it was


class Finding(NamedTuple):
    rule_id: str
    title: str
    severity: str
    posture: str
    session_id: str
    reason: str
    events: tuple[Json, ...]

    def reaches(self, severity: str) -> bool:
        return SEVERITIES.index(self.severity) >= SEVERITIES.index(severity)


class ScanResult(NamedTuple):
    findings: list[Finding]  # The most severe first, and then the oldest.
    rules: int
    new_events: int
    failures: list[Problem]  # of the rules that could not be run, or not on some new event


def scan(
    log: str,
    rules: Sequence[Rule] | None = None,
    *,
    sessions: Collection[str] | None = None,
    progress: Progress | None = None,
) -> ScanResult:
    """Run `rules`, by default those installed. A long scan calls `progress` with its count."""
    matchers: list[Matcher] = []
    failures: list[Problem] = []
    rules = load_rules(warn=failures.append) if rules is None else rules
    for rule in (rule for rule in rules if rule.status != "deprecated"):
        try:
            matchers.append(Matcher(rule))
        except Unsupported as needs:
            failures.append(needs.of(rule.path))
    hits, new_events = _collect_hits(log, matchers, progress)
    matches = [
        (matcher.rule, match)
        for matcher in matchers
        for match in matcher.matches(hits[matcher.rule.id])
        if sessions is None or match[0].session in sessions
    ]
    matches.sort(key=lambda pair: (-SEVERITIES.index(pair[0].severity), pair[1][-1].time))
    events = events_at(log, (hit.position for _, match in matches for hit in match))
    findings = [_finding(events, rule, match) for rule, match in matches]
    failures += [matcher.failure for matcher in matchers if matcher.failure]
    kept = [each for each in findings if each.events]
    return ScanResult(kept, len(matchers), new_events, failures)


def _collect_hits(
    log: str, matchers: Sequence[Matcher], progress: Progress | None
) -> tuple[Hits, int]:
    path = progress_file("scan", os.path.realpath(log))
    conditions = digest([(m.rule.id, [step.condition for step in m.rule.steps]) for m in matchers])
    stored = load_progress(path)
    cursor, hits = _resume(stored if stored.get("conditions") == conditions else {}, log, matchers)

    def save() -> None:
        with suppress(OSError):  # The next scan is then slower, but still correct.
            save_progress(path, {"conditions": conditions, "read": cursor.read, "hits": hits})

    new_events = 0
    for entry in cursor.entries():
        new_events += 1
        fields = Fields(entry.event)
        for matcher in matchers:
            if hit := matcher.hit(fields, entry.start):
                hits[matcher.rule.id].append(hit)
        if new_events % SAVE_EVERY == 0:
            save()
            if progress:
                progress(new_events)
    if new_events or stored.get("read") != {name: [*each] for name, each in cursor.read.items()}:
        save()
    return hits, new_events


def _resume(stored: Json, log: str, matchers: Sequence[Matcher]) -> tuple[Cursor, Hits]:
    """Return the saved cursor and the hits still in the log, or a fresh start if it was edited."""
    names = [matcher.rule.id for matcher in matchers]
    with suppress(LookupError, TypeError, AttributeError):
        if "read" in stored:
            cursor = Cursor(log, {name: Extent(*each) for name, each in stored["read"].items()})
        else:
            cursor = _cursor_at(log, Checkpoint(*stored["checkpoint"]))
        cursor.forget_deleted()
        if cursor.is_intact():
            old = {name: [StepHit(*hit) for hit in stored["hits"][name]] for name in names}
            kept = {n: [hit for hit in old[n] if hit.position[0] in cursor.read] for n in names}
            return cursor, kept
    return Cursor(log, {}), {name: [] for name in names}


def _cursor_at(log: str, reached: Checkpoint) -> Cursor:
    """Return the cursor for progress that was saved as a checkpoint, or raise LookupError."""
    cursor = Cursor(log, {})
    for entry in cursor.entries():
        if (entry.start.file, entry.start.offset + len(entry.line)) == reached:
            return cursor
    raise LookupError(reached)


def _finding(found: dict[Checkpoint, Json], rule: Rule, match: Sequence[StepHit]) -> Finding:
    starts = [Checkpoint(*hit.position) for hit in match]
    events = [found[start] for start in starts if start in found]  # Else retention just took it.
    return Finding(
        rule_id=rule.id,
        title=rule.title,
        severity=rule.severity,
        posture=rule.posture,
        session_id=match[0].session,
        reason=rule.reason,
        events=tuple(events),
    )
