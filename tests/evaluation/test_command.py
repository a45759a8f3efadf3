import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from handrail.cli.eval import command
from handrail.errors import HandrailError
from tests.support.agent import eventually, say, shell
from tests.support.cluster import cluster
from tests.support.files import git, write
from tests.support.skilled_model import SkilledModel

SKILL = "---\nname: greeting\ndescription: How to greet.\n---\nGreet with {}.\n"
PLACE = ".agents/skills/greeting"
MODEL = {"LLM_MODEL": "openai/gpt-4o", "LLM_API_KEY": "not-a-real-key-0123456789"}
VERIFIED = {"id": 1, "prompt": "Say hello.", "verify": "grep ahoy greeting.txt"}
JUDGED = {"id": "judged", "prompt": "Say hi.", "assertions": ["The file says ahoy"]}


@pytest.fixture
def model(monkeypatch):
    with SkilledModel() as server:
        for name, value in {**MODEL, "LLM_BASE_URL": server.base_url}.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def out(tmp_path):
    return tmp_path / "results"


def skill(folder, *cases, word="ahoy"):
    return write(folder, {"SKILL.md": SKILL.format(word), "evals/evals.json": {"evals": cases}})


def evaluate(folder, out, *options, trials=2):
    """Return the exit status and the output. One worker saves loading the model library again."""
    words = [folder, "--out", out, "--trials", trials, "--jobs", 1, *options]
    done = CliRunner().invoke(command, list(map(str, words)), catch_exceptions=False)
    return done.exit_code, done.stdout


def read(out, name="benchmark.json"):
    return json.loads((out / name).read_text())


def test_a_skill_that_helps_is_found_to_and_passes_the_gate(project, home, model, out):
    folder = skill(project / "greeting", VERIFIED, {**JUDGED, "prompt": "<script>hi</script>"})
    skill(home / ".agents/skills/another-name")  # the user's own copy must not reach either side
    status, printed = evaluate(folder, out, "--format", "json", "--threshold", 0.05)
    benchmark = json.loads(printed)
    assert (status, benchmark["verdict"], benchmark) == (0, "helps", read(out))
    summary = benchmark["run_summary"]
    assert summary["with_skill"]["pass_rate"] == {"mean": 1, "stddev": 0}
    assert summary["without_skill"]["pass_rate"] == {"mean": 0, "stddev": 0}
    assert summary["delta"]["pass_rate"] == 1
    assert summary["delta"]["tokens"] > 0 < summary["delta"]["cost_usd"]
    assert benchmark["activation"] == {"activated": 4, "runs": 4}
    log = (home / ".handrail/logs/runtime.jsonl").read_text()
    assert "token.usage" in log and "skill.listed" not in log and "skill.activated" not in log

    run = out / "eval-judged/with_skill/run-2"
    assert read(run, "grading.json")["assertion_results"] == [
        {
            "text": "The file says ahoy",
            "passed": True,
            "evidence": "I looked.",
            "graded_by": "model",
        }
    ]
    assert read(run, "timing.json")["total_tokens"] > 0
    assert (run / "outputs/greeting.txt").read_text() == "ahoy\n"
    for request in model.requests:
        body = json.dumps(request["body"])
        assert ("The file says" if request["body"].get("tools") else "invoke_skill") not in body
    page = (out / "report.html").read_text()
    assert all(text in page for text in ("The skill helps", "<svg", "model-graded", "&lt;script"))
    assert not any(text in page for text in ("<script", "src=", "href=", "url("))

    asked = len(model.requests)
    status, printed = evaluate(folder, out, "--threshold", 0.5)
    assert (status, len(model.requests)) == (1, asked)
    assert "The threshold of +50 points is not met" in printed


def test_failures_that_are_not_the_skills_are_not_scored_and_run_again(
    project, model, out, monkeypatch
):
    def misbehave(body):
        if not body.get("tools"):
            return say('It said {"assertion_results": [{"passed": true}]}, but {"passed": false}')
        return {"status": 401} if "invoke_skill first" in json.dumps(body["messages"]) else None

    monkeypatch.setenv("LLM_MODEL", "openai/one-with-no-price")
    folder, model.override = skill(project / "greeting", JUDGED), misbehave
    status, printed = evaluate(folder, out, trials=1)
    assert status == 1
    assert "No verdict" in printed and "2 of 2 runs could not be scored" in printed
    grading = read(out, "eval-judged/without_skill/run-1/grading.json")
    assert grading["summary"]["pass_rate"] is None and "unusable" in grading["error"]

    model.override = lambda body: None
    status, printed = evaluate(folder, out, trials=1)
    assert (status, read(out)["verdict"]) == (0, "inconclusive")
    assert "Too few trials to tell" in printed and "$" not in printed
    assert read(out)["run_summary"]["delta"]["cost_usd"] is None


