"""The agent's calls are judged where and as they will run."""

import pytest

from tests.support.agent import call
from tests.support.files import write
from tests.support.recording import logged

POLICY = "preset: standard\nrules:\n  - {path: migrations/**, access: write}\n"


@pytest.fixture(autouse=True)
def guarded(project):
    write(project, {".handrail/policy.yaml": POLICY, "migrations/a": "", "src/a": ""})


def shell(command, **arguments):
    return call("terminal", command=command, **arguments)


def denied(results):
    return [result.outcome == "denied" for result in results]


def test_what_the_shell_has_defined_counts(use, project):
    write(project, {"name": "migrations", "setup.sh": "S=migrations; alias put=touch"})
    first = "D=migrations; E=$(cat name); A=(src migrations); L=$'src/b\\nmigrations/b'; . setup.sh"
    tries = ["touch $D/b", "touch $E/b", "touch ${A[1]}/b", "touch $L", "put $S/b", "mk migrations"]
    results = use(shell(first + '; mk() { touch "$1/b"; }'), *map(shell, tries), shell("mk src"))
    assert denied(results) == [False, *[True] * len(tries), False]
    assert not (project / "migrations/b").exists()


def test_a_reset_is_judged_at_the_top_with_nothing_defined(use):
    results = use(
        shell("D=migrations; cd src"),
        shell("touch migrations/b", reset=True),
        shell("cd ../migrations"),
        shell("touch b ./$D/c", reset=True),
    )
    assert denied(results) == [False, True, False, False]


def test_input_is_judged_where_the_program_that_reads_it_stands(use):
    typed = {"is_input": True, "timeout": 0}
    results = use(
        shell("cd src && sh", timeout=0),
        shell("touch b", **typed),
        shell("cd ../migrations", **typed),
        shell("touch b", **typed),
    )
    assert denied(results) == [False, False, False, True]


def test_values_stay_in_the_shell(use, project):
    write(project, {"value": "made-up-value-123"})
    results = use(
        shell("set -x; BIG=$(seq 30000 2>&-) 2>&-; set +x"),
        shell("PLAIN=$(cat value) API_TOKEN=$(cat value)"),
        shell("touch migrations/$API_TOKEN; cat /$API_TOKEN/.env"),
        shell("exec 198>&-; echo still here"),
    )
    assert results[2].outcome == "denied"
    assert results[3].text.startswith("still here")
    assert "made-up" not in repr([results, logged()])


@pytest.mark.parametrize(
    ("policy", "shown"),
    [
        ("preset: standard", ["app.py", "notes/plan.txt"]),
        ("preset: standard\nrules: [{path: 'plan.*', access: read}]", ["app.py"]),
        ("preset: standard\nallow: [{path: .env}]", [".env", "app.py", "notes/plan.txt"]),
        ("preset: none", [".env", "app.py", "notes/plan.txt"]),
    ],
)
def test_grep_shows_only_what_may_be_read(use, project, policy, shown):
    files = {name: f"KEY in {name}\n" for name in (".env", "app.py", "notes/plan.txt")}
    write(project, files | {".handrail/policy.yaml": policy})
    [result] = use(call("grep", pattern="KEY"))
    assert [name for name in files if f"KEY in {name}" in result.text] == shown
    # The sandbox may hide .env from the search itself, which then has nothing to leave out.
    assert ("plan.txt" in result.text.partition("Left out")[2]) == ("notes/plan.txt" not in shown)
