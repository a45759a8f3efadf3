import signal

from tests.support.agent import call, calls, hooks_file, say, shell
from tests.support.files import write

SKILLS = {
    ".agents/skills/pricing/SKILL.md": (
        "---\nname: pricing\ndescription: How prices are set.\ntriggers: [discount]\n---\nIn cents."
    ),
    ".openhands/microagents/stock.md": (
        "---\ntype: task\ninputs:\n- name: product\n  description: What to count\n---\n"
        "Count ${product}."
    ),
}


def test_the_menu_lists_commands_and_a_task_asks_for_its_inputs(terminal, project):
    write(project, SKILLS)
    ui = terminal(turns=[say("Counted."), say("Just text.")])
    ui.see("2 skills")
    ui.press("/")
    ui.see("How prices are set.")
    assert "Start a new conversation" in ui.text
    ui.press("sto")
    ui.until(lambda: "/pricing" not in ui.text)
    ui.enter("\r")  # the first completes it
    ui.answer("stock needs product: What to count", "green beans")
    ui.settle("Counted.")
    assert "product: green beans\n\n◆ Skill stock (command /stock)" in ui.text

    ui.enter("/pricng now")
    ui.settle("There is no command /pricng. Did you mean /pricing?")
    ui.enter("\x01 ")  # it is back in the prompt, and gets a space in front
    ui.settle("Just text.")
    ui.enter("/help")
    ui.see("Ctrl-X Ctrl-E")


def test_skills_hooks_and_the_plan_each_get_their_lines(terminal, project):
    deny = "grep -q forbidden && { echo Not that. >&2; exit 2; }; exit 0"
    write(project, SKILLS | hooks_file("terminal", PreToolUse=deny, PostToolUse="exit 7"))
    write(project, {".agents/skills/broken/SKILL.md": "---\nname: [\n---\nText"})
    steps = [{"title": "Look", "status": "done"}, {"title": "Mend", "status": "in_progress"}]
    plan = call("task_tracker", command="plan", task_list=[*steps, {"title": "Test"}])
    finish = call("finish", message="All `done`.")
    turns = [calls(plan), shell("touch forbidden"), shell("seq 100; false"), calls(finish)]
    ui = terminal("A discount", trust=True, approvals="never", turns=turns)
    ui.settle("All done.")
    for line in (
        "The model is replayed",
        "! .agents/skills/broken/SKILL.md:",
        '◆ Skill pricing (keyword "discount")',
        "✓ Look\n  ▸ Mend\n  ○ Test",
        "A hook denied this call: Not that.",
        "  1\n  … 95 more lines (Ctrl-O)\n  97\n",
        "! The PostToolUse hook `exit 7`",
    ):
        assert line in ui.text
    assert ui.colour_of("● $ seq") == "red"
    ui.press("\x0f")
    ui.see("  49\n  50\n")
    ui.enter("/skills")
    ui.see("How prices are set. (on: discount)")
    ui.see("PostToolUse terminal  exit 7")
    ui.enter("More")
    ui.settle("✗ The replay")


def test_ctrl_c_ends_the_turn_and_keeps_the_conversation_and_what_was_waiting(terminal):
    talk = [say(f"Reply {number}.") for number in range(4)]
    ui = terminal(
        approvals="never", turns=[shell("echo line $((6*7)); sleep 300"), *talk, say("A summary.")]
    )
    ui.see("never ask")
    ui.enter("Sleep")
    ui.see("line 42")  # while it runs
    ui.enter("Wake up")
    ui.see("waiting: Wake up")
    ui.press("\x03")
    ui.settle("Interrupted.")
    assert ui.text.splitlines()[-2].endswith(" Wake up")
    assert "Reply 0." not in ui.text
    ui.press("\rOne\rTwo\rThree\r/condense \r")
    ui.settle("◆ Condensed")
    assert "Reply 3." in ui.text
    ui.press("\x03")
    ui.see("Press Ctrl-C again to leave.")
    ui.press("\x03")
    assert ui.exit_status() == 0


def test_no_one_elses_text_drives_the_terminal(terminal, project):
    loud = "\x1b]0;title\x07\x1b[2J[bold]kept[/bold]\u202e"
    skill = '---\nname: odd\ndescription: "\\e]0;title\\a"\n---\nText'
    write(project, {".agents/skills/odd/SKILL.md": skill})
    create = call("file_editor", command="create", path=f"{loud}.txt", file_text=loud)
    answer = (
        f"{loud} &#x202e; [here](http://localhost/x) List<int> :smile:\n\n```\n{loud}\n```\nOver."
    )
    ui = terminal(loud, turns=[shell(f"echo '{loud}'"), calls(create), say(answer)])
    ui.answer("Allow this command?", "y")
    ui.answer("Allow this change?", "y")
    ui.settle("Over.")
    ui.press("/od")
    ui.see("/odd")
    for sequence in ("\x1b]", "\x1b[2J", "\x07", "\u202e"):
        assert sequence not in ui.raw
    assert r"$ echo '\x1b]0;title\x07\x1b[2J[bold]kept[/bold]\u202e'" in ui.text
    assert "here (http://localhost/x)" in ui.text
    assert "List<int> :smile:" in " ".join(ui.text.split())


def test_skills_tells_how_each_server_fares(terminal, project):
    write(project, {".mcp.json": {"mcpServers": {"absent": {"command": "./no-such-server"}}}})
    ui = terminal("Go", trust=True, turns=[say("Over.")])
    ui.settle("Over.")
    ui.enter("/skills")
    ui.see("MCP servers\n  absent  stdio, failed: ")


def test_a_saved_call_that_a_kill_cut_short_is_shown_as_interrupted(spawn, terminal, project):
    killed = spawn("--yolo", "-t", "Go", turns=[shell("touch on; sleep 300")])
    killed.until((project / "on").exists)
    killed.process.kill(signal.SIGKILL)
    killed.exit_status()
    ui = terminal("Go on", resume="last", turns=[say("Over.")])
    ui.settle("Over.")
    assert "● $ touch on; sleep 300\n  [interrupted]\n" in ui.text
    assert ui.text.count("sleep 300") == 1


def test_an_unasked_long_diff_is_shortened_until_ctrl_o(terminal):
    text = "".join(f"row {number}\n" for number in range(60))
    create = call("file_editor", command="create", path="rows.txt", file_text=text)
    ui = terminal("Go", approvals="never", turns=[calls(create), say("Over.")])
    ui.settle("Over.")
    assert ui.colour_of("+ row 0") == "green"
    assert "(Ctrl-O)" in ui.text
    assert "row 59" not in ui.text
    ui.press("\x0f")
    ui.see("+ row 59")
