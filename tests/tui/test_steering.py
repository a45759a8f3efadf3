"""Steering, reviewing and undoing, and the other things that can be typed at the prompt."""

import signal
import threading

import pytest

from handrail.tui import chat
from tests.support.agent import messages, say, shell
from tests.support.files import write
from tests.support.mcp import plain


def test_a_days_work_on_a_real_terminal(spawn, project, tmp_path):
    write(project, {"shop/cart.py": "limit = 10\n", "mine.txt": "mine\n"})
    outside = tmp_path / "outside"
    turns = [
        shell("until [ -e go ]; do sleep 0.05; done; rm go; echo limit = 11 > shop/cart.py"),
        shell(f"touch {outside}", escalate="outside", reason="It lies elsewhere."),
        say("Raised."),
        shell("echo printed $((6*7)); sleep 300; touch late"),
    ]
    ui = spawn("--auto", "Raise the limit", turns=turns)
    ui.see("until [ -e go ]")
    assert "Sandbox workspace (" in ui.text and "sandbox workspace (" in ui.text
    ui.enter("And tell me")
    ui.see("waiting: And tell me")
    ui.enter("/effort high")
    ui.see("The effort is high.")
    (project / "go").touch()

    ui.see("Allow this command? It reaches beyond the sandbox.")
    assert "❯ And tell me" in ui.text and "waiting:" not in ui.text  # noqa: RUF001
    assert "OUTSIDE the sandbox" in ui.text and "It lies elsewhere." in " ".join(ui.text.split())
    assert "3. " not in ui.text
    ui.answer("Allow this command?", "n")
    ui.settle("Raised.")
    assert not outside.exists()

    write(project, {"mine.txt": "edited\n"})
    ui.enter("/diff")
    ui.settle("The agent has changed 1 file.")
    assert "shop/cart.py\n  @@ -1,1 +1,1 @@\n  - limit = 10\n  + limit = 11" in ui.text
    ui.enter("!seq 20 30")
    ui.settle("  24\n  25\n")
    ui.enter("/undo\r/undo")
    ui.settle("Raise the limit  (Tab brings it back)")
    assert (project / "shop/cart.py").read_text() == "limit = 10\n"
    assert (project / "mine.txt").read_text() == "edited\n"

    ui.enter("\t again")
    ui.see("printed 42")
    ui.press("\x03")
    ui.settle("Interrupted.")
    assert "Raise the limit again" in ui.text and "  printed 42\n  [interrupted]" in ui.text
    ui.enter("/confirm plan\r/clear")
    ui.settle("Cleared")
    assert "sandbox read-only (" in ui.text and not (project / "late").exists()


def test_always_allow_is_the_last_option_and_can_be_revoked(terminal, project):
    turns = [shell("touch a"), shell("touch b"), say("Two."), shell("touch c")]
    ui = terminal("Go", turns=turns, sandbox="off")
    ui.answer("5. Yes, and always allow `touch …`", "5")
    ui.settle("Two.")
    assert (project / "b").exists() and ui.colour_of("No sandbox: commands can") == "brown"
    ui.enter("/permissions")
    ui.see("1. `touch …`")
    ui.enter("/permissions revoke 1\rAgain")
    ui.see("Allow this command?")


@pytest.mark.parametrize("ending", [signal.SIGHUP, signal.SIGKILL])
def test_an_open_question_is_asked_again_at_once(spawn, terminal, project, ending):
    first = spawn("Go", turns=[shell("echo once >> made")])
    first.see("Allow this command?")
    first.process.kill(ending)
    first.exit_status()

    second = terminal(resume="last", turns=[])
    second.see("Allow this command?")
    second.leave()

    ui = terminal(resume="last", turns=[say("Made.")])
    ui.answer("Allow this command?", "y")
    ui.settle("Made.")
    assert ui.text.count("$ echo once >> made") == 1 and "nterrupted" not in ui.text
    assert (project / "made").read_text() == "once\n"


def test_a_path_is_completed_and_attached_and_the_model_switched(terminal, project, scripted):
    write(project, {"shop/my cart.py": "limit = 10\n"})
    model = scripted(say("Read."), say("Again."), say("A summary."))
    ui = terminal()
    ui.see("always ask")
    ui.press("Read @car\t")
    ui.see('Read @"shop/my cart.py"')
    ui.enter("now")
    ui.settle("Read.")
    assert "limit = 10" in messages(model)[-1]

    ui.enter("/model openai/other\rMore\r/compact the limit")
    ui.settle("Condensed")
    assert model.requests[1]["body"]["model"] == "other" and "Read." in messages(model, 1)
    assert "· openai/other" in ui.text and "the limit" in str(messages(model))


def test_typing_goes_on_while_paths_are_listed(terminal, monkeypatch):
    asked, listed = threading.Event(), threading.Event()

    def slow_disk(root, prefix):
        asked.set()
        listed.wait()
        return []

    monkeypatch.setattr(chat, "complete", slow_disk)
    ui = terminal(turns=[])
    ui.see("always ask")
    try:
        ui.press("@a")
        ui.until(asked.is_set)
        ui.press("bc and more")
        ui.see("@abc and more")
    finally:
        listed.set()


def test_a_servers_prompts_join_the_menu(terminal, project):
    server = plain(more={"prompts/list": {"prompts": [{"name": "triage"}]}})
    write(project, {".mcp.json": {"mcpServers": {"desk": server}}})
    ui = terminal("Go", trust=True, turns=[say("Over.")])
    ui.settle("Over.")

    def is_offered():
        ui.press("\x15/tri")
        return "/desk:triage" in ui.text

    ui.until(is_offered)
