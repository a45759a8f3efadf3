import json

import pytest

from handrail.batch.evaluation.cases import CASES, Case, read_cases
from handrail.batch.evaluation.skill import SkillFolder
from handrail.batch.evaluation.trials import plan_trials
from handrail.edits import apply
from handrail.errors import HandrailError
from handrail.ship.scaffold import new
from tests.support.files import git, write

SKILL = "---\nname: greeting\ndescription: How to greet.\n---\nGreet with ahoy.\n"
CASE = {"prompt": "Greet the café.", "verify": "true"}


def cases(*entries):
    return {"SKILL.md": SKILL, CASES: {"skill_name": "greeting", "evals": list(entries)}}


def jobs(folder, baseline=None):
    options = {"trials": 1, "baseline": baseline, "out": folder / "out", "replayed": False}
    planned = plan_trials(SkillFolder.read(folder), read_cases(folder), **options)
    return [trial.job for trial in planned]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_cases_are_read_however_they_were_saved(project, encoding):
    text = json.dumps({"evals": [CASE]}, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    write(project, {CASES: text.encode(encoding)})
    assert read_cases(project) == [Case("1", "Greet the café.", verify="true")]


def test_other_tools_spellings_are_read_and_an_expected_output_alone_is_graded(project):
    first = {"id": "a b", "prompt": "p", "name": "x", "expectations": ["A", {"text": "B"}]}
    write(project, cases(first, {"id": 0, "prompt": "p", "expected_output": "A chart."}))
    assert [(case.folder, case.assertions) for case in read_cases(project)] == [
        ("eval-a-b", ("A", "B")),
        ("eval-0", ("The result is as expected: A chart.",)),
    ]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('"prompt": "p", "verfy": "true"', "did you mean `verify`"),
        ('"prompt": "p"', "nothing grades this case"),
        ('"verify": "true"', "no `prompt`"),
        ('"prompt": "p", "verify": ["make"]', "`verify` takes text, and this is a list"),
        ('"prompt": "p", "verify": "a", "verify": "b"', "`verify` is given twice"),
        ('"prompt": "p", "verify": "a", "id": 1', "another case has the `id` 1"),
        ('"prompt": "\\u0000", "verify": "a"', "holds a NUL"),
        ('"prompt": "p", "verify": "a", "files": ["gone.csv"]', "gone.csv does not exist"),
        ('"prompt": "p", "verify": "a", "files": ["../x"]', "outside the skill"),
        ('"prompt": "p", "verify": "a", "files": ["link"]', "outside the skill"),
        ('"prompt": "p", "verify": "a", "files": ["evals"]', "would show the agent the cases"),
        ('"prompt": "p",', "no comma after the last item"),
    ],
)
def test_a_mistake_is_named_with_its_line(project, entry, message):
    write(project, {CASES: f'{{"evals": [\n{json.dumps(CASE)},\n{{{entry}}}\n]}}', "../x": "x"})
    (project / "link").symlink_to("../x")
    with pytest.raises(HandrailError, match=f"evals.json:3: .*{message}"):
        read_cases(project)


@pytest.mark.parametrize(
    ("prompt", "place", "added"),
    [
        ("Sum it.", "sales.csv", "\n\nInput files: sales.csv"),
        ("Sum data/sales.csv.", "data/sales.csv", ""),
        ("Write out/sales.csv from ./sales.csv", "sales.csv", ""),
        ("Sum evals/files/sales.csv", "evals/files/sales.csv", ""),
        ("Sum ../sales.csv or .git/sales.csv", "sales.csv", "\n\nInput files: sales.csv"),
    ],
)
def test_an_input_file_is_where_the_prompt_says(project, prompt, place, added):
    case = {**CASE, "prompt": prompt, "files": ["evals/files/sales.csv"]}
    write(project, cases(case) | {"evals/files/sales.csv": "1"})
    _, without = jobs(project)
    assert (without.task, list(without.files)) == (prompt + added, [place])
    assert place not in without.verify_files


def test_the_skills_own_command_is_plain_words_without_the_skill(project):
    write(project, cases({**CASE, "prompt": "/greeting a/b"}))
    assert [job.task for job in jobs(project)] == ["/greeting a/b", "greeting a/b"]


def test_the_agents_copy_has_no_cases_results_or_secrets(project):
    extra = ["scripts/a.sh", ".env", "evals/check.sh", "old/eval-1/with_skill/grading.json"]
    write(project, cases(CASE) | dict.fromkeys([*extra, "old/report.html", "out/x"], "x"))
    job, _ = jobs(project)
    assert list(job.files) == [f".agents/skills/project/{n}" for n in ("SKILL.md", "scripts/a.sh")]
    assert list(job.verify_files) == ["evals/check.sh"]
    (project / "notes.md").symlink_to("../notes.md")
    with pytest.raises(HandrailError, match=r"notes\.md leaves the skill"):
        jobs(project)


def test_a_skill_of_a_collection_runs_on_its_own_and_a_baseline_must_exist(project):
    folder = write(project / "skills/greeting", cases(CASE))
    git(project, "init")
    git(project, "commit", "--allow-empty", "-m", "Before")
    git(project, "add", ".")
    git(project, "commit", "-m", "Add")
    now, old = jobs(folder, "HEAD")
    assert (now.source, now.files) == (None, old.files)
    assert project / ".git" in now.hidden
    for revision in ("HEAD~", "nonesuch", "--all"):
        with pytest.raises(HandrailError, match=f"no revision {revision} "):
            jobs(folder, revision)


def test_new_skill_scaffolds_cases_also_for_a_skill_that_exists(project):
    folder = write(project / ".agents/skills/greeting", {"SKILL.md": SKILL})
    for name in ("greeting", "deploy"):
        apply(new(project, "skill", name, evals=True).plan)
        assert len(jobs(folder.with_name(name))) == 4
    assert (folder / "SKILL.md").read_text() == SKILL
    with pytest.raises(HandrailError, match="already exists"):
        new(project, "skill", "deploy", evals=True)
    with pytest.raises(HandrailError, match="--evals is only for a skill"):
        new(project, "rule", "style", evals=True)
