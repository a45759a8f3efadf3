"""`add` leaves private files out of the project, and older lock files still work."""

import shutil
from pathlib import Path

import pytest

from handrail.errors import HandrailError
from handrail.ship.lock import Recipe
from handrail.ship.packages import Packages
from handrail.ship.parts import Target
from handrail.ship.sources import Fetcher, Source
from tests.support.files import write
from tests.support.setups import PLUGIN, page

RELEASED_LOCK = Path(__file__).parents[1] / "cases/version-1/lock.json"
SKILL = {"SKILL.md": page(name="deploy", description="Deploys."), ".gitignore": ".env\ndist/\n"}
IGNORED = {".env": "KEY=made-up\n", "dist/app.js": "built\n"}
INSTALLED = ".agents/skills/deploy"


@pytest.fixture
def source(project):
    return write(project.parent / "deploy", SKILL | IGNORED)


def test_ignored_files_stay_behind_unless_included(handrail, project, source):
    assert ".env" in handrail("add", str(source), "--include", "dist").stdout
    write(source, {"dist/app.js": "rebuilt\n"})
    assert ".env is left out" in handrail("update").stdout
    shutil.rmtree(project / ".agents")
    handrail("sync")
    assert (project / INSTALLED / "dist/app.js").read_text() == "rebuilt\n"
    assert not (project / INSTALLED / ".env").exists()


def test_a_link_to_an_ignored_sibling_stays_behind(handrail, project, source):
    write(source.parent, {".gitignore": "mine.md\n", "mine.md": "mine", "ours.md": "ours"})
    for name in ("mine", "ours"):
        (source / f"{name}.txt").symlink_to(f"../{name}.md")
    handrail("add", str(source.parent), "--path", "deploy")
    assert [path.name for path in (project / INSTALLED).glob("*.txt")] == ["ours.txt"]


def test_a_package_is_not_installed_without_its_ignored_hooks(project):
    source = write(project.parent / "team", PLUGIN | {".gitignore": "hooks.json\n"})
    with Fetcher(print) as fetcher, pytest.raises(HandrailError, match="--include hooks/hooks"):
        Packages(Target(project)).add(Recipe(Source(str(source))), None, fetcher)


def test_the_users_own_folder_is_not_shared(handrail, home, source):
    handrail("add", str(source), "--level", "user")
    assert (home / INSTALLED / ".env").exists()


def test_a_released_lock_file_syncs_whole_until_the_next_update(handrail, project, source):
    write(project, {".handrail/lock.json": RELEASED_LOCK.read_text()})
    handrail("sync")
    assert (project / INSTALLED / ".env").exists()
    handrail("update")
    assert not (project / INSTALLED / ".env").exists()
    assert (source / ".env").exists()
