"""Match a rule against events: find the steps that each event meets, then sequences of steps."""

from bisect import bisect_right
from collections import defaultdict, deque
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
        self.failure: Problem | None = None  # why some event could not be judged
        self._conditions, problems = [], []
        for step in rule.steps:
            try:
                self._conditions.append(Condition(step.condition))
            except ConditionError as error:
                problems.append(Problem(str(rule.path), step.line, f"in `match`, {error}"))
        if problems:
            raise InvalidFile(problems)

    def hit(self, fields: Fields, position: object) -> StepHit | None:
        steps = []
        for at, condition in enumerate(self._conditions):
            try:
                if condition.holds(fields):
                    steps.append(at)
            except ConditionError as error:
                self.failure = Problem(str(self.rule.path), self.rule.steps[at].line, str(error))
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
        find = self._combination if self.rule.any_order else self._sequence
        yield from filter(None, (find(_in_time_order(each)) for each in sessions.values()))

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
            if self._in_window(hits[start], hits[chain[-1]]):
                return [hits[at] for at in chain]
        return None

    def _combination(self, hits: Sequence[StepHit]) -> list[StepHit] | None:
        """Return the first hits within one window that meet a step each, in any order."""
        size = len(self.rule.steps)
        latest: list[deque[int]] = [deque(maxlen=size) for _ in range(size)]  # no step needs more
        for at, hit in enumerate(hits):
            for step in hit.steps:
                latest[step].append(at)
            candidates = [[c for c in each if self._in_window(hits[c], hit)] for each in latest]
            chosen: dict[int, int] = {}
            if all(_assign(step, candidates, chosen, set()) for step in range(size)):
                return [hits[each] for each in sorted(chosen)]
        return None

    def _in_window(self, first: StepHit, last: StepHit) -> bool:
        return not (first.time and last.time) or last.time - first.time <= self.rule.window * 10**9


def _assign(step: int, candidates: list[list[int]], chosen: dict[int, int], seen: set[int]) -> bool:
    """Choose a hit for `step`, moving other steps to other hits if need be: Kuhn's algorithm."""
    for hit in candidates[step]:
        if hit not in seen:
            seen.add(hit)
            if hit not in chosen or _assign(chosen[hit], candidates, chosen, seen):
                chosen[hit] = step
                return True
    return False


def _in_time_order(hits: list[StepHit]) -> list[StepHit]:
    """Sort by time, as a saved conversation is logged late. A hit without one keeps its place."""
    times, latest = [], 0
    for hit in hits:
        latest = hit.time or latest
        times.append(latest)
    return [hits[at] for at in sorted(range(len(hits)), key=times.__getitem__)]
