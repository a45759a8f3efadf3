"""From the jobs' results to the convention's grading.json, timing.json and benchmark.json."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

from handrail.batch.evaluation.statistics import Pair, difference, rate_difference, verdict
from handrail.batch.evaluation.trials import Trial
from handrail.batch.job import JobResult
from handrail.text import count

Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Run:
    """A trial and what came of it."""

    trial: Trial
    result: JobResult

    @property
    def completed(self) -> bool:
        """Whether it was graded. After a model error, a timeout or the cost cap, it was not."""
        return self.result.grading is not None

    @property
    def grading(self) -> Json:
        graded = self.result.grading or {"assertion_results": [], "error": self.result.message}
        marks = [each["passed"] for each in graded["assertion_results"]]
        passed, total = sum(marks), len(marks)
        rate = passed / total if total else None
        summary = {"passed": passed, "failed": total - passed, "total": total, "pass_rate": rate}
        return {**graded, "summary": summary, "status": self.result.status}

    @property
    def timing(self) -> Json:
        milliseconds = round(self.result.seconds * 1000)
        return {"total_tokens": self.result.usage.tokens, "duration_ms": milliseconds}


_MEASURES: dict[str, Callable[[Run], float | None]] = {
    "pass_rate": lambda run: run.grading["summary"]["pass_rate"],
    "time_seconds": lambda run: run.result.seconds,
    "tokens": lambda run: run.result.usage.tokens,
    "cost_usd": lambda run: run.result.usage.cost_usd,
}


def build_benchmark(runs: Sequence[Run], metadata: Json, threshold: float | None) -> Json:
    """Return the content of benchmark.json. `metadata` says what was run, and how."""
    by_case = defaultdict(list)
    for run in runs:
        by_case[run.trial.case.id].append(run)
    other = next(run.trial.side for run in runs if run.trial.side != "with_skill")
    overall = _compare(list(by_case.values()), other)
    failed = sum(not run.completed for run in runs)
    ungraded = sum(bool(run.grading.get("ungraded")) for run in runs)
    benchmark = {
        **overall,
        "metadata": metadata,
        "runs": {"total": len(runs), "failed": failed, "with_ungraded_assertions": ungraded},
        "evals": [{"id": name, **_compare([own], other)} for name, own in by_case.items()],
        "notes": list(_notes(runs, overall, metadata)),
    }
    if threshold is not None:
        interval = overall["confidence_intervals"]["pass_rate"]
        met = bool(interval and interval[0] >= threshold and not failed and not ungraded)
        benchmark["threshold"] = {"pass_rate": threshold, "met": met}
    return benchmark


def _compare(cases: Sequence[Sequence[Run]], other: str) -> Json:
    """Compare the two sides, over the cases that have a value on both."""
    sides = ("with_skill", other)
    summary: Json = {name: {} for name in (*sides, "delta")}
    completed = [[run for run in runs if run.completed] for runs in cases]
    intervals: Json = {}
    compared: dict[str, list[Pair]] = {}
    for name, measure in _MEASURES.items():
        pairs: list[Pair] = []
        for runs in completed:
            known = [(r.trial.side, value) for r in runs if (value := measure(r)) is not None]
            ours, theirs = ([value for at, value in known if at == side] for side in sides)
            pairs += [(ours, theirs)] if ours and theirs else []
        if name == "cost_usd" and any(measure(r) is None for runs in completed for r in runs):
            pairs = []  # a mean of the known part would pass for the whole
        for index, side in enumerate(sides):
            summary[side][name] = _describe([pair[index] for pair in pairs])
        compare = rate_difference if name == "pass_rate" else difference
        found = compare(pairs) if pairs else None
        compared[name], intervals[name] = pairs, found and found.interval
        summary["delta"][name] = found.mean if found else None
    shown = [run for runs in completed for run in runs if run.trial.side == "with_skill"]
    activated = sum(run.grading["skill_activated"] for run in shown)
    return {
        "run_summary": summary,
        "confidence_intervals": intervals,
        "verdict": verdict(compared["pass_rate"]),
        "activation": {"activated": activated, "runs": len(shown)},
    }


def _describe(cases: Sequence[Sequence[float]]) -> Json:
    """Return the mean, in which each case weighs the same, and the spread among all the runs."""
    values = [value for trials in cases for value in trials]
    if not values:
        return {"mean": None, "stddev": None}
    return {"mean": fmean(map(fmean, cases)), "stddev": stdev(values) if values[1:] else 0.0}


def _notes(runs: Sequence[Run], overall: Json, metadata: Json) -> Iterator[str]:
    if failed := [run.result for run in runs if not run.completed]:
        yield (
            f"{len(failed):,} of {count(len(runs), 'run')} could not be scored, and are left out. "
            f"The same command tries them again. The first is {failed[0].name} "
            f"({failed[0].status}): {' '.join(failed[0].message.split())}"
        )
    if overall["activation"]["runs"] and not overall["activation"]["activated"]:
        yield "The skill was never activated, so its text played no part. Check its description."
    if len({run.trial.case.id for run in runs if run.completed}) == 1:
        yield "There is only one case, so the result says nothing about other tasks."
    if metadata["replayed"]:
        yield "The turns were replayed, so this tries the cases and does not measure the skill."
    if any(run.grading.get("ungraded") for run in runs):
        yield "A replay has no model to grade assertions, so they are left out."
    if any(e["graded_by"] == "model" for run in runs for e in run.grading["assertion_results"]):
        yield "The assertions are model-graded. Read some of the evidence before you rely on them."
    if metadata["sandbox"] == "off":
        yield "The sandbox was off, so the agent could have read the cases from the disk."
