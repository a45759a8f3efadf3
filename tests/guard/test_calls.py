"""The preset beyond single commands: file tools, the shell's state, limits and odd input."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.guard.judge import judge
from tests.support.recording import CASES


@pytest.mark.parametrize(
    ("path", "rule"),
    [
        (".env", "credentials"),
        ("settings-link", "credentials"),
        ("home-link/.ssh/id_ed25519", "credentials"),
        ("~/.aws/credentials", "credentials"),
        (".handrail/policy.yaml", "guard-files"),
        ("policy-link", "guard-files"),
        ("src/../.openhands/hooks.json", "guard-files"),
        (".agents/plugins/handrail-recorder/plugin.json", "guard-files"),
        ("home-link/.handrail/policy.yaml", "guard-files"),
        ("/dev/sda", "device-write"),
        (".git/HEAD", "git-folder"),
        (".env.example", None),
        ("src/app.py", None),
    ],
)
def test_every_way_to_write_meets_the_same_rule(call, path, rule):
    verdicts = [
        call("file_editor", command="create", path=path),
        call("file_editor", command="str_replace", path=path),
        call("planning_file_editor", command="insert", path=path),
        call("write_file", file_path=path),
        call("edit", file_path=path),
        call("apply_patch", patch=f"*** Begin Patch\r\n*** Add File: {path}\r\n+x"),
        call("apply_patch", patch=f"*** Update File: a.py\n*** Move to: {path}\n"),
        call("apply_patch", patch=f"*** Add File: a.py\n+x\n*** Delete File: {path}\n")
        if "link" not in path
        else call("apply_patch", patch=f"*** Update File: {path}\n"),
        call("terminal", command=f"echo x >> {path}"),
    ]
    assert {verdict and verdict.rule for verdict in verdicts} == {rule}


def test_tools_may_read_the_guards_files_but_no_credentials(call):
    for path, rule in [("settings-link", "credentials"), (".handrail/policy.yaml", None)]:
        verdicts = [
            call("file_editor", command="view", path=path),
            call("read_file", file_path=path),
            call("grep", pattern="KEY", path=path),
        ]
        assert {verdict and verdict.rule for verdict in verdicts} == {rule}


def test_a_search_cannot_single_out_credentials_by_its_filter(call):
    assert call("grep", pattern="KEY", include=".env*").rule == "credentials"
    assert call("grep", pattern="KEY", include="*.py") is None


def test_what_a_tool_writes_is_only_data(call):
    assert call("file_editor", command="create", path="x.sh", file_text="rm -rf /") is None
    assert call("apply_patch", patch="*** Add File: a.md\n+*** Delete File: .env\n") is None


def test_no_captured_openhands_call_is_denied(workspace):
    files = list(CASES.glob("payloads/pre_tool_use.*"))
    texts = [file.read_text().replace("/srv/demo", str(workspace)) for file in files]
    assert {judge(json.loads(text)) for text in texts} == {None}


def test_paths_start_from_where_the_shell_stands(call, workspace):
    assert call("terminal", workspace / "build", command="rm -rf *") is None
    assert call("terminal", "/usr", command="rm -rf build").rule == "recursive-delete"


def test_typed_input_is_judged_as_a_command(rule_for):
    assert rule_for("rm -rf /opt", is_input=True) == "recursive-delete"
    assert rule_for("C-c", is_input=True) is None


def test_a_denial_names_its_rule_and_a_way_forward(call):
    verdict = call("terminal", command="make && git push -f")
    assert verdict.blocks
    assert verdict.reason == (
        "Handrail guard, rule git-rewrite-remote: `git push -f` would overwrite commits on the "
        "remote. Use `git push --force-with-lease` instead."
    )


def test_no_advice_takes_away_a_policy_that_is_not_yet_committed(call):
    assert "with `git stash` instead" in call("terminal", command="git reset --hard").reason


def test_a_symlink_loop_is_a_path_like_any_other(rule_for, workspace):
    (workspace / "loop").symlink_to("loop")
    assert rule_for("cd loop; cat loop/* > loop; rm -rf loop/") is None


def test_judging_runs_nothing(rule_for, workspace):
    rule_for("touch a; echo $(touch b) `touch c` > d")
    assert not any((workspace / name).exists() for name in "abcd")


@pytest.mark.parametrize(
    "command",
    [
        "echo " + "x" * 2_000_000,
        "echo " + "$(echo " * 2000 + ")" * 2000,
        "echo " + "{a,b}" * 40,
        "a=aaaaaaaa;" + "a=$a$a$a$a;" * 40,
        "for a in 1 2 3 4 5 6 7 8 9; do " * 9 + "true" + "; done" * 9,
        "x='eval $x'; eval $x",
        "rm -rf " + "a/b/c " * 6000,
        "a|" * 300_000 + "b",
    ],
    ids=["long", "deep", "braces", "doubling", "loops", "recursive", "paths", "operators"],
)
def test_a_command_past_a_limit_is_denied(rule_for, command):
    assert rule_for(command) == "too-complex"


def test_a_long_heredoc_is_within_the_limits(rule_for):
    assert rule_for("cat > big.py <<'END'\n" + "rm -rf / $(x)\n" * 30_000 + "END") is None


PIECES = [
    *"'\"`$(){}<>|&;\\\n ~*=#!,/\0\ud800é",
    "rm -rf ",
    "cd ",
    "<<E\n",
    "sh -c ",
    "git ",
    "for ",
]


@given(st.lists(st.sampled_from(PIECES), max_size=15).map("".join))
def test_no_later_text_hides_a_destructive_first_line(rule_for, noise):
    assert rule_for(f"git reset --hard\n{noise}") is not None


@pytest.mark.parametrize("value", [None, 7, [], ["a"], {"a": 1}, "", "~\0\ud800", "a" * 5000])
def test_arguments_of_any_shape_are_judged(workspace, value):
    for tool in ("terminal", "file_editor", "apply_patch", value):
        for arguments in (value, dict.fromkeys(("command", "path", "patch"), value)):
            payload = {"tool_name": tool, "tool_input": arguments, "working_dir": str(workspace)}
            assert judge(payload) is None