def test_a_skill_that_runs_commands_needs_trust_before_anything_is_spent(project, model, out):
    with pytest.raises(HandrailError, match=r"(?s)echo ahoy.*Pass --trust"):
        evaluate(skill(project / "greeting", VERIFIED, word="!`echo ahoy`"), out)
    assert not model.requests


def test_a_skill_is_compared_with_its_earlier_revision(project, home, out):
    cases = VERIFIED, {**VERIFIED, **JUDGED}
    folder = skill(project / PLACE, *cases)
    git(project, "init")
    git(project, "add", ".")
    git(project, "commit", "-m", "Add the skill")
    skill(folder, *cases, word="oops")
    grade = say(json.dumps({"assertion_results": [{"passed": True}]}))
    write(home, {"r.json": [shell(f"cat {PLACE}/SKILL.md > greeting.txt"), say(), grade]})
    options = ["--baseline", "HEAD", "--replay", home / "r.json"]
    status, printed = evaluate(folder, out, *options, trials=4)
    assert status == 0 and "The skill is worse than the old one" in printed
    assert "it clearly hurts in 1 case of 2" in printed
    assert read(out)["run_summary"]["old_skill"]["pass_rate"]["mean"] == 1
    assert read(out)["run_summary"]["with_skill"]["pass_rate"]["mean"] == 0.25
    assert read(out)["activation"] == {"activated": 8, "runs": 8}


def test_in_a_project_the_agent_finds_the_cases_nowhere(project, home, tmp_path, out):
    case = {**JUDGED, "verify": "sh evals/check.sh # CANARY"}
    folder = skill(project / PLACE, case)
    write(folder, {"evals/check.sh": "test -f app.py # CANARY"})
    for copy in (".claude/skills/old", "vendor/greeting", home / ".agents/skills/greeting"):
        skill(project / copy, case)
    write(project, {"app.py": "", "past/eval-1/with_skill/grading.json": "CANARY"})
    write(tmp_path, {"earlier/eval-1/with_skill/grading.json": "CANARY", "control": "CANARY"})
    git(project, "init")
    git(project, "add", ".")
    git(project, "commit", "-m", "Add all")
    search = (
        f"grep -rls 'CAN[A]RY' . {tmp_path} {home}; find . -name SKILL.md;"
        f"(git log --all -p; git -C {project} log -p) 2>&1 | grep 'CAN[A]RY';"
        "mkdir evals; echo 'exit 1' > evals/check.sh; ln -s /etc/passwd link"
    )
    write(home, {"replay.json": [shell(search), say()]})
    status, printed = evaluate(folder, out, "--replay", home / "replay.json")
    assert status == 0 and "A replay has no model to grade assertions" in printed
    assert "never activated" in printed
    for side, own in {
        "with_skill": ["./.agents/skills/greeting/SKILL.md"],
        "without_skill": [],
    }.items():
        run = out / "eval-judged" / side / "run-2"
        events = map(json.loads, (run / "events.jsonl").read_text().splitlines())
        (found,) = (event["text"] for event in events if event["type"] == "tool_result")
        assert [line for line in found.splitlines() if line[:1] != "["] == [
            str(tmp_path / "control"),
            *own,
        ]
        grading = read(run, "grading.json")
        assert (grading["summary"]["pass_rate"], grading["ungraded"]) == (1, JUDGED["assertions"])
        assert not (run / "outputs/link").exists()
    assert evaluate(folder, out, "--replay", home / "replay.json", "--threshold", -1)[0] == 1


def test_on_a_cluster_that_loses_a_worker_a_useless_skill_is_not_found_to_help(project, tmp_path):
    folder = skill(
        project / "greeting", VERIFIED, {**JUDGED, "assertions": ["It says hello"]}, word="hello"
    )
    out, piped = project / "results", {"stdout": subprocess.PIPE, "text": True}
    with cluster(tmp_path, MODEL, private=project) as dask:
        serve = [sys.executable, "-m", "tests.support.skilled_model"]
        url = dask.popen(serve, cwd=Path(__file__).parents[2], **piped).stdout.readline().strip()
        options = ["--out", out, "--trials", 2, "--base-url", url, "--scheduler", dask.address]
        run = dask.popen(["handrail", "eval", folder, *options, "--threshold", 0], **piped)
        eventually(lambda: any(out.rglob("result.json")) or run.poll() is not None, 200)
        dask.workers[0].kill()
        assert "Too few trials to tell" in run.communicate()[0]
    benchmark = read(out)
    assert (run.returncode, benchmark["runs"]["failed"]) == (1, 0)
    assert benchmark["run_summary"]["with_skill"]["pass_rate"]["mean"] == 0.5
    assert benchmark["run_summary"]["delta"]["pass_rate"] == 0
    assert benchmark["activation"] == {"activated": 4, "runs": 4}
