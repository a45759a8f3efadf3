"""`handrail eval`: measure whether a skill helps."""

import sys
from pathlib import Path
from typing import Any

import click

from handrail.cli._job_options import Finite, job_options, run_with_progress
from handrail.cli._options import echo_report, echo_stderr, format_option


@click.command("eval")
@click.argument("skill_dir", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--trials",
    type=click.IntRange(1, 1000),
    default=5,
    show_default=True,
    metavar="N",
    help="How often to run each case, on each side.",
)
@click.option("--baseline", metavar="REVISION", help="Compare with the skill as git has it there.")
@click.option(
    "--threshold",
    type=Finite(-1, 1),
    metavar="GAIN",
    help="Exit with 1 unless the pass rate's whole interval is at least this: 0.1 is 10 points.",
)
@job_options
@format_option
def command(
    skill_dir: Path,
    trials: int,
    baseline: str | None,
    threshold: float | None,
    output_format: str,
    **options: Any,
) -> None:
    """Measure whether a skill helps, by running its cases with it and without.

    \b
    The cases are in SKILL_DIR/evals/evals.json:
      {"evals": [{"id": 1, "prompt": "Add a changelog entry for 1.2",
                  "verify": "grep -q 1.2 CHANGELOG.md",
                  "assertions": ["The entry is written for users"]}]}

    \b
    Examples:
      handrail eval .agents/skills/deploy --out ../results
      handrail eval skills/pdf --out ../results --baseline main --threshold -0.15
    """
    from handrail.batch.evaluation import report
    from handrail.batch.evaluation.benchmark import Run, build_benchmark
    from handrail.batch.evaluation.cases import read_cases
    from handrail.batch.evaluation.skill import SkillFolder
    from handrail.batch.evaluation.trials import plan_trials

    out, replayed = options["out"], bool(options["replay"])
    skill, cases = SkillFolder.read(skill_dir), read_cases(skill_dir)
    if not options["trust"]:
        skill.require_trust()
    planned = plan_trials(
        skill, cases, trials=trials, baseline=baseline, out=out, replayed=replayed
    )
    where = f"the last commit of {skill.project}" if skill.project else "an empty project"
    echo_stderr(f"Evaluating {skill.name} as it is on disk: {len(planned):,} runs, in {where}.")
    results = run_with_progress([trial.job for trial in planned], **options)
    runs = list(map(Run, planned, results))
    metadata = {"skill_name": skill.name, "baseline": baseline, "trials": trials}
    metadata |= {"replayed": replayed, "sandbox": options["sandbox"]}
    benchmark = build_benchmark(runs, metadata, threshold)
    report.write_results(out, runs, benchmark)
    echo_report(output_format, benchmark, report.as_text(benchmark))
    echo_stderr(f"The report is {out / report.REPORT}")
    if benchmark["runs"]["failed"] or (threshold is not None and not benchmark["threshold"]["met"]):
        sys.exit(1)
