"""`convert --from legacy` loses nothing of what it moves, even if it is killed."""

from itertools import count

from handrail.config.loader import load_project
from handrail.config.runtimes import SDK
from handrail.edits import apply
from handrail.ship.convert import convert_legacy
from tests.support.files import write
from tests.support.kills import killed_at
from tests.support.trees import md, tree

LEGACY = {
    ".openhands/microagents/repo.md": "Always.\n",
    ".openhands/microagents/db.md": md("type: knowledge"),
    ".openhands/skills/pdf/SKILL.md": md("name: pdf\ndescription: PDFs"),
    ".openhands/skills/pdf/scripts/run.sh": "true\n",
    ".agents/skills/other.md": "See .openhands/skills/pdf/scripts/run.sh\n",
}


def skills(root):
    return {skill.name for skill in load_project(root, SDK, user=False).skills}


def test_a_kill_at_any_step_loses_no_skill_and_a_second_run_finishes(project, tmp_path):
    names = skills(write(project, LEGACY))
    apply(convert_legacy(project).plan)
    for step in count():
        root = write(tmp_path.resolve() / str(step), LEGACY)
        if not killed_at(step, apply, convert_legacy(root).plan):
            break
        assert skills(root) == names
        script = (root / ".agents/skills/other.md").read_text().split()[1]
        assert (root / script).exists()
        apply(convert_legacy(root).plan)
        assert tree(root) == tree(project)
    assert step > 10


def test_what_is_moved_keeps_its_mode_and_hard_links(project):
    modes = {"microagents/db.md": 0o640, "skills/pdf/scripts/run.sh": 0o750, "skills/pdf": 0o700}
    for name, mode in modes.items():
        (write(project, LEGACY) / ".openhands" / name).chmod(mode)
    (project / "twin").hardlink_to(project / ".openhands/microagents/repo.md")
    apply(convert_legacy(project).plan)
    moved = [
        project / ".agents/skills" / name for name in ("db/SKILL.md", "pdf/scripts/run.sh", "pdf")
    ]
    assert [path.stat().st_mode & 0o777 for path in moved] == list(modes.values())
    assert (project / "twin").samefile(project / ".agents/skills/repo.md")
