"""The file tools, which run in Handrail's own process, obey the same policy."""

import os
import tempfile
from pathlib import Path

import pytest

from handrail.agent.tools.search import Grep
from handrail.agent.workspace import Workspace, WorkspaceError
from handrail.errors import HandrailError
from tests.support.files import write


def test_a_write_that_leaves_the_sandbox_needs_a_grant_for_that_path(start, project, home):
    write(project, {".git/config": "", ".git/HEAD": "", "inside": ""})
    write(home, {"target": "", "linked": ""})
    (project / "link").symlink_to(home / "target")
    (project / "hard").hardlink_to(home / "linked")
    (project / "twin").hardlink_to(project / "inside")
    workspace = start().workspace
    assert workspace.escalation(["twin", "new/file"]) is None
    for name, cause in {
        "~/new": "outside the project",
        "link": "outside the project",
        "hard": "hard link",
        ".git/config": "can run code",
        ".git/hooks/pre-commit": "can run code",
        ".mcp.json": "can run code",
    }.items():
        path, needed = workspace.locate(name), workspace.escalation([name])
        assert cause in needed.reason
        with pytest.raises(WorkspaceError, match=cause):
            workspace.write(path, b"refused")
        with workspace.granted(needed):
            workspace.write(path, b"{}")
            with pytest.raises(WorkspaceError):
                workspace.write(home / "other", b"refused")
        assert path.read_text() == "{}"


def test_what_is_hidden_cannot_be_read_listed_or_granted(start, project, home):
    write(home, {".ssh/id_rsa": "made up", ".handrail/settings.json": "{}", "notes": "open"})
    write(project, {".env": "A=made-up", ".env.example": "A="})
    (project / "link").symlink_to(home / ".ssh/id_rsa")
    workspace = start().workspace
    for name in ("link", ".env", "~/.handrail/settings.json", "/proc/self/environ"):
        with pytest.raises(WorkspaceError, match="hides"):
            workspace.read(workspace.locate(name))
        assert workspace.escalation([name]) is None
    with pytest.raises(WorkspaceError, match="hides"):
        workspace.list_folder(home / ".ssh")
    saved = workspace.save_output("own", None)
    readable = (saved, home / "notes", project / ".env.example")
    assert [workspace.read(path).data for path in readable] == [b"own", b"open", b"A="]
    assert list(map(workspace.is_own, readable)) == [True, False, True]


def test_a_secret_that_the_guard_allows_is_not_hidden(start, project, home):
    write(home, {".handrail/policy.yaml": "allow:\n  - {rule: credentials, path: .env.test}\n"})
    write(project, {".env": "A=1", ".env.test": "A=2"})
    may_read = start().workspace.may_read
    assert may_read(project / ".env.test") and not may_read(project / ".env")


@pytest.mark.parametrize("action", ["write", "delete", "apply"])
def test_a_folder_swapped_for_a_link_after_the_check_is_not_followed(
    start, project, home, monkeypatch, action
):
    write(project, {"folder/a": "old"})
    write(home, {"folder/a": "old"})
    workspace, path, check = start().workspace, project / "folder/a", Workspace._writable
    plan = workspace.plan()
    plan.write(path, b"new")

    def check_then_swap(self, real):  # as a background job could, with luck
        checked = check(self, real)
        (project / "folder").rename(project / "moved")
        (project / "folder").symlink_to(home / "folder")
        return checked

    monkeypatch.setattr(Workspace, "_writable", check_then_swap)
    arguments = {"write": (path, b"new"), "delete": (path,), "apply": (plan,)}[action]
    with pytest.raises((OSError, HandrailError)):
        getattr(workspace, action)(*arguments)
    assert (home / "folder/a").read_text() == "old"


def test_planning_stops_the_file_tools_even_with_the_sandbox_off(start, project):
    agent = start(mode="off")
    agent.sandbox.read_only = True
    workspace = agent.workspace
    with workspace.granted(workspace.escalation(["a"])), pytest.raises(WorkspaceError):
        workspace.write(project / "a", b"")
    assert not os.listdir(project)


def test_the_shell_and_the_file_tools_share_their_temporary_files(start, backend):
    agent = start()
    name = f"/tmp/handrail-test-{os.urandom(6).hex()}"
    path = agent.workspace.locate(name if backend == "bubblewrap" else agent.says("mktemp -u"))
    assert agent.workspace.escalation([str(path)]) is None
    agent.workspace.write(path, b"echo ran")
    assert agent.says(f"sh {path}; echo again > {path}") == "ran"
    assert agent.workspace.read(path).data == b"again\n"
    assert not os.path.exists(name)


def test_a_single_command_is_confined_too(start, backend, project, home):
    agent = start()
    done = agent.wait(agent.workspace.run("touch a ~/b .mcp.json", timeout=30))
    assert done.exit_code == 1 and "Read-only file system" in done.stderr
    assert os.listdir(project) == ["a"] and not (home / "b").exists()


@pytest.mark.parametrize("parent", ["/tmp", "/var/tmp"])
def test_the_caller_can_hide_the_folder_around_the_project(start, backend, home, parent):
    with tempfile.TemporaryDirectory(dir=parent) as name:
        policy = "sandbox: {writable: [../theirs], readable: [../theirs/a]}"
        files = {"mine/.handrail/policy.yaml": policy, "mine/cases/a": "case", "theirs/a": "secret"}
        served = write(Path(name), files)
        mine, later = served / "mine", home / "results"
        agent = start(mine, trusted=True, hidden=[served, mine, mine / "cases", later])
        agent.says("mkdir d && git init -q && echo a > d/a && git add -A d && cd $PWD && cat d/a")
        agent.workspace.write(mine / "b", b"b")
        write(served, {"new/a": "secret"})
        write(later, {"a": "secret"})
        for path in (served / "theirs/a", served / "new/a", later / "a"):
            assert not agent.works(f"cat {path} || echo > {path}"), path
            with pytest.raises(WorkspaceError, match="hides"):
                agent.workspace.read(path)
        assert not agent.workspace.may_read(mine / "cases/a")
        assert not agent.works("cat cases/a")
        assert agent.says("cat b") == "b"
        grep = Grep(agent.workspace, lambda *_: None)
        found = agent.wait(grep.run(grep.parse({"pattern": "^case$"})))
        assert (found.text, found.note) == ("Nothing found.", "")
