"""The installed command, over HTTP."""

import signal
import subprocess

import pytest

from tests.support.agent import (
    alive,
    call,
    calls,
    hooks_file,
    json_lines,
    messages,
    offered,
    pid_in,
    results,
    say,
    shell,
    system,
)
from tests.support.files import write

RUN = ("run", "--headless", "--trust")


def test_a_repositorys_files_steer_the_model_and_its_work_lands(handrail, scripted, project):
    context = """echo '{"additionalContext": "%s"}'"""
    write(
        project,
        {
            "AGENTS.md": "ALWAYS",
            "CLAUDE.md": "FOR CLAUDE",
            "src/AGENTS.md": "NESTED",
            ".agents/skills/deploy/SKILL.md": "---\ndescription: Ships it.\n---\nAT !`echo noon`",
            ".openhands/microagents/db.md": "---\ntriggers: [database]\n---\nCare.\nMIGRATE",
            **hooks_file(
                session_start=context % "BRIEFING",
                user_prompt_submit=context % "TICKET",
                pre_tool_use="grep -q forbidden && { echo 'Not that.' >&2; exit 2; }; true",
                stop="[ -e tested ] || { echo 'Test first.' >&2; exit 2; }",
            ),
        },
    )
    model = scripted(
        calls(call("invoke_skill", name="deploy"), call("terminal", command="touch forbidden")),
        calls(call("file_editor", command="create", path="src/a.py", file_text="x = 1\n")),
        say("Finished?"),
        shell("touch tested"),
        calls(call("finish", message="All done.")),
    )

    done = handrail(*RUN, "-t", "Change the database.")

    assert (done.returncode, done.stdout) == (0, "All done.\n")
    prompt = system(model)
    assert "ALWAYS" in prompt and "- deploy: Ships it." in prompt
    assert not [text for text in ("FOR CLAUDE", "NESTED", "MIGRATE", "AT ") if text in prompt]
    assert {"terminal", "file_editor", "think", "finish", "invoke_skill"} <= offered(model).keys()
    task, feedback = messages(model, role="user")
    assert task.startswith("BRIEFING\n\nChange the database.")
    assert "MIGRATE" in task and "TICKET" in task
    assert feedback == "[Stop hook feedback] Test first."
    skill, denied, created, _ = results(model)
    assert "AT noon" in skill and "Not that." in denied and "NESTED" in created
    assert (project / "src/a.py").read_text() == "x = 1\n"
    assert not (project / "forbidden").exists()


def test_json_is_only_json_and_ends_with_the_usage_even_when_the_key_is_refused(
    handrail, scripted, project
):
    write(project, hooks_file(session_end="echo noise"))
    usage = {"prompt_tokens": 1000, "completion_tokens": 100}
    cached = {**usage, "prompt_tokens_details": {"cached_tokens": 400}}
    refusal = {"status": 401, "error": "Bad key not-a-real-key-0123456789"}
    model = scripted(
        {**shell("echo hi"), "usage": usage}, {**shell("true"), "usage": cached}, refusal
    )
    done = handrail(*RUN, "--json", "-t", "Hi")
    *events, result = json_lines(done.stdout)
    assert [event["type"] for event in events] == [
        *("started", "prompt"),
        *("reply", "tool_call", "tool_result") * 2,
        "hook",
    ]
    assert (done.returncode, result["status"], len(model.requests)) == (1, "error", 3)
    [sentence] = done.stderr.splitlines()
    assert "refused the key" in sentence and "LLM_API_KEY" in sentence
    assert "0123456789" not in done.stdout + done.stderr
    assert result["usage"] == {
        "requests": 2,
        "input_tokens": 1600,
        "output_tokens": 200,
        "cache_read_tokens": 400,
        "cache_write_tokens": 0,
        "cost_usd": pytest.approx((1600 * 2.5 + 400 * 1.25 + 200 * 10) / 1e6),
    }


