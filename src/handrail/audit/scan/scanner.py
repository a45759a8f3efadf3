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
from handrail.record import Json
from handrail.record.reading import Checkpoint, file_sizes, parse_event, read_events, read_lines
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


def scan(
    log: str,
    rules: Sequence[Rule] | None = None,
    *,
    sessions: Collection[str] | None = None,
    progress: Progress | None = None,
) -> ScanResult:
    """Run `rules`, by default those installed. A long scan calls `progress` with its count."""
    rules = load_rules() if rules is None else rules
    matchers = [Matcher(rule) for rule in rules if rule.status != "deprecated"]
    hits, new_events = _collect_hits(log, matchers, progress)
    matches = [
        (matcher.rule, match)
        for matcher in matchers
        for match in matcher.matches(hits[matcher.rule.id])
        if sessions is None or match[0].session in sessions
    ]
    matches.sort(key=lambda pair: (-SEVERITIES.index(pair[0].severity), pair[1][-1].time))
    findings = [_finding(log, rule, match) for rule, match in matches]
    return ScanResult([each for each in findings if each.events], len(matchers), new_events)


def _collect_hits(
    log: str, matchers: Sequence[Matcher], progress: Progress | None
) -> tuple[Hits, int]:
    path = progress_file("scan", os.path.realpath(log))
    conditions = digest([(m.rule.id, [step.condition for step in m.rule.steps]) for m in matchers])
    stored = load_progress(path)
    reached, hits = _resume(stored if stored.get("conditions") == conditions else {}, log, matchers)

    def save() -> None:
        with suppress(OSError):  # The next scan is then slower, but still correct.
            save_progress(path, {"conditions": conditions, "checkpoint": reached, "hits": hits})

    new_events = 0
    for line, checkpoint in read_lines(log, reached):
        reached = checkpoint
        if (event := parse_event(line)) is None:
            continue
        new_events += 1
        fields, position = Fields(event), (checkpoint.file, checkpoint.offset - len(line))
        for matcher in matchers:
            if hit := matcher.hit(fields, position):
                hits[matcher.rule.id].append(hit)
        if new_events % SAVE_EVERY == 0:
            save()
            if progress:
                progress(new_events)
    if new_events:
        save()
    return hits, new_events


def _resume(stored: Json, log: str, matchers: Sequence[Matcher]) -> tuple[Checkpoint | None, Hits]:
    """Return the saved checkpoint and the hits still in the log, or else a fresh start."""
    names = [matcher.rule.id for matcher in matchers]
    sizes = file_sizes(log)
    with suppress(LookupError, TypeError):
        reached = Checkpoint(*stored["checkpoint"])
        if reached.offset <= sizes[reached.file]:
            old = {name: [StepHit(*hit) for hit in stored["hits"][name]] for name in names}
            kept = {name: [hit for hit in old[name] if hit.position[0] in sizes] for name in names}
            return reached, kept
    return None, {name: [] for name in names}


def _finding(log: str, rule: Rule, match: Sequence[StepHit]) -> Finding:
    events = []
    for hit in match:
        event, end = next(read_events(log, Checkpoint(*hit.position)), (None, None))
        if event and end and end.file == hit.position[0]:  # Else rotation just dropped it.
            events.append(event)
    return Finding(
        rule_id=rule.id,
        title=rule.title,
        severity=rule.severity,
        posture=rule.posture,
        session_id=match[0].session,
        reason=rule.reason,
        events=tuple(events),
    )
