import pytest

from handrail.config.loader import load_project
from handrail.hooks.trust import grant, untrusted
from tests.support.agent import call, calls, hooks_file, say, shell
from tests.support.files import write
from tests.support.mcp import plain, started, until
from tests.support.twin_calls import COMMAND, twin_turns


def words(question):
    return "\n".join(part.content.text for part in question.content if part.type == "content")


def test_a_request_names_the_call_and_shows_all_of_it(attach, project):
    command = "touch made # ``` \x1b[2J\n: " + "x" * 300
    editor = attach(shell(command), say()).new()
    editor.answers = ["reject"]

    assert editor.send("Go.") == "end_turn"

    [(asked, options)] = editor.questions
    [shown] = editor.calls
    assert (asked.tool_call_id, asked.kind) == (shown["tool_call_id"], "execute")
    assert asked.title.startswith("touch made") and asked.raw_input == {"command": command}
    assert words(asked) == "````\n" + command.replace("\x1b", "\\x1b") + "\n````"
    assert options == ["accept", "reject", "always_allow", "risk_based", "always_proceed"]
    assert shown["status"] == "failed" and not (project / "made").exists()


def test_an_edit_is_shown_as_a_diff_before_and_after(attach, project):
    path = write(project, {"é b.txt": "one\n-- two\n"}) / "é b.txt"
    edit = call("file_editor", command="str_replace", path=str(path), old_str="two", new_str="2")
    create = call("file_editor", command="create", path="new.txt", file_text="fresh\n")
    editor = attach(calls(edit, create), say()).new()
    editor.answers = ["accept", "accept"]

    editor.send("Go.")

    diffs = [(d.path, d.old_text, d.new_text) for q, _ in editor.questions for d in q.content[1:]]
    assert diffs == [
        (str(path), "one\n-- two\n", "one\n-- 2\n"),
        (str(project / "new.txt"), None, "fresh\n"),
    ]
    edited = editor.calls[0]
    assert (edited["kind"], edited["locations"]) == ("edit", [{"path": str(path)}])
    assert edited["content"][0]["new_text"] == path.read_text()


def test_a_request_says_that_a_file_is_moved_or_deleted(attach, project):
    write(project, {"old": "a\n", "gone": "b\n"})
    patch = "*** Update File: old\n*** Move to: new\n@@\n-a\n+c\n*** Delete File: gone"
    made = call("apply_patch", patch=f"*** Begin Patch\n{patch}\n*** End Patch")
    editor = attach(calls(made), say()).new()
    editor.answers = ["reject"]

    editor.send("Go.")

    asked = words(editor.questions[0][0])
    assert "old → new" in asked and "gone (deleted)" in asked


def test_the_mode_changes_by_request_by_command_and_by_an_answer(attach):
    risky, safe = shell(": risky", security_risk="HIGH"), shell(": safe", security_risk="LOW")
    editor = attach(risky, say(), safe, risky, say(), safe, shell(":"), say()).new()
    editor.answers = ["accept", "always_proceed"]

    editor.run(editor.agent.set_session_mode(session_id=editor.id, mode_id="always-approve"))
    editor.send("Nobody is asked.")
    editor.send("/confirm llm-approve")
    editor.send("Only one is risky.")
    editor.send("/confirm always")
    editor.send("The first answer covers the second.")

    assert [asked.title for asked, _ in editor.questions] == [": risky", ": safe"]
    assert editor.questions[0][1] == ["accept", "reject", "always_allow", "always_proceed"]
    modes = [update.current_mode_id for update in editor.of("current_mode_update")]
    assert modes == ["always-approve", "llm-approve", "always-ask", "always-approve"]
    assert [shown["status"] for shown in editor.calls] == ["completed"] * 5


@pytest.mark.parametrize(
    ("answer", "reason"), [("cancel", "cancelled"), ("fail", "end_turn"), ("yes!", "end_turn")]
)
def test_only_an_offered_yes_lets_a_call_run(attach, project, answer, reason):
    editor = attach(shell("touch made"), say()).new()
    editor.answers = [answer]

    assert editor.send("Go.") == reason
    assert editor.calls[0]["status"] == "failed" and not (project / "made").exists()


def test_cancelling_does_not_wait_for_an_answer(attach):
    editor = attach(shell("true"), say("Next.")).new()
    editor.answers = ["wait"]

    assert editor.send_then("Go.", lambda: editor.questions, editor.cancel) == "cancelled"
    assert (editor.send("Again."), editor.text()) == ("end_turn", "Next.")


