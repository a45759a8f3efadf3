"""An edit changes a file's content, and nothing else about it."""

import asyncio
import os
import resource
import signal
import struct
import sys
import tempfile
from itertools import count
from pathlib import Path

import pytest

from handrail.agent.tools.editor import FileEditor
from handrail.agent.tools.patch import ApplyPatch
from handrail.agent.tools.undo import UndoHistory
from handrail.edits import Plan, apply
from handrail.errors import HandrailError
from tests.support.files import write
from tests.support.kills import in_child, killed_at
from tests.support.workspace import unconfined

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Python reads ACLs only on Linux")
USER, GROUP, OTHER = 1234, 1235, 1236
IS_ROOT = os.geteuid() == 0
ROWS = [(1, 6, -1), (2, 6, USER), (4, 0, -1), (16, 6, -1), (32, 0, -1)]
ACL = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *row) for row in ROWS)


def attributes(path):
    status = path.stat()
    extended = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return status.st_uid, status.st_gid, status.st_mode, status.st_nlink, extended


def marked(path, owner=(USER, GROUP)):
    path.write_text("one\n")
    os.setxattr(path, "user.note", b"kept")
    os.setxattr(path, "system.posix_acl_access", ACL)
    if IS_ROOT:
        os.chown(path, *owner)
    return path


def call(tool, root, **arguments):
    workspace = unconfined(root, root / "output")
    instance = tool(workspace) if tool is FileEditor else tool(workspace, UndoHistory(workspace))
    asyncio.run(instance.run(instance.parse(arguments)))
    return instance


def edit_and_undo(root):
    editor = call(FileEditor, root, command="insert", path="a", insert_line=0, new_str="zero")
    for arguments in ({"command": "undo_edit"}, {"command": "str_replace", "old_str": "one"}):
        asyncio.run(editor.run(editor.parse({"path": "a", "new_str": "two", **arguments})))
    return root / "a"


def patch(root, move=""):
    text = f"*** Begin Patch\n*** Update File: a\n{move}@@\n-one\n+two\n*** End Patch"
    call(ApplyPatch, root, patch=text)
    return root / "a"


def patch_and_move(root):
    assert not patch(root, "*** Move to: new/b\n").exists()
    return root / "new/b"


def plan_with_a_mode(root):
    plan = Plan(root)
    plan.write("a", b"two\n", mode=0o644)
    apply(plan)
    return root / "a"


@pytest.fixture
def shared(monkeypatch):
    """A folder that another user can reach, unlike pytest's own."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        monkeypatch.setenv("HANDRAIL_HOME", f"{name}/state")
        yield Path(name).resolve()


@pytest.mark.parametrize("edit", [edit_and_undo, patch, patch_and_move, plan_with_a_mode])
@pytest.mark.parametrize("kind", ["own", "hard link", "dropped", "not theirs", "not their group"])
def test_an_edit_keeps_every_attribute(shared, project, edit, kind):
    owners = {"dropped": (USER, GROUP), "not theirs": (OTHER, GROUP), "not their group": (USER, 0)}
    if kind in owners and not IS_ROOT:
        pytest.skip("only root can become another user")
    path = marked(shared / "a", owners.get(kind, (USER, GROUP)))
    if kind == "hard link":
        (shared / "twin").hardlink_to(path)
    before = attributes(path)

    def run():
        if kind in owners:
            os.setgroups([GROUP])
            os.setgid(USER)
            os.setuid(USER)
        edited = edit(shared)
        assert (edited.read_text(), attributes(edited)) == ("two\n", before)

    asyncio.run(asyncio.sleep(0))  # imports what the other user may be unable to read
    in_child(run)
    assert not list(shared.rglob(".handrail*"))


def test_a_file_does_not_gain_its_folders_default_acl(project):
    before = attributes(write(project, {"a": "one\n"}) / "a")
    os.setxattr(project, "system.posix_acl_default", ACL)
    assert attributes(edit_and_undo(project)) == before


@pytest.mark.parametrize("default_acl", [False, True])
def test_a_new_file_is_made_as_any_other_in_its_folder(project, default_acl):
    (folder := project / "team").mkdir()
    if IS_ROOT:
        os.chown(folder, -1, GROUP)
    folder.chmod(0o2770)
    if default_acl:
        os.setxattr(folder, "system.posix_acl_default", ACL)

    def run():
        os.umask(0o007)
        plan = Plan(project)
        plan.write("team/a", b"")
        plan.write("team/new/a", b"")
        apply(plan)
        call(FileEditor, project, command="create", path="team/b", file_text="")
        write(folder, {"usual/a": ""})

    in_child(run)
    usual = attributes(folder / "usual/a")
    assert [attributes(folder / name) for name in ("a", "b", "new/a")] == [usual] * 3
    assert attributes(folder / "new") == attributes(folder / "usual")


def test_a_moved_folder_keeps_its_attributes(project):
    (project / "old").mkdir(0o700)
    before = attributes(marked(project / "old/a")), attributes(project / "old")
    plan = Plan(project)
    plan.move("old", "new")
    apply(plan)
    assert (attributes(project / "new/a"), attributes(project / "new")) == before


def test_an_undo_restores_every_attribute(tmp_path):
    names = ("edited", "linked", "moved", "moved-link", "deleted")
    for step in count():
        (root := tmp_path / str(step)).mkdir()
        paths = [marked(root / name) for name in names]
        for name in ("linked", "moved-link"):
            (root / f"{name}-twin").hardlink_to(root / name)
        before = [(path.read_text(), attributes(path)) for path in paths]
        plan = Plan(root)
        for name in names[:4]:
            plan.write(name, b"2")
        plan.move("moved", "new/a")
        plan.move("moved-link", "new/b")
        plan.delete("deleted")
        assert killed_at(step, apply, plan)
        Plan(root)
        if (root / "new").exists():  # past the point of no return
            break
        assert [(path.read_text(), attributes(path)) for path in paths] == before
    assert step > 10


def test_a_write_in_place_that_runs_out_of_space_loses_nothing(project):
    (project / "twin").hardlink_to(marked(project / "a"))

    def run():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        with pytest.raises(OSError, match="too large"):
            unconfined(project, project).write(project / "a", b"x" * 2000)

    in_child(run)
    assert [path.read_text() for path in project.iterdir()] == ["one\n"] * 2


def test_one_file_cannot_get_two_contents(project):
    (project / "twin").hardlink_to(marked(project / "a"))
    plan = Plan(project)
    plan.write("a", b"1")
    plan.write("twin", b"2")
    with pytest.raises(HandrailError, match="hard links to one file"):
        apply(plan)
