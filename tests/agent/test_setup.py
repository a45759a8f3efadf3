"""`--setup`: the project's setup.sh and pre-commit.sh."""

import socket
import subprocess

import pytest

from handrail import HandrailError
from tests.support.agent import call, say
from tests.support.files import write


def run(command):
    return call("terminal", command=command)


def test_setup_runs_first_in_the_sandbox_and_with_the_network(project, use, home):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f": > /dev/tcp/127.0.0.1/{listener.getsockname()[1]}"
        script = f"touch {home}/outside\n{connect} && echo ready >> state\n"
        write(project, {".openhands/setup.sh": script})
        state, offline = use(run("cat state"), run(connect), setup=True)

    assert state.text.startswith("ready\n[") and offline.exit_code
    assert not (home / "outside").exists()


def test_it_needs_the_option_and_trust(project, use, handrail):
    write(project, {".openhands/setup.sh": "touch ran"})
    use(trust=False)
    with pytest.raises(HandrailError, match=r"setup\.sh"):
        use(trust=False, setup=True)
    assert not (project / "ran").exists()

    assert "setup.sh" in handrail("trust").stdout
    use(trust=False, setup=True)
    assert (project / "ran").exists()
    write(project, {".openhands/setup.sh": "touch other"})
    with pytest.raises(HandrailError, match="changed"):
        use(trust=False, setup=True)


def test_a_failure_ends_the_turn_with_its_cause(project, converse, scripted):
    write(project, {".openhands/setup.sh": "echo No compiler. >&2; exit 3"})
    model = scripted(say())
    conversation = converse(setup=True)

    result = conversation.run("Go.")
    assert result.status == "error" and result.message.endswith("exited with 3: No compiler.")
    assert not model.requests
    assert conversation.run("Go without it.").status == "finished"


@pytest.mark.parametrize("sandbox", ["workspace", "off"])
def test_commits_are_held_to_the_script_and_the_users_hooks_stay(project, use, sandbox):
    script = "git init -q; git config user.name T; git config user.email t@example.com"
    subprocess.run(script, shell=True, cwd=project, check=True)
    write(project, {".openhands/pre-commit.sh": "#!/bin/sh\necho gate >> log; test -f ok"})
    write(project, {".git/hooks/pre-commit": "#!/bin/sh\necho own >> log"})
    (project / ".git/hooks/pre-commit").chmod(0o755)
    settings = (project / ".git/config").read_text()
    commit = "git commit -q --allow-empty -m One"
    elsewhere = f"cd $(mktemp -d) && {script} && {commit}"

    made = map(run, [commit, f"{commit} --no-verify", f"touch ok; {commit}", elsewhere])
    results = use(*made, setup=True, sandbox=sandbox)

    assert [result.exit_code for result in results] == [1, 1, 0, 0]
    assert (project / "log").read_text().split() == ["gate", "gate", "gate", "own"]
    assert (project / ".git/config").read_text() == settings


def test_scripts_saved_on_windows_run_in_their_own_folder(project, use, tmp_path):
    script = "git init -q; git config user.name T; git config user.email t@example.com"
    subprocess.run(script, shell=True, cwd=project.parent, check=True)
    (project / ".openhands").mkdir()
    for name, body in {
        "setup.sh": 'cd "$(dirname "$0")/.."\r\ntouch ready$1\r\nreturn\r\n',
        "pre-commit.sh": "if test -f ready\r\nthen git diff --cached --name-only > seen\r\nfi\r\n",
    }.items():
        (project / ".openhands" / name).write_bytes(f"\ufeff#!/bin/sh\r\n{body}".encode())

    (result,) = use(run("git add ready && git commit -qm One"), setup=True, sandbox="off")
    assert result.exit_code == 0 and (project / "seen").read_text() == f"{project.name}/ready\n"


def test_a_worktree_runs_its_own_husky_hooks(project, use):
    write(project, {".openhands/pre-commit.sh": "echo gate", ".husky/pre-commit": "echo husky"})
    script = """git init -q; git config user.name T; git config user.email t@example.com
        chmod +x .husky/*; git add .; git commit -qm One; git config core.hooksPath .husky"""
    subprocess.run(script, shell=True, cwd=project, check=True)
    enter = "git worktree add -q side && cd side && echo 'echo side' > .husky/pre-commit"

    (result,) = use(run(f"{enter} && git commit -qam Two"), setup=True, sandbox="off")
    assert result.text.split()[:2] == ["gate", "side"]


def test_setup_does_not_run_where_no_sandbox_works(project, converse, scripted, monkeypatch):
    monkeypatch.setattr(
        "handrail.agent.confinement.sandbox.find_backend", lambda *_: "none is installed"
    )
    write(project, {".openhands/setup.sh": "touch ran"})
    scripted()

    assert "was not run" in converse(setup=True, approver=lambda _: True).run("Go.").message
    assert not (project / "ran").exists()
