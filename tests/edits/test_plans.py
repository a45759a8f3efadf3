from itertools import count

import pytest

from handrail.edits import Plan, apply, diff
from handrail.errors import HandrailError
from tests.support.files import git, write
from tests.support.kills import killed_at
from tests.support.trees import tree

BEFORE = {"a.md": "one\ntwo", "old/b.md": "b\n", "gone/c.md": "c\n", "run.sh": "true\n"}
PLAN = """
plan.write_text("a.md", "one\\nthree\\n")
plan.move("old", "new/place")
plan.delete("gone/c.md")
plan.chmod("run.sh", 0o755)
plan.write("gone", b"now a file\\n")
plan.write("z.md", b"z\\n")
"""


def planned(root):
    plan = Plan(write(root, BEFORE))
    exec(PLAN)
    return plan


def test_nothing_is_written_before_apply_and_everything_after(project, tmp_path):
    plan = planned(project)
    assert tree(project) == tree(write(tmp_path / "before", BEFORE))
    apply(plan)
    after = {"a.md": "one\nthree\n", "new/place/b.md": "b\n", "gone": "now a file\n"}
    expected = write(tmp_path / "after", {**after, "run.sh": "true\n", "z.md": "z\n"})
    (expected / "run.sh").chmod(0o755)
    assert tree(project) == tree(expected)


def test_git_makes_the_same_change_from_the_diff(project, tmp_path):
    plan = planned(project)
    (tmp_path / "patch").write_text(diff(plan))
    git(write(tmp_path / "copy", BEFORE), "apply", tmp_path / "patch")
    apply(plan)
    assert tree(project) == tree(tmp_path / "copy")


def test_a_kill_at_any_step_leaves_all_or_nothing_after_the_next_plan(project, tmp_path):
    before = tree(write(tmp_path / "before", BEFORE))
    apply(planned(project))
    after, undone, committed = tree(project), 0, False
    for step in count():
        root = tmp_path / str(step)
        if not killed_at(step, apply, planned(root)):
            break
        half_done = (root / "new").exists()
        was_complete = after.items() <= tree(root).items() and not (root / "old/b.md").exists()
        Plan(root)
        committed = committed or (was_complete and tree(root) == after)
        assert tree(root) == (after if committed else before)
        undone += half_done and tree(root) == before
    assert undone > 3


@pytest.mark.parametrize(("old", "new"), [("a", "b/c"), ("a", "a/SKILL.md"), ("a/b/c", "a")])
def test_a_moved_file_is_never_missing_and_comes_back_as_itself(tmp_path, old, new):
    for step in count():
        root = write(tmp_path / str(step), {old: "text"})
        (root / "twin").hardlink_to(root / old)
        plan = Plan(root)
        plan.move(old, new)
        killed = killed_at(step, apply, plan)
        assert "text" in [path.read_text() for path in (root / old, root / new) if path.is_file()]
        Plan(root)
        (path,) = (path for path in (root / old, root / new) if path.is_file())
        assert path.samefile(root / "twin")
        if not killed:
            break
    assert path == root / new


def test_recovery_keeps_what_the_user_wrote_after_the_kill(tmp_path):
    for step in count():
        project = tmp_path / str(step)
        assert killed_at(step, apply, planned(project))
        if not (project / "old/b.md").exists():
            break
    assert (project / "a.md").read_text() == "one\nthree\n"
    write(project, {"a.md": "mine"})
    Plan(project)
    assert (project / "a.md").read_text() == "mine"
    assert (project / "old/b.md").exists()


def test_a_failure_half_way_changes_nothing(project):
    plan = planned(project)
    write(project, {"z.md/arrived-late": ""})
    before = tree(project)
    with pytest.raises(HandrailError, match="nothing was changed"):
        apply(plan)
    assert tree(project) == before


def test_a_file_edited_since_planning_stops_everything(project):
    plan = planned(project)
    before = tree(write(project, {"a.md": "mine"}))
    with pytest.raises(HandrailError, match=r"a\.md changed meanwhile"):
        apply(plan)
    assert tree(project) == before


@pytest.mark.parametrize("path", ["../x", "a/../../x", "out/x", "dangling", ".git/config", ".."])
def test_no_name_or_link_leaves_the_root(project, tmp_path, path):
    (project / "out").symlink_to(tmp_path)
    (project / "dangling").symlink_to(tmp_path / "nothing")
    with pytest.raises(HandrailError, match="leads"):
        Plan(project).write(path, b"x")


def test_a_link_inside_is_written_through_and_survives_a_move(project):
    write(project, {"CLAUDE.md": "old"})
    (project / "AGENTS.md").symlink_to("CLAUDE.md")
    plan = Plan(project)
    plan.write_text("AGENTS.md", "new")
    plan.move("AGENTS.md", "docs/AGENTS.md")
    apply(plan)
    assert (project / "docs/AGENTS.md").resolve() == project / "CLAUDE.md"
    assert (project / "CLAUDE.md").read_text() == "new"


def test_a_move_never_overwrites(project):
    with pytest.raises(HandrailError, match=r"run\.sh exists"):
        Plan(write(project, BEFORE)).move("a.md", "run.sh")


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_text_keeps_its_encoding_line_ends_and_mode(project, codec, end):
    path = write(project, {"a.md": f"café{end}".encode(codec)}) / "a.md"
    path.chmod(0o600)
    plan = Plan(project)
    assert plan.read_text("a.md") == "café\n"
    plan.write_text("a.md", "café\nthé\n")
    apply(plan)
    assert path.read_bytes() == f"café{end}thé{end}".encode(codec)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_undecodable_bytes_are_written_back_and_shown_escaped(project, end):
    plan = Plan(write(project, {"a.md": f"café{end}".encode("cp1252")}))
    plan.write_text("a.md", plan.read_text("a.md") + "tea\n")
    assert diff(plan).endswith(" caf\\xe9\n+tea\n")
    apply(plan)
    assert (project / "a.md").read_bytes() == f"café{end}tea{end}".encode("cp1252")


def test_a_letter_is_not_added_to_a_file_of_unknown_encoding(project):
    plan = Plan(write(project, {"a.md": b"caf\xe9\n"}))
    with pytest.raises(HandrailError, match=r"a\.md: line 1 is not valid UTF-8.*Save the file as"):
        plan.write_text("a.md", plan.read_text("a.md") + "thé\n")
    assert not plan


def test_mixed_line_ends_stay_where_they_were(project):
    plan = Plan(write(project, {"a.md": "a\r\nb\nc\r\n"}))
    plan.write_text("a.md", "a\nb\nc\nd\n")
    assert plan.read("a.md").data == b"a\r\nb\nc\r\nd\r\n"


def test_the_diff_shows_a_change_of_encoding_and_no_escape_codes(project):
    plan = Plan(write(project, {"a.md": "\ufeffa\n"}))
    plan.write("a.md", b"a\n\x1b[2J\n")
    assert "old encoding utf-8, BOM\nnew encoding utf-8\n" in diff(plan)
    assert "+\\x1b[2J" in diff(plan)


def test_a_plan_can_write_beside_the_journal_in_a_new_home(home):
    plan = Plan(home / ".handrail")
    plan.write("settings/a", b"a")
    apply(plan)
    assert (home / ".handrail/settings/a").read_bytes() == b"a"


def test_a_huge_file_is_refused_before_it_is_read(project):
    with (project / "big").open("wb") as big:
        big.truncate(1 << 30)
    with pytest.raises(HandrailError, match="2 MiB"):
        Plan(project).read_text("big")
    with pytest.raises(HandrailError, match="256 MiB"):
        Plan(project).read("big")
