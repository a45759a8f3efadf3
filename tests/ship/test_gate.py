"""The `gate` template tests whatever a session changed, and never gives up in silence."""

import subprocess

import pytest

from handrail import Conversation
from handrail.edits import apply
from handrail.ship.scaffold import new
from tests.support.agent import say
from tests.support.files import git, write
from tests.support.setups import commit, fire

GIT = "git -c user.name=test -c user.email=test@example.invalid"
BREAK = f"touch broken && git add -A && {GIT} commit -qm broken"


@pytest.fixture(autouse=True)
def gate(project, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    apply(new(write(project, {"Makefile": "test:\n\t! test -e broken\n"}), "hook", "gate").plan)


@pytest.mark.parametrize(
    "work",
    [
        "touch broken",
        BREAK,
        f"{BREAK} --amend",
        f"git checkout -qb other && {BREAK}",
        f"touch a && {GIT} stash -qu && {BREAK}",
        "git config status.showUntrackedFiles no && touch broken",
    ],
)
def test_a_broken_change_is_tested_wherever_it_went(project, work):
    commit(project)
    fire(project, "SessionStart")
    subprocess.run(work, shell=True, cwd=project, check=True)
    fire(project, "SessionStart")  # as on resuming
    assert "`make test` fails" in fire(project, "Stop").reason


def test_without_a_starting_commit_the_tests_always_run(project):
    fire(write(project, {"broken": ""}), "SessionStart")
    assert fire(project, "Stop").denied
    git(project, "init", "-q")
    assert fire(project, "Stop").denied
    commit(project)
    assert fire(project, "Stop").denied


def test_a_session_that_changed_nothing_may_stop(project):
    commit(project, {"broken": ""})
    fire(project, "SessionStart")
    outcome = fire(project, "Stop")
    assert not (outcome.denied or outcome.replies[0].problem)


def test_under_openhands_it_gives_up_aloud(project):
    write(project, {"broken": ""})
    *denials, last = (fire(project, "Stop") for _ in range(6))
    assert all(each.denied for each in denials)
    assert "tell the user" in denials[-1].reason
    assert not last.denied
    assert "still fails after 5 tries" in last.replies[0].problem


def test_handrails_agent_never_finishes_with_failing_tests(project, tmp_path):
    write(project, {"broken": ""})
    write(tmp_path, {"turns.json": [say(f"Done {number}.") for number in range(10)]})
    with Conversation(project, trust=True, replay=tmp_path / "turns.json") as conversation:
        assert [conversation.run("Go.").status for _ in range(2)] == ["stop_denied"] * 2


def test_tests_that_hang_or_cannot_be_found_are_no_pass(project):
    script = project / ".openhands/hooks/gate.py"
    script.write_text(script.read_text().replace("TIMEOUT = 570", "TIMEOUT = 0.2"))
    (project / "Makefile").unlink()
    assert "Nothing was tested" in fire(project, "Stop").replies[0].problem
    write(project, {"Makefile": "test:\n\tsleep 600\n"})
    script.write_text(script.read_text().replace('"make test"', '"sleep 600"'))
    assert "did not finish" in fire(project, "Stop").reason
