"""Match a rule against events: find the steps that each event meets, then sequences of steps."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from handrail.audit.scan.conditions import Condition, ConditionError, Fields
from handrail.audit.scan.rule_files import Rule
from handrail.audit.times import nanoseconds
from handrail.guard.policy import InvalidFile, Problem
from handrail.record import text_at


class StepHit(NamedTuple):
    """An event that meets one or more of a rule's steps. It is stored as a JSON list."""

    session: str
    time: int  # In nanoseconds, or 0 if the event does not say.
    steps: list[int]
    position: Any  # Where the caller can find the event again.


class Matcher:
    def __init__(self, rule: Rule) -> None:
        """Compile the rule's conditions, or raise `InvalidFile`."""
        self.rule = rule
        self._conditions, problems = [], []
        for step in rule.steps:
            try:
                self._conditions.append(Condition(step.condition))
            except ConditionError as error:
                problems.append(Problem(str(rule.path), step.line, f"in `match`, {error}"))
        if problems:
            raise InvalidFile(problems)

    def hit(self, fields: Fields, position: object) -> StepHit | None:
        steps = [at for at, condition in enumerate(self._conditions) if condition.holds(fields)]
        if not steps:
            return None
        session = text_at(fields.event, "session", "id")
        return StepHit(session, nanoseconds(fields.event), steps, position)

    def matches(self, hits: Sequence[StepHit]) -> Iterator[list[StepHit]]:
        """Yield each hit of a one-step rule, or else each session's first complete sequence."""
        if len(self.rule.steps) == 1:
            yield from ([hit] for hit in hits)
            return
        sessions = defaultdict(list)
        for hit in hits:
            sessions[hit.session].append(hit)
        yield from filter(None, (self._sequence(_in_time_order(s)) for s in sessions.values()))

    def _sequence(self, hits: Sequence[StepHit]) -> list[StepHit] | None:
        starts, *later = (
            [at for at, hit in enumerate(hits) if step in hit.steps]
            for step in range(len(self.rule.steps))
        )
        for start in starts:
            chain = [start]
            for candidates in later:
                following = bisect_right(candidates, chain[-1])
                if following == len(candidates):
                    return None  # Nor can any later start be completed.
                chain.append(candidates[following])
            first, last = hits[start].time, hits[chain[-1]].time
            if not (first and last) or last - first <= self.rule.window * 10**9:
                return [hits[at] for at in chain]
        return None


def _in_time_order(hits: list[StepHit]) -> list[StepHit]:
    """Sort by time, as a saved conversation is logged late. A hit without one keeps its place."""
    times, latest = [], 0
    for hit in hits:
        latest = hit.time or latest
        times.append(latest)
    return [hits[at] for at in sorted(range(len(hits)), key=times.__getitem__)]
