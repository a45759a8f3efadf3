"""Presenting a benchmark: as text, and as the files under --out."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from handrail.batch.evaluation.benchmark import Json, Run
from handrail.text import count, one_line, printable

REPORT = "report.html"
_SIDES = {"with_skill": "With the skill", "without_skill": "Without", "old_skill": "Old skill"}
_MEASURES = {
    "pass_rate": "Pass rate",
    "tokens": "Tokens",
    "cost_usd": "Cost",
    "time_seconds": "Time",
}
_VERDICTS = {  # against no skill, and against an earlier revision
    "helps": ("The skill helps", "The skill is better than the old one"),
    "hurts": ("The skill does harm", "The skill is worse than the old one"),
    "no_difference": (
        "The skill makes no measurable difference",
        "The new revision makes no measurable difference",
    ),
    "inconclusive": ("Too few trials to tell", "Too few trials to tell"),
}


def write_results(out: Path, runs: Sequence[Run], benchmark: Json) -> None:
    files = {"benchmark.json": benchmark}
    for run in runs:
        files[f"{run.result.name}/grading.json"] = run.grading
        files[f"{run.result.name}/timing.json"] = run.timing
    for name, content in files.items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_text(json.dumps(content, indent=2) + "\n")
    (out / REPORT).write_text(as_html(runs, benchmark), encoding="utf-8")


def as_text(benchmark: Json) -> str:
    rows = [("", *(_SIDES[side] for side in _sides(benchmark)), "Difference", "95% interval")]
    rows += [(label, *_cells(benchmark, name)) for name, label in _MEASURES.items()]
    rows += [
        (f"Case {one_line(case['id'], 30)}", *_cells(case, "pass_rate"))
        for case in benchmark["evals"]
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  ".join([r[0].ljust(widths[0]), *map(str.rjust, r[1:], widths[1:])]) for r in rows]
    table.insert(1 + len(_MEASURES), "")
    notes = map(one_line, benchmark["notes"])
    return "\n".join([*table, "", f"{_headline(benchmark)}.", *_findings(benchmark), *notes])


def as_html(runs: Sequence[Run], benchmark: Json) -> str:
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    template = environment.from_string(Path(__file__).with_name(REPORT).read_text("utf-8"))
    return template.render(
        benchmark=benchmark,
        runs=runs,
        sides={side: _SIDES[side] for side in _sides(benchmark)},
        measures=_MEASURES,
        cells=_cells,
        headline=_headline(benchmark),
        findings=_findings(benchmark),
    )


def _sides(compared: Json) -> list[str]:
    return [side for side in compared["run_summary"] if side != "delta"]


def _headline(benchmark: Json) -> str:
    if benchmark["run_summary"]["delta"]["pass_rate"] is None:
        return "No verdict, as no case was scored on both sides"
    return _VERDICTS[benchmark["verdict"]]["old_skill" in benchmark["run_summary"]]


def _clear_cases(benchmark: Json) -> list[str]:
    """Return a phrase such as "helps in 2 cases" for each effect that single cases show."""
    tally = Counter(case["verdict"] for case in benchmark["evals"])
    return [f"{each} in {count(tally[each], 'case')}" for each in ("helps", "hurts") if tally[each]]


def _findings(benchmark: Json) -> list[str]:
    found = []
    if benchmark["confidence_intervals"]["pass_rate"]:
        *_, delta, interval = _cells(benchmark, "pass_rate")
        found.append(f"The pass rate changes by {delta} (95% interval: {interval}).")
        if benchmark["verdict"] == "inconclusive":
            found.append("Raise --trials to narrow that. Only the added trials will run.")
    if (clear := _clear_cases(benchmark)) and (cases := len(benchmark["evals"])) > 1:
        found.append(f"Case by case, it clearly {' and '.join(clear)} of {cases:,}.")
    if runs := benchmark["activation"]["runs"]:
        activated = benchmark["activation"]["activated"]
        found.append(f"The skill was activated in {activated:,} of {count(runs, 'run')} with it.")
    if gate := benchmark.get("threshold"):
        wanted = _amount("pass_rate", gate["pass_rate"], "+")
        needs = "all of the interval must reach it, with every run graded"
        found.append(
            f"The threshold of {wanted} is {'met' if gate['met'] else f'not met: {needs}'}."
        )
    return found


def _cells(compared: Json, measure: str) -> list[str]:
    """Return a measure on each side, its difference and its interval."""
    summary, interval = compared["run_summary"], compared["confidence_intervals"][measure]
    means = [_amount(measure, summary[side][measure]["mean"]) for side in _sides(compared)]
    ends = [_amount(measure, end, "+").removesuffix(" points") for end in interval or ()]
    return [
        *means,
        _amount(measure, summary["delta"][measure], "+"),
        " to ".join(ends) or "unknown",
    ]


def _amount(measure: str, value: float | None, sign: str = "") -> str:
    if value is None:
        return "unknown"
    if measure == "pass_rate":
        return f"{value * 100:+z.0f} points" if sign else f"{value:.0%}"
    if measure == "cost_usd":
        return f"{'-' if value < 0 else sign}${abs(value):,.4f}"
    return f"{value:{sign}z,.0f}" if measure == "tokens" else f"{value:{sign}z,.1f} s"
