"""Turning a skill's cases into jobs: one for each case, side and trial."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from handrail.batch.evaluation.cases import CASES, Case
from handrail.batch.evaluation.grader import Grader
from handrail.batch.evaluation.skill import Files, SkillFolder
from handrail.batch.job import Job
from handrail.config.reader import real_path
from handrail.edits.files import snapshot, walk

Side = Literal["with_skill", "without_skill", "old_skill"]


@dataclass(frozen=True, slots=True)
class Trial:
    case: Case
    side: Side
    number: int
    job: Job


def plan_trials(
    skill: SkillFolder,
    cases: Sequence[Case],
    *,
    trials: int,
    baseline: str | None,
    out: Path,
    replayed: bool,
) -> list[Trial]:
    """Return the trials round by round, so that a run which is cut short is still balanced."""
    own = skill.files(out)
    sides: dict[Side, Files] = {"with_skill": skill.installed(own)}
    if baseline is None:
        sides["without_skill"] = {}
    else:
        sides["old_skill"] = skill.installed(skill.files_at(baseline))
    checks = {name: file for name, file in own.items() if name.startswith("evals/")}
    hidden = skill.paths_to_hide(out)
    planned = []
    for case in cases:
        task, inputs = _task_and_inputs(skill.path, case)
        added = {name: file for name, file in checks.items() if name not in (CASES, *inputs)}
        is_command = task.split()[0] in (f"/{name}" for name in skill.loaded.commands)
        for side, installed in sides.items():
            # With no skill there is no such command, and the job would refuse it.
            own_task = task.replace("/", "", 1) if is_command and not installed else task
            for number in range(1, trials + 1):
                job = Job(
                    name=f"{case.folder}/{side}/run-{number}",
                    task=own_task,
                    source=str(skill.project) if skill.project else None,
                    remove=skill.copies,
                    files=inputs | installed,
                    hidden=hidden,
                    without_skills=(skill.name,),
                    verify=case.verify,
                    verify_files=added if case.verify else {},
                    grader=Grader(case, skill.name, skill.place, replayed),
                )
                planned.append(Trial(case, side, number, job))
    return sorted(planned, key=lambda trial: trial.number)


def _task_and_inputs(skill: Path, case: Case) -> tuple[str, Files]:
    """Put each input file where the prompt says that it is, or else name it after the prompt."""
    inputs, unnamed = {}, []
    for listed in case.files:
        name = re.sub(r"^evals/(files/)?(?=.)", "", listed)
        named = re.findall(rf"(?<![\w./~-])(?:\./)?((?:[\w-]+/)*{re.escape(name)})\b", case.prompt)
        place, source = min(named, key=len, default=name), real_path(skill / listed)
        unnamed += [] if named else [name]
        for path in walk(source) if source.is_dir() else [source]:
            if file := snapshot(path):
                inputs[str(place / path.relative_to(source))] = file
    return case.prompt + f"\n\nInput files: {', '.join(unnamed)}" * bool(unnamed), inputs