@pytest.mark.parametrize(
    ("files", "flags", "status", "sentence"),
    [
        ({}, ["--max-steps", "1"], "step_limit", "limit of 1 step"),
        (hooks_file(user_prompt_submit="echo No. >&2; exit 2"), [], "blocked", "prompt: No."),
        (hooks_file(stop="echo Red. >&2; exit 2"), [], "stop_denied", "5 times, last with: Red."),
        ({"turns.json": [shell("true")]}, [], "error", "ran out after 1 turn"),
        ({"turns.json": [shell("true")] * 9}, [], "stuck", "same terminal call 4 times"),
    ],
)
def test_a_run_that_does_not_finish_says_why(handrail, project, files, flags, status, sentence):
    write(project, {"turns.json": [shell("true"), *[say()] * 9], **files})
    done = handrail(*RUN, "--json", "--replay", "turns.json", "-t", "Hi", *flags)
    result = json_lines(done.stdout)[-1]
    assert (done.returncode, result["status"], result["replayed"]) == (1, status, True)
    assert sentence in done.stderr and done.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-t", "Hi"], "Set LLM_MODEL"),
        (["-t", "Hi", "--model", "anthropic/claude-sonnet-4-5"], "ANTHROPIC_API_KEY"),
        (["--replay", "turns.json"], "needs a task"),
        (["-t", "Hi", "--replay", "turns.json", "--last"], "no saved conversation"),
        (["-t", "Hi", "--replay", "typo.json"], "turn 2, tool_call"),
        (["-f", "latin1.md", "--replay", "turns.json"], "line 2 of latin1.md is not UTF-8"),
        (["-f", "binary", "--replay", "turns.json"], "binary must be text"),
        (["-t", "Hi", "--replay", "latin1.json"], "Line 2 of the replay latin1.json is not UTF-8"),
        (["-t", "Hi", "--replay", "binary"], "binary is not a text file"),
    ],
)
def test_what_cannot_be_used_is_refused(handrail, project, arguments, cause):
    write(project, {"turns.json": [say()], "typo.json": [say(), {"tool_call": []}]})
    write(project, {"latin1.md": b"Fix\ncaf\xe9", "latin1.json": b'[\n{"text": "caf\xe9"}]'})
    write(project, {"binary": b"\x7fELF\0\0\1"})
    done = handrail(*RUN, *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr and "Traceback" not in done.stderr


def test_last_goes_on_and_a_finished_run_exits_with_0(handrail, converse, project):
    write(project, {"turns.json": [say("Bye.")]})
    with converse(replay=project / "turns.json") as first:
        first.run("Hi.")
    done = handrail(*RUN, "--json", "--last", "--replay", "turns.json")
    result = json_lines(done.stdout)[-1]
    assert (done.returncode, result["conversation"], result["message"]) == (0, first.id, "Bye.")


def test_a_broken_hooks_file_stops_the_run_rather_than_leave_it_unguarded(handrail, project):
    write(project, {"turns.json": [shell("touch ran")], ".openhands/hooks.json": {"_doc": "x"}})
    done = handrail(*RUN, "--replay", "turns.json", "-t", "Hi")
    assert done.returncode == 2 and ".openhands/hooks.json:2" in done.stderr
    assert not (project / "ran").exists()


def test_files_from_windows_work_and_the_models_text_stays_text(handrail, project):
    turns = '[{"text": "\\u001b[2Jé→"}]\r\n'
    write(project, {"turns.json": turns.encode("utf-8-sig"), "task": "Café\r\n".encode("utf-16")})
    done = handrail(*RUN, "--replay", "turns.json", "-f", "task", env={"PYTHONIOENCODING": "ascii"})
    assert done.stdout == "\\x1b[2J\\xe9\\u2192\n"
    assert "the model is replayed" in done.stderr


def test_a_reader_that_leaves_ends_the_run_and_a_signal_ends_a_last_hook(project):
    waits = shell("until [ -e go ]; do sleep 0.01; done")
    hooks = hooks_file(session_end={"command": "echo $$ > pid; exec sleep 600", "timeout": 600})
    write(project, {"turns.json": [waits, shell("touch unwatched")], **hooks})
    command = ["handrail", *RUN, "--json", "--replay", "turns.json", "-t", "Hi"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=project, **pipes) as process:
        assert any(b'"tool_call"' in line for line in process.stdout)
        process.stdout.close()
        (project / "go").touch()
        pid = pid_in(project / "pid")
        process.send_signal(signal.SIGTERM)
        assert (process.wait(60), process.stderr.read()) == (1, b"")
    assert not alive(pid) and not (project / "unwatched").exists()
