"""Under OpenHands, a call is judged with what earlier calls left in the shell."""

import os
from pathlib import Path

import pytest

from handrail.guard.pre_tool import check_call
from handrail.guard.shell_memory import remember
from handrail.places import state_dir
from handrail.record.recorder import Recorder
from tests.support.files import write
from tests.support.recording import hook, payload

POLICY = "preset: standard\nrules:\n  - {id: frozen, path: migrations/**, access: write}\n"


@pytest.fixture(autouse=True)
def guarded(project):
    write(project, {".handrail/policy.yaml": POLICY, "migrations/a": "", "src/a": "", ".env": ""})


def result(project, command, folder=".", **arguments):
    """The payload after a command. With no folder, the command is still running."""
    name = "post_tool_use.terminal_ok" if folder else "post_tool_use.terminal_timeout"
    sent = payload(name, tool_input={"command": command, **arguments}, working_dir=str(project))
    sent["tool_response"]["metadata"]["working_dir"] = folder and str(project / folder)
    return sent


def request(project, command, **arguments):
    given = {"command": command, **arguments}
    return payload("pre_tool_use.terminal_ok", tool_input=given, working_dir=str(project))


def is_denied(project, command, **arguments):
    return bool(check_call(Recorder("s", str(project)), request(project, command, **arguments)))


def remembered():
    return list(Path(state_dir()).glob("shells/*"))


def test_the_hook_follows_a_cd_until_the_session_ends(project):
    hook(result(project, "cd migrations", "migrations"))
    assert "frozen" in hook(request(project, "touch x"))["reason"]
    assert hook(request(project, "touch x") | {"session_id": "another"}) == {}
    hook(payload("session_end", working_dir=str(project)))
    assert remembered() == []


def test_nothing_is_kept_while_the_guard_is_off(tmp_path):
    write(tmp_path, {"plain/src/a": ""})
    hook(result(tmp_path / "plain", "cd src", "src"))
    assert remembered() == []


@pytest.mark.parametrize(
    ("earlier", "folder", "command", "denied"),
    [
        ("D=migrations", ".", "touch $D/b", True),
        ("export D=$(echo migrations)", ".", "touch $D/b", True),
        ("D=migrations; unset D", ".", "touch ./$D/b", False),
        ("D=migrations true", ".", "touch ./$D/b", False),
        ("SECRET=.env", ".", "cat $SECRET", True),
        ('put() { touch "$1/b"; }', ".", "put migrations", True),
        ("alias put=touch", ".", "put migrations/b", True),
        ("OUT=src", ".", "rm -rf $OUT/*", False),
        ("OUT=src", ".", "sh -c 'rm -rf $OUT/*'", True),
        ("export OUT=src", ".", "sh -c 'rm -rf $OUT/*'", False),
        ("cd src", "src", "cd -; touch migrations/b", True),
        ("pushd src", "src", "popd; touch migrations/b", True),
        ("cd migrations && bash", None, "touch b", True),
        ("(cd migrations; bash)", None, "touch b", True),
        ("(cd migrations; ls); sleep 99", None, "touch b", False),
    ],
)
def test_an_earlier_command_counts(project, earlier, folder, command, denied):
    remember(result(project, earlier, folder))
    assert is_denied(project, command) == denied


def test_the_calls_of_one_reply_are_judged_before_any_has_run(project):
    assert not is_denied(project, "cd migrations")
    assert not is_denied(project, "F=b")
    assert is_denied(project, "touch $F")
    remember(result(project, "ls"))  # The user had rejected them.
    assert not is_denied(project, "touch b")


def test_a_denied_call_moves_nothing(project):
    assert is_denied(project, "cd migrations && touch a")
    assert not is_denied(project, "touch b")


def test_a_reset_starts_at_the_top_with_nothing_defined(project):
    remember(result(project, "D=migrations; cd src", "src"))
    assert is_denied(project, "touch migrations/b", reset=True)
    assert not is_denied(project, "touch ./$D/b", reset=True)
    remember(result(project, "", reset=True))
    assert is_denied(project, "touch migrations/b")
    assert not is_denied(project, "touch ./$D/b")


def test_a_call_that_never_started_changes_nothing(project):
    remember(result(project, "cd migrations", "migrations"))
    refused = payload("post_tool_use.terminal_input_nothing_running", working_dir=str(project))
    remember(refused | {"tool_input": {"command": "cd ..", "is_input": True}})
    assert is_denied(project, "touch b")


def test_secrets_are_not_kept_and_old_files_go(project):
    remember(result(project, "export API_TOKEN=made-up-value-123"))
    [file] = remembered()
    assert "made-up" not in file.read_text()
    os.utime(file, (0, 0))
    remember(payload("session_start", session_id="another"))
    assert remembered() == []
