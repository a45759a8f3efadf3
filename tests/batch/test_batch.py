"""`handrail batch` and the runner, on one machine."""

import json
import os
import signal
import subprocess
from dataclasses import dataclass

import psutil
import pytest
from click.testing import CliRunner

from handrail.batch import processes
from handrail.batch.job import Job, Settings
from handrail.batch.runner import run_jobs
from handrail.cli.batch import command as batch
from handrail.edits import File
from handrail.errors import HandrailError
from tests.support.agent import alive, call, calls, eventually, hooks_file, json_lines, say, shell
from tests.support.extras import run_without
from tests.support.files import git, write

SCRIPTED = shell("sh job.sh")  # so that the same turns do something else in each job


def jobs_of(done):
    assert done.stdout, done.stderr
    return json.loads(done.stdout)["jobs"]


def scripted_job(name, script, **more):
    return Job(name=name, task="Go.", files={"job.sh": File(script.encode())}, **more)


def run(jobs, out, *turns, limits=None, **settings):
    settings = Settings(replay=json.dumps(turns).encode() if turns else None, **settings)
    ended = {each.name: each for each in run_jobs(jobs, out, settings, parallel=1, **limits or {})}
    return [ended[job.name] for job in jobs]


def test_each_source_gets_a_patch_and_a_verdict(handrail, repository, replay, project, home):
    setup = {
        ".openhands/setup.sh": "echo 1 > product\n",
        ".handrail/policy.yaml": "preset: standard",
    }
    trusted, stranger = repository("one/api", setup), repository("two/api", setup)
    hooked = repository("hooked", hooks_file(Stop="true"))
    handrail("trust", trusted, stdin="y\n")
    turns = replay(shell("echo new >> README; git commit -qm Mine README"), say())
    sources = [trusted, stranger, hooked, "missing"]
    command = ["batch", *sources, "-t", "Go.", "--out", "out", "--replay", turns, "--jobs", 1]
    command += ["--env", "UNSET", "--verify", f"touch checked {home}/escaped; cat product"]

    done = handrail(*command, "--format", "json")

    jobs = jobs_of(done)
    assert done.returncode == 1
    assert [(job["source"], job["status"], job["verified"], job["patch"]) for job in jobs] == [
        (str(trusted), "finished", True, "api/changes.patch"),
        (str(stranger), "finished", False, "api-2/changes.patch"),
        (str(hooked), "error", None, None),
        ("missing", "error", None, None),
    ]
    assert jobs[0]["usage"]["requests"] == 2
    assert jobs[2]["message"].startswith("hooked would execute")
    assert "--trust" in jobs[2]["message"]
    assert "api-2: setup.sh is not trusted" in done.stderr
    assert "api, api-2: UNSET is not set" in done.stderr
    assert "No such file" in (project / "out/api-2/verify.log").read_text()
    assert not (home / "escaped").exists()
    assert git(trusted, "status", "--short") + git(trusted, "log", "--format=%s") == "First\n"
    git(trusted, "apply", project / "out/api/changes.patch")
    assert git(trusted, "status", "--short") == " M README\n"
    state = {path.parent.name for path in (home / ".handrail").rglob("*") if path.is_file()}
    assert state - {"policy-cache"} == {"logs", "trust"}
    assert len(list(home.glob(".handrail/policy-cache/*"))) <= 1  # the source's own
    assert (home / ".handrail/logs/runtime.jsonl").read_text().count("git commit -qm Mine") >= 2

    # Doing as the messages say runs only what lacked trust.
    first = (project / "out/api/events.jsonl").read_text()
    jobs = jobs_of(handrail(*command, "--format", "json", "--trust"))
    assert [job["verified"] for job in jobs] == [True, True, False, None]
    assert (project / "out/api/events.jsonl").read_text() == first

    other = handrail(*command, "-t", "Another task.")
    assert other.returncode == 2
    assert "another task, source or options" in other.stderr


def test_a_command_runs_with_a_sub_agent_in_its_trajectory(handrail, repository, replay, project):
    files = {".agents/skills/bump/SKILL.md": "---\nname: bump\ndescription: B.\n---\nBump it.\n"}
    sources = repository("a", files), repository("lacks-it")
    delegate = calls(call("task", prompt="Look."), call("terminal", command="true"))
    turns = replay(delegate, shell("cat README"), say("Seen."), say())

    done = handrail("batch", *sources, "-t", "/bump", "--out", "o", "--replay", turns, "--jobs", 1)

    assert done.stdout.splitlines()[1].split()[1:4] == ["finished", "-", "-"]
    assert "There is no command /bump." in done.stdout
    assert "1 of 2 succeeded" in done.stdout
    assert json_lines((project / "o/a/events.jsonl").read_text())[-1]["type"] == "result"
    main = json.loads((project / "o/a/trajectory.json").read_text())
    (inner,) = main["subagent_trajectories"]
    assert main["schema_version"] == "ATIF-v1.8"
    assert "Bump it." in main["steps"][0]["message"]
    for each in (main, inner):
        numbered = [(step["step_id"], step["source"]) for step in each["steps"]]
        assert numbered == [(1, "user"), (2, "agent"), (3, "agent")]
        made, results = each["steps"][1]["tool_calls"], each["steps"][1]["observation"]["results"]
        assert [one["tool_call_id"] for one in made] == [one["source_call_id"] for one in results]
    (reference,) = main["steps"][1]["observation"]["results"][0]["subagent_trajectory_ref"]
    assert reference["trajectory_id"] == inner["trajectory_id"] != main["trajectory_id"]


