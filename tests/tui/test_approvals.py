import re

from handrail.agent.approvals import Question
from handrail.agent.events import ToolFinished, ToolStarted
from handrail.tui.render import Renderer
from handrail.tui.view import View
from tests.support.agent import call, calls, say, shell
from tests.support.files import write
from tests.support.twin_calls import COMMAND, twin_turns


def test_asks_by_default_and_shows_the_whole_command_or_diff(terminal, project):
    write(project, {"cart.py": "limit = 10\n"})
    script = "\n".join(f"echo step{number} >> steps" for number in range(30))
    edit = call("file_editor", command="str_replace", path="cart.py", old_str="10", new_str="11")
    turns = [shell(script), calls(edit), shell("touch refused"), shell("touch no"), say("Over.")]
    ui = terminal("Go", turns=turns, rows=20, columns=50)

    ui.see("Allow this command of 30 lines?")
    assert all(line in ui.text for line in script.splitlines())
    assert not (project / "steps").exists()
    ui.answer("of 30 lines?", "")

    ui.see("Allow this change?")
    assert (ui.colour_of("- limit = 10"), ui.colour_of("+ limit = 11")) == ("red", "green")
    assert (project / "cart.py").read_text() == "limit = 10\n"
    ui.answer("Allow this change?", "y")

    ui.see("Allow this command?")
    ui.enter("you must not")  # starts with the letter for yes
    ui.see("The user rejected this call. you must not")
    ui.see("$ touch no")
    ui.answer("Allow this command?", "\x1b[B\x1b[B\x1b[A2")
    ui.settle("Over.")
    assert sorted(path.name for path in project.iterdir()) == ["cart.py", "steps"]
    assert (project / "cart.py").read_text() == "limit = 11\n"
    assert ui.text.count("+ limit = 11") == 1


def test_the_mode_changes_from_the_question_and_with_confirm(terminal, project):
    turns = [
        shell("touch first"),
        shell("touch low", security_risk="LOW"),
        shell("touch high", security_risk="HIGH"),
        shell("touch unasked"),
        say("All four."),
        shell("touch asked"),
    ]
    ui = terminal("Go", turns=turns)
    ui.see("3. Yes, and from now on ask when risky")
    ui.enter("3")
    ui.see("3. Yes, and from now on never ask")
    assert (project / "low").exists()
    assert not (project / "high").exists()
    ui.enter("3")
    ui.settle("All four.")
    assert "never ask · replayed model" in ui.text
    assert (project / "unasked").exists()

    ui.enter("/confirm")
    ui.answer("When should a call wait for you?", "1")
    ui.see("always ask · replayed model")
    ui.enter("Again")
    ui.see("Allow this command?")
    ui.press("\x03")
    ui.settle("Interrupted.")
    assert not (project / "asked").exists()


def test_a_half_written_message_outlasts_a_question_and_answers_nothing(terminal, project):
    wait = shell("until [ -e go ]; do sleep 0.05; done", security_risk="LOW")
    ui = terminal("Go", approvals="risky", turns=[wait, shell("touch made"), say("Over.")])
    ui.see("until [ -e go ]")
    ui.press("yes")
    ui.see(" yes")
    (project / "go").touch()
    ui.answer("Allow this command?", "n")
    ui.settle("Over.")
    assert ui.text.splitlines()[-2].endswith(" yes")
    assert not (project / "made").exists()


def test_a_sub_agent_is_nested_and_named_and_asks_in_its_name(terminal, project):
    write(project, {".agents/agents/clerk.md": "---\nname: clerk\ncolor: blue\n---\nFile."})
    task = call("task", prompt="File it", subagent_type="clerk")
    ui = terminal("Go", turns=[calls(task), shell("touch filed"), say("Filed."), say("Over.")])
    ui.answer("Allow this command by clerk?", "y")
    ui.settle("Over.")
    assert "● task clerk: File it\n  │ clerk\n  │ ● $ touch filed\n  Filed." in ui.text
    assert ui.colour_of("│ clerk") == "blue"
    assert (project / "filed").exists()


def test_calls_with_the_same_id_and_title_each_get_their_own_events(terminal, project):
    ui = terminal("Go", turns=twin_turns(project), rows=60)

    def speaker_above(text):
        return re.findall(r"│ (\w) \(general-purpose\)", ui.text[: ui.text.rindex(text)])[-1]

    asked, heading = [], f"$ {COMMAND}"
    for run in (1, 2):
        ui.until(lambda run=run: ui.text.count(heading) == run and "Allow this" in ui.text)
        asked.append(speaker_above(heading))
        ui.enter("y")
        ui.until((project / f"run-{run}").exists)
    assert sorted(asked) == ["a", "b"]
    ui.until(lambda: "progress-1" in ui.text and "progress-2" in ui.text)
    (project / "go-1").touch()  # a sub-agent's result prints its heading again, without output
    ui.until(lambda: ui.text.count(heading) == 3 and "progress-1" not in ui.text)
    assert speaker_above(heading) == asked[0] and "progress-2" in ui.text
    (project / "go").touch()
    ui.answer("Allow this command?", "y")
    ui.settle("First turn over.")
    ui.enter("Again")
    ui.answer("Allow this command?", "y")
    ui.settle("All over.")

    for run in (3, 4):
        assert f"● $ {COMMAND}\n  progress-{run}\n  result-{run}\n" in ui.text


def test_nothing_comes_between_a_call_and_its_question():
    printed = []
    view = View(lambda block: printed.extend(Renderer().lines(block, 80)))
    for speaker, command in (("a", "echo asked"), ("b", "echo other")):
        ids = {"call_key": speaker, "conversation": speaker, "agent": "clerk"}
        view.show(ToolStarted("1", "terminal", command, {}, **ids))
    with view.showing_question(
        Question("1", "terminal", "echo asked", agent="clerk", call_key="a")
    ):
        view.show(
            ToolFinished("1", "terminal", "ok", "", call_key="b", conversation="b", agent="clerk")
        )
        assert printed[-1].endswith("echo asked")
    assert printed[-1].endswith("echo other")
