import re
from pathlib import Path

from handrail.text import MAX_RESULT_CHARACTERS
from tests.support.agent import call


def run(command, **arguments):
    return call("terminal", command=command, **arguments)


def typed(text, **arguments):
    return run(text, is_input=True, **arguments)


def test_the_directory_and_variables_carry_over(use, project):
    _, second = use(run("mkdir 'é x'; cd 'é x'; name=kept"), run("echo $name; (exit 3)"))
    assert second.text == f"kept\n[Exit code 3, in {project}/é x]"
    assert second.outcome == "ok"


def test_lines_heredocs_and_history_characters_arrive_as_written(use):
    long = "x" * 20_000
    [result] = use(run(f"cat <<'E'\n\ta!b $c\nE\necho {long}"))
    assert result.text == f"\ta!b $c\n{long}\n[Exit code 0]"


def test_the_shell_survives_what_breaks_shells(use):
    commands = ["echo 'open", "PROMPT_COMMAND=; PS1='> '", "set -e; true", "false", "exec 2>&-"]
    *_, last = use(*map(run, ["kept=yes", *commands, "echo $kept"]))
    assert last.text == "yes\n[Exit code 0]"


def test_a_shell_that_exits_is_replaced_where_it_stood(use, project):
    _, exited, after = use(run("mkdir sub; cd sub"), run("exit 7"), run("pwd"))
    assert "Exit code 7. The shell exited" in exited.text
    assert after.text.startswith(f"{project}/sub\n")


def test_a_timed_out_command_goes_on_and_can_be_polled(use, project):
    waits = run("until [ -e go ]; do sleep 0.01; done; echo over", timeout=0)
    release = call("file_editor", command="create", path="go", file_text="")
    first, other, _, polled, again = use(waits, run("touch early"), release, run(""), run(""))
    assert first.outcome == "running"
    assert other.outcome == "failed" and not (project / "early").exists()
    assert polled.text == "over\n[Exit code 0]"
    assert "No command is running" in again.text


def test_input_reaches_the_program_and_never_the_shell(use, project):
    asks = run("read -r name; echo hello $name", timeout=0.2)
    _, answered, after = use(
        asks, typed("Ada\ntouch leaked", timeout=30), run("read -t 0; echo $?")
    )
    assert answered.text == "hello Ada\n[Exit code 0]"
    assert after.text == "1\n[Exit code 0]"
    assert not (project / "leaked").exists()


def test_an_interrupt_ends_the_whole_command_and_keeps_the_shell(use, project):
    hangs = run("kept=yes; sh -c 'touch began; exec sleep 600'; touch after", timeout=1)
    _, stopped, after = use(hangs, typed("C-c", timeout=30), run("echo $kept"))
    assert stopped.text == "[Exit code 130]"
    assert after.text == "yes\n[Exit code 0]"
    assert [path.name for path in project.iterdir()] == ["began"]


def test_input_with_nothing_running_is_an_error(use):
    [result] = use(typed("C-c"))
    assert (result.outcome, result.text[:21]) == ("failed", "No command is running")


def test_reset_ends_what_ignores_an_interrupt(use, project):
    stubborn = run("trap '' INT TERM HUP; exec 9> lock; flock 9; sleep 600 & old=1")
    again = run("flock -w 20 lock echo ${old:-new}", reset=True)
    _, _, after = use(stubborn, run("wait", timeout=0), again)
    assert after.text == "new\n[Exit code 0]"


def test_long_output_is_clipped_for_the_model_and_whole_on_disk(use):
    [result] = use(run("seq 300000"))
    assert result.text.startswith("1\n2\n") and result.text.endswith("300000\n[Exit code 0]")
    assert len(result.text) < MAX_RESULT_CHARACTERS + 500
    saved = Path(re.search(r"The whole output is in (\S+)", result.text)[1])
    assert saved.read_text() == "".join(f"{number}\n" for number in range(1, 300_001))


def test_colours_redraws_and_stray_bytes_are_tidied(use):
    [result] = use(run(r"printf '\033[31mred\033[0m\n10%%\r100%%\r\n\377\036'"))
    assert result.text == "red\n100%\n\ufffd\x1e\n[Exit code 0]"


def test_a_slow_command_shows_its_latest_line(use, project):
    def release(event):
        if event.type == "progress" and event.text == "50%":
            (project / "go").touch()

    slow = run(r"printf 'one\n10%%\r50%%'; until [ -e go ]; do sleep 0.01; done; exit 4")
    [result] = use(slow, on_event=release)
    assert result.exit_code == 4


def test_a_shell_that_cannot_start_says_why_each_time(use, project):
    def remove(event):
        if event.type == "tool_result" and project.exists():
            project.rmdir()

    _, *later = use(run("exit"), run("true"), run("true"), on_event=remove)
    assert [each.text.partition(":")[0] for each in later] == [
        f"bash cannot start in {project}"
    ] * 2


def test_the_padding_of_a_wide_terminal_is_dropped_and_other_spacing_is_kept(use):
    rule = "=" * 95
    padded = f"printf '%s 1 passed %s\\n%-193s[100%%]\\n' {rule} {rule} 'test_a PASSED'"
    [result] = use(run(f"{padded}; echo 'a      [100%]'"))
    assert result.text == "=== 1 passed ===\ntest_a PASSED [100%]\na      [100%]\n[Exit code 0]"