def test_a_job_that_hangs_or_kills_its_process_costs_only_itself(tmp_path, monkeypatch):
    # Without a sandbox, the parent of the agent's shell is the job's own process.
    turns = shell("WORKER=$PPID sh job.sh"), say()
    first = f"mkdir {tmp_path}/first && touch stale && kill -9 $WORKER; echo 2 > fresh"
    jobs = [scripted_job("dies", "kill -9 $WORKER"), scripted_job("dies-once", first)]
    dies, once = run(jobs, tmp_path / "out", *turns, sandbox="off")

    assert (dies.status, dies.message) == ("error", "Its process died, twice.")
    patch = (tmp_path / "out" / once.patch).read_text()
    assert "fresh" in patch and "stale" not in patch

    monkeypatch.setattr(processes, "_GRACE_SECONDS", 0)
    frozen = scripted_job("frozen", "kill -STOP $WORKER")
    (frozen,) = run([frozen], tmp_path / "out", *turns, sandbox="off", limits={"timeout": 2})
    assert frozen.status == "timeout"

    monkeypatch.undo()
    hangs = scripted_job("hangs", "sleep 600", verify="true")
    (hangs,) = run([hangs], tmp_path / "out", *turns, limits={"timeout": 1})
    assert (hangs.status, hangs.verified) == ("timeout", None)
    assert hangs.message == "Stopped at the limit of 1 s."


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_the_same_command_goes_on_after_a_signal(handrail, repository, replay, project, stop):
    wait = f"[ -e {project}/go ] || {{ pwd > {project}/waiting; sleep 600; }}"
    sources = (
        repository("a", {"job.sh": f"echo >> {project}/runs"}),
        repository("b", {"job.sh": wait}),
    )
    command = ["batch", *sources, "-t", "Go.", "--out", project / "out", "--jobs", "1"]
    command += ["--sandbox", "off", "--replay", replay(SCRIPTED, say())]
    with subprocess.Popen(["handrail", *command], stdout=subprocess.DEVNULL) as first:
        try:
            clone = eventually(lambda: "".join(map(type(project).read_text, project.glob("wait*"))))
            started = [each.pid for each in psutil.Process(first.pid).children(recursive=True)]
            with pytest.raises(HandrailError, match="Another run is writing"):
                run([], project / "out", say())
        finally:
            first.send_signal(stop)

    assert first.returncode == (1 if stop == signal.SIGINT else -stop)
    eventually(lambda: not any(map(alive, started)) and not os.path.exists(clone.strip()))
    (project / "go").touch()
    assert handrail(*command).returncode == 0
    assert (project / "runs").read_text() == "\n"


def test_max_cost_caps_the_whole_run_across_restarts(scripted, tmp_path, monkeypatch):
    usage = {"prompt_tokens": 40_000, "completion_tokens": 0}  # $0.10
    leak = calls(call("terminal", command="echo not-a-real-key-01''23456789 > k"), usage=usage)
    model = scripted(*[leak, say(usage=usage)] * 9)
    jobs, out = [Job(name=name, task="Go.") for name in "abc"], tmp_path / "out"

    capped = run(jobs, out, limits={"max_cost": 0.25})
    again = run(jobs, out, limits={"max_cost": 0.25})

    for results in (capped, again):
        assert [each.status for each in results] == ["finished", "cost_limit", "cost_limit"]
    assert len(model.requests) == 3
    assert (out / "b/changes.patch").exists()  # of the attempt that was stopped
    assert "+[REDACTED]" in (out / "a/changes.patch").read_text()

    monkeypatch.setenv("LLM_MODEL", "openai/has-no-price")
    unpriced = run(jobs[:2], tmp_path / "unpriced", limits={"max_cost": 100})
    assert len(model.requests) == 4
    assert "no known price" in unpriced[1].message


@dataclass(frozen=True)
class Grader:
    async def __call__(self, attempt):
        (attempt.out / "seen").write_text(attempt.verify_output)
        return await attempt.ask("Grade it.", attempt.result.message)


def test_what_verifies_and_grades_is_out_of_the_agents_sight(tmp_path, home, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.getcwd())
    cases, out = write(home, {"cases/answer": "42"}) / "cases", home / "out"
    look = f"cat check.sh {cases}/answer {out}/.gitignore > found"
    checks = {"verify": "sh check.sh", "verify_files": {"check.sh": File(b"wc -c < found")}}
    job = scripted_job("a/1", look, hidden=(cases,), grader=Grader(), **checks)

    (result,) = run([job], out, SCRIPTED, say(), say("Pass."))

    assert (result.verified, result.grading, result.usage.requests) == (True, "Pass.", 2)
    assert (out / "a/1/seen").read_text() == "0\n"
    assert "check.sh" not in (out / result.patch).read_text()
    assert run([job], out, SCRIPTED, say(), say("Pass.")) == [result]


@pytest.mark.parametrize("option", ["--max-cost=nan", "--timeout=nan", "--timeout=1e300"])
def test_a_limit_must_be_a_usable_number(option):
    done = CliRunner().invoke(batch, [".", "-t", "Go.", "--out", "out", option])
    assert (done.exit_code, "Invalid value" in done.stderr) == (2, True)


def test_unusable_input_stops_the_run_before_any_job(project, replay):
    jobs = [Job(name="api", task="Go.")]
    with pytest.raises(HandrailError, match="No model is configured"):
        run(jobs, project / "out")
    write(project, {"api/mine": ""})
    with pytest.raises(HandrailError, match="holds other files"):
        run(jobs, project, say())
    write(project, {".costs": ""})
    with pytest.raises(HandrailError, match="in the way"):
        run(jobs, project, say())

    options = "--out", project / "out", "--replay", replay(say()), "--scheduler", "127.0.0.1:8786"
    done = run_without("distributed", "batch", project, "-t", "Go.", *options)
    assert (done.returncode, "`cluster` extra" in done.stderr) == (2, True)
