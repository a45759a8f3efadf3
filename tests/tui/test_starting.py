import json
import os
import signal

import pytest

from tests.support.agent import alive, hooks_file, messages, say, shell
from tests.support.files import write
from tests.support.scripted_model import ScriptedModel
from tests.support.sleepers import sleepers

KEY = "not-a-real-key-9876543210"


def test_without_a_terminal_a_task_runs_headless_and_no_task_is_an_error(handrail, project):
    write(project, {"turns.json": [shell("touch made"), say("Made it.")]})
    done = handrail("run", "-t", "Go", "--replay", "turns.json")
    assert (done.returncode, done.stdout) == (0, "Made it.\n")
    assert (project / "made").exists() and "asks nothing" in done.stderr
    for flags in ([], ["--last"]):
        refused = handrail("run", *flags, "--replay", "turns.json")
        assert refused.returncode == 2
        assert "Without a terminal on stdin and stdout, a run needs a task" in refused.stderr


def test_a_first_run_saves_a_model_and_never_shows_the_key(terminal, home):
    costly = say("Hello **there**.", usage={"prompt_tokens": 4000, "completion_tokens": 1000})
    busy = {"status": 429, "error": "slow down", "headers": {"Retry-After": "0"}}
    with ScriptedModel([busy, costly, say("Noted.")]) as model:
        ui = terminal()
        for address in ("localhost", model.base_url):
            ui.answer("Where does your model run?", "7")
            ui.answer("What is its address?", address)
            ui.answer("Which model?", "gpt-4o")
            ui.see("What is the API key?")
            ui.press(KEY)
            ui.answer("*" * len(KEY), "")
        assert "The base URL localhost should look like" in ui.text
        ui.see("always ask · 0 tokens, $0.0000 · openai/gpt-4o")
        ui.enter("Hi")
        ui.settle("Hello there.")
        assert "slow down. Trying again in 0 s." in ui.text
        assert "5,000 tokens, $0.0200 · context 4%" in ui.text
        assert KEY not in ui.raw

        ui.press("one\\\rtwo\x1b\rthree\n\x1b[200~four\rfive\x1b[201~")
        ui.enter(f" {KEY}")
        ui.settle("Noted.")
        assert messages(model)[-1].startswith("one\ntwo\nthree\nfour\nfive ")
        ui.leave()
    saved = home / ".handrail/model.json"
    assert json.loads(saved.read_text())["api_key"] == KEY
    assert saved.stat().st_mode & 0o077 == 0
    holding = [p for p in home.rglob("*") if p.is_file() and KEY.encode() in p.read_bytes()]
    assert holding == [saved]


@pytest.mark.parametrize(
    ("variable", "answers", "model", "key"),
    [
        ("", ["1", "", KEY], "anthropic/claude-sonnet-5-5", KEY),
        ("OPENAI_API_KEY", ["2", "openai/gpt-4o", ""], "openai/gpt-4o", None),
        ("", ["4", "qwen/qwen3", KEY], "openrouter/qwen/qwen3", KEY),
        ("", ["6", "qwen3:8b"], "ollama/qwen3:8b", None),
    ],
)
def test_a_named_provider_needs_no_address_and_a_key_only_if_none_is_set(
    terminal, home, monkeypatch, variable, answers, model, key
):
    if variable:
        monkeypatch.setenv(variable, KEY)
    ui = terminal()  # no message is sent, so no provider is reached
    for question, answer in zip(
        ("Where does your model run?", "Which model?", "What is the API key?"),
        answers,
        strict=False,
    ):
        ui.answer(question, answer)
    ui.see(f"· {model}")

    saved = json.loads((home / ".handrail/model.json").read_text())
    assert saved == {"version": 1, "model": model, "base_url": None, "api_key": key}
    assert KEY not in ui.raw


def test_model_offers_the_settings_of_openhands_and_keeps_the_conversation(terminal, home):
    with ScriptedModel([say("Still here.")]) as model:
        llm = {"model": "openai/theirs", "base_url": model.base_url, "api_key": KEY}
        write(home, {".openhands/agent_settings.json": {"llm": llm}})
        ui = terminal("Remember me", turns=[say("I will.")])
        ui.settle("I will.")
        ui.enter("/model")
        ui.answer("As in your OpenHands settings: openai/theirs", "8")
        ui.see("· openai/theirs")
        ui.enter("And now?")
        ui.settle("Still here.")
        assert messages(model)[1:] == ["Remember me", "I will.", "And now?"]
    assert json.loads((home / ".handrail/model.json").read_text()) == {"version": 1, **llm}


def test_trust_is_asked_with_the_list_and_again_when_it_changes(spawn, terminal, project):
    write(project, hooks_file(SessionStart="touch started"))
    refusing = spawn("-t", "Go", turns=[say()])
    refusing.see("touch started")
    refusing.answer("Trust this project?", "")
    assert refusing.exit_status() == 2
    assert "the project is not trusted" in refusing.text
    assert not (project / "started").exists()

    ui = terminal("Go", turns=[say("Ran.")])
    ui.answer("Trust this project?", "y")
    ui.settle("Ran.")
    assert (project / "started").exists()
    ui.enter("/new")
    ui.see("Handrail in", times=2)

    write(project, hooks_file(SessionStart="touch other"))
    ui.enter("/new")
    ui.see("[new]")
    ui.answer("Trust this project?", "n")
    ui.settle("the project is not trusted")
    ui.enter("The old conversation is still here")
    ui.see("Ran.", times=2)
    assert not (project / "other").exists()


def test_resuming_shows_the_conversation_and_recalls_its_messages(spawn, project):
    write(project, {"task.md": "Count the beans\n".encode("utf-16")})
    first = spawn("--yolo", "-f", "task.md", turns=[shell("echo $((40+2))"), say("*Many*.")])
    first.settle("Many.")
    first.enter("/new")
    first.enter("Weigh them")
    first.see("Many.", times=2)
    first.enter("/exit")
    assert first.exit_status() == 0
    assert first.text.count("handrail run --resume ") == 2

    ui = spawn("--last", turns=[say("Still many.")])
    ui.see("Weigh them\n\n● $ echo $((40+2))\n  42\n\n  Many.")
    assert "Count the beans" not in ui.text
    ui.press("\x1b[A\x1b[A")
    ui.see("Weigh them", times=2)
    ui.press("\x03")
    ui.enter("/history")
    ui.see("Count the beans")
    ui.answer("Go back to which conversation?", "1")
    ui.see("Many.", times=2)
    assert "Count the beans\n\n● $ echo" in ui.text


@pytest.mark.parametrize(
    ("how", "flag"),
    [("Ctrl-D", "--always-approve"), ("SIGTERM", "--llm-approve"), ("hang-up", "--yolo")],
)
def test_leaving_in_mid_command_closes_the_conversation(spawn, project, how, flag):
    write(project, hooks_file(SessionEnd="touch ended"))
    turns = [shell("sleep 300", security_risk="LOW")]
    ui = spawn("--trust", "--override-with-envs", flag, "-t", "Go", turns=turns)
    ui.until(lambda: sleepers(ui.process.pid))
    [sleeper] = sleepers(ui.process.pid)
    if how == "Ctrl-D":
        ui.leave()
    elif how == "SIGTERM":
        ui.process.kill(signal.SIGTERM)
        assert ui.exit_status() == 1
    else:
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), ui.process.child_fd)  # closes the terminal's other end
        ui.process.wait()
    assert (project / "ended").exists()
    assert not alive(sleeper)
    assert "Traceback" not in ui.text
