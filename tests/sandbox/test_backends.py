"""Choosing a backend, and the same behaviour for root and for an ordinary user."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from handrail.guard.policy import problems
from handrail.process.sandbox import landlock, seatbelt
from handrail.process.sandbox.policy import SandboxPolicy
from tests.sandbox.conftest import fake_bwrap
from tests.support.files import write

UNCONFINED = 'while [ "$1" != -- ]; do shift; done; shift; exec "$@"'


def test_a_backend_that_lets_a_write_through_is_not_used(start, home, monkeypatch):
    fake_bwrap(home / "bin", monkeypatch, UNCONFINED)
    assert start().sandbox.status.backend != "bubblewrap"


def test_a_bwrap_in_the_project_is_never_run(start, project, monkeypatch):
    fake_bwrap(project / "bin", monkeypatch, f"touch {project}/ran")
    assert start().sandbox.status and not (project / "ran").exists()


def test_with_no_backend_the_remedies_name_each_cause(start, home, monkeypatch):
    fake_bwrap(home / "bin", monkeypatch, "echo 'no namespaces' >&2; exit 1")
    monkeypatch.setattr(sys, "executable", "/bin/false")  # Landlock's launcher
    sandbox = start().sandbox
    assert str(sandbox.status) == "no sandbox works"
    assert "bubblewrap: no namespaces; landlock: " in sandbox.remedies


@pytest.mark.parametrize("backend", ["bubblewrap"], indirect=True)
def test_without_a_supervisor_the_kernel_still_protects_what_exists(
    start, project, home, backend, monkeypatch
):
    fake_bwrap(home / "bin", monkeypatch, f'exec {shutil.which("bwrap")} "$@"')  # probed anew
    monkeypatch.setattr(sys, "executable", "/bin/false")  # the launcher
    agent = start(write(project, {".git/HEAD": "", ".git/config": "", ".agents/a": ""}))
    assert agent.sandbox.status.lacks == ("protection of missing files and links",)
    agent.says("touch a")
    write(project, {".mcp.json": "{}"})  # by the user, while the shell is open
    for attempt in ("echo > .mcp.json", "rm .git/config", "mv .git b", "touch .agents/b"):
        assert not agent.works(attempt), attempt


def test_a_sandbox_in_a_sandbox_says_why_it_cannot_start(start, project, backend):
    inner = landlock.command(SandboxPolicy({project: "write"}), project)
    done = subprocess.run([*start().sandbox.wrap(project), *inner, "true"], capture_output=True)
    assert done.returncode and b"already inside a sandbox" in done.stderr


def test_the_macos_profile_puts_the_nearest_rule_last_and_paths_stay_text():
    odd = Path('/p") (allow default')
    policy = SandboxPolicy({odd / "secret": "none", odd: "write"})
    _, first, second, _, profile = seatbelt.command(policy, odd)
    assert (first, second) == (f"-DP0={odd}", f"-DP1={odd}/secret")
    assert "allow default" not in profile and "(remote ip)" not in profile
    assert profile.splitlines()[-1].startswith("(deny file-read-data")


def test_a_mistake_in_the_sandbox_section_is_named(project):
    write(project, {".handrail/policy.yaml": "sandbox:\n  writeable: [a]\n  hidden: [$DATA/a]\n"})
    first, second = problems(str(project))
    assert "did you mean `writable`" in first.message and "variable" in second.message


def test_the_other_kind_of_user_is_confined_alike():
    """Root runs the tests again as an ordinary user, and an ordinary user as a namespace's root."""
    user = 0 if os.geteuid() else 1000
    become = ["unshare", f"--map-user={user}", f"--map-group={user}"]
    if subprocess.run([*become, "true"], capture_output=True).returncode:
        pytest.skip("user namespaces are not allowed here")
    here = Path(__file__).parent
    tests = ["-m", "pytest", "-q", here / "test_commands.py", here / "test_files.py"]
    done = subprocess.run([*become, sys.executable, *tests], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