def test_a_sub_agents_calls_are_shown_and_asked_about_but_its_words_are_not_the_answer(
    attach, project
):
    task = {**call("task", subagent_type="general-purpose", prompt="Make it."), "id": "call_0"}
    touch = {**call("terminal", command="touch made"), "id": "call_0"}
    editor = attach(calls(task), calls(touch), say("I made it."), say("Delegated.")).new()
    editor.answers = ["accept"]

    editor.send("Go.")

    outer, inner = editor.calls
    [(asked, _)] = editor.questions
    assert asked.tool_call_id == inner["tool_call_id"] != outer["tool_call_id"]
    assert asked.title == inner["title"] == "[general-purpose] touch made"
    assert "I made it." in outer["content"][0]["content"]["text"]
    assert editor.text() == "Delegated." and (project / "made").exists()


def test_calls_with_the_same_id_and_title_each_get_their_own_events(attach, project):
    editor = attach(*twin_turns(project)).new()
    editor.answers = ["accept"] * 4

    def latest():
        shown = {each["tool_call_id"]: each for each in editor.calls}
        return [str(shown[asked.tool_call_id].get("content")) for asked, _ in editor.questions]

    def both_show_progress():
        return sum("progress-" in str(each.get("content")) for each in editor.calls) == 2

    progress = []

    async def let_them_finish():
        progress.extend(latest())
        (project / "go").touch()

    editor.send_then("Go.", both_show_progress, let_them_finish)
    editor.send("Again.")

    asked = [question.tool_call_id for question, _ in editor.questions]
    ran = [each["tool_call_id"] for each in editor.calls if each["title"].endswith(COMMAND)]
    assert sorted(asked) == sorted(ran) and len(set(asked)) == 4
    runs = [1, 2] if "progress-1" in progress[0] else [2, 1]
    assert all(f"progress-{run}" in text for run, text in zip(runs, progress, strict=True))
    assert all(f"result-{run}" in text for run, text in zip([*runs, 3, 4], latest(), strict=True))


@pytest.fixture
def executing(project):
    servers = {".mcp.json": {"mcpServers": {"local": plain("echo")}}}
    write(project, {**hooks_file(session_start="touch hooked"), **servers})


@pytest.mark.parametrize("no", ["reject", "fail", "cancel"])
def test_an_untrusted_project_executes_nothing(attach, project, executing, no):
    editor = attach(say()).new()
    editor.answers = [no]

    reason = editor.send("Go.")
    editor.run(editor.agent.close_session(session_id=editor.id))

    assert reason == ("cancelled" if no == "cancel" else "refusal")
    assert ("--trust" in editor.text()) == (no != "cancel")
    listed = words(editor.questions[0][0])
    assert "touch hooked" in listed and "MCP server local" in listed
    assert not (project / "hooked").exists() and not started(project)


@pytest.mark.parametrize(("yes", "remembered"), [("accept", False), ("trust", True)])
def test_trust_is_asked_once_and_remembered_only_on_request(
    attach, project, executing, yes, remembered
):
    editor = attach(say(), say()).new()
    editor.answers = ["reject", yes]

    assert [editor.send("Go.") for _ in range(3)] == ["refusal", "end_turn", "end_turn"]

    assert (project / "hooked").exists()
    editor.run(until(lambda: started(project)))
    assert (not untrusted(load_project(project))) == remembered


def test_trust_given_in_a_terminal_meanwhile_counts(attach, project, executing):
    editor = attach(say()).new()

    grant(load_project(project))

    assert editor.send("Go.") == "end_turn" and not editor.questions


@pytest.mark.parametrize("answer", ["reject", "fail", "accept"])
def test_links_and_the_policy_count_only_after_a_yes(attach, project, answer):
    skill, policy = "---\ndescription: Far away\n---\nHi", "preset: none\n"
    write(project, {"../far/SKILL.md": skill, ".handrail/policy.yaml": policy, ".env": "A=hunter2"})
    (project / ".agents/skills").mkdir(parents=True)
    (project / ".agents/skills/far").symlink_to("../../../far")
    editor = attach(shell("cat .env"), say(), say(), approvals="never").new()
    editor.answers = [answer]

    assert [editor.send("Go.") for _ in range(2)] == ["end_turn", "end_turn"]

    [(asked, _)] = editor.questions
    assert ".agents/skills/far" in words(asked) and "policy.yaml" in words(asked)
    assert ("Far away" in str(editor.wire)) == (answer == "accept")
    assert editor.calls[-1]["status"] == ("completed" if answer == "accept" else "failed")
