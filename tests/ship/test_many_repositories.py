"""Exit statuses, parts of packages, marketplaces and `outdated`."""

import json
import shutil

import pytest

from handrail.config.loader import load_project
from handrail.config.runtimes import SDK
from handrail.edits import apply
from handrail.errors import HandrailError
from handrail.ship import lock
from handrail.ship.marketplaces import resolve_source
from handrail.ship.outdated import outdated
from handrail.ship.packages import Packages
from handrail.ship.parts import Target
from handrail.ship.sources import Fetcher, parse
from tests.ship.test_converting import converted
from tests.ship.test_installing import add
from tests.support.files import git, write
from tests.support.setups import PLUGIN, claude_project, commit, fire, hooks, page, skills

MISSING_GUARD = {".claude/settings.json": hooks(".claude/gone.sh", matcher="Bash")}


@pytest.mark.parametrize("fault", [{".mcp.json": "{,"}, MISSING_GUARD])
def test_add_and_convert_fail_alike(handrail, project, tmp_path, fault):
    source = write(tmp_path / "source", {"CLAUDE.md": "Be brief.", **fault})
    assert handrail("add", source, "--yes").returncode == 1
    assert any(item.failed for item in converted(source).values())


@pytest.mark.parametrize(
    ("command", "fails"),
    [
        ('cd "$CLAUDE_PROJECT_DIR" && .claude/gone.sh', True),
        ("node .claude/gone.js || exit 2", True),
        (".claude/gone.sh test all", True),
        ("test -x .claude/gone.sh && .claude/gone.sh", False),
        (".claude/gone.sh || true", False),
    ],
)
def test_a_missing_script_is_a_fault_unless_allowed_for(project, command, fails):
    items = converted(project, {".claude/settings.json": hooks(command, matcher="Bash")})
    assert any(item.failed for item in items.values()) == fails


def test_a_marketplaces_plugin_root_is_where_its_names_start(tmp_path):
    index = {"metadata": {"pluginRoot": "./all"}, "plugins": [{"name": "a", "source": "a"}]}
    write(write(tmp_path, {".claude-plugin/marketplace.json": index}) / "all/a", PLUGIN)
    with Fetcher(print) as fetcher:
        assert resolve_source("a", None, str(tmp_path), fetcher).path == "all/a"


def test_a_package_is_not_replaced_by_one_whose_guard_is_broken(project, tmp_path):
    source = write(tmp_path / "team", PLUGIN)
    add(project, source)
    (source / "hooks/guard.sh").unlink()
    with pytest.raises(HandrailError, match="could lose hooks"):
        add(project, source)


def test_sync_check_needs_a_lock_file(handrail, project):
    done = handrail("sync", "--check")
    assert (done.returncode, "no lock file" in done.stderr) == (2, True)


def test_packing_again_keeps_the_name_version_and_description(handrail, project, tmp_path):
    about = {"name": "team", "version": "2.1.0", "description": "2 skills for us"}
    write(project, {"AGENTS.md": "Be brief."})
    handrail("pack", "--out", tmp_path / "out", *(f"--{key}={each}" for key, each in about.items()))
    assert handrail("pack", "--out", tmp_path / "out").returncode == 0
    assert json.loads((tmp_path / "out/.plugin/plugin.json").read_text()) == about


def test_part_of_a_package_stays_a_part_and_ignored_files_are_named(handrail, project, tmp_path):
    commit(project, {".gitignore": ".agents/\n"})
    source = write(tmp_path / "team", PLUGIN)
    assert "did you mean deploy?" in handrail("add", source, "--skip", "deplyo").stderr
    done = handrail("add", source, "--only", "skills", "--only", "guard.sh", "--yes")
    assert "Git ignores .agents/plugins/team/" in done.stdout
    write(source, {"agents/new.md": page(name="new"), "skills/b/SKILL.md": page(description="B.")})
    assert handrail("update", "--yes").returncode == 0
    loaded = load_project(project, SDK)
    assert (set(skills(project)), loaded.agents, loaded.mcp_servers) == ({"deploy", "b"}, (), ())
    assert fire(project, command="forbidden").denied


def test_a_conflict_suggests_what_to_skip(project, tmp_path):
    source = write(tmp_path / "team", PLUGIN)
    write(project, {".agents/skills/deploy/SKILL.md": page("Mine.", description="Mine.")})
    with pytest.raises(HandrailError, match=r"`--skip deploy` .* --force"):
        add(project, source, flat=True)
    add(project, source, flat=True, skip=("deploy",))
    assert skills(project)["deploy"].body == "Mine."


def test_an_agent_taken_alone_keeps_its_guards_and_loads(project, tmp_path):
    source = claude_project(tmp_path / "team")
    write(source, {".claude/agents/b.md": page(name="b", description="B.", skills="[deploy]")})
    add(project, source, flat=True, only=("b",))
    assert not skills(project)
    assert fire(project, agent="b", command="git push --force").denied


def test_a_marketplace_is_listed_searched_and_installed_from(handrail, project, tmp_path):
    entries = [
        {"name": name, "source": f"./{name}", "description": f"On {name * 3}."} for name in "ab"
    ]
    files = {
        f"{name}/skills/{name}/SKILL.md": page("Line.\n" * 400, description="D.") for name in "ab"
    }
    files |= {".claude-plugin/marketplace.json": {"plugins": entries}}
    market = write(tmp_path / "market", {**files, ".cursor-plugin/plugin.json": {"name": "all"}})
    assert "2 plugins" in handrail("add", market).stdout
    found = handrail("add", "--marketplace", market, "--search", "BBB", "--format", "json")
    assert [each["name"] for each in json.loads(found.stdout)["plugins"]] == ["b"]
    preview = handrail("add", market, "a", "b", "--dry-run").stdout.splitlines()
    assert preview[:2] == ["a: 1 skill. b: 1 skill.", "Would change 5 files."]
    assert len(preview) < 20
    assert handrail("add", "a", "b", "--marketplace", market).returncode == 0
    assert set(skills(project)) == {"a", "b"}


@pytest.mark.parametrize("flat", [False, True])
def test_an_organisations_repository_is_installed(project, tmp_path, flat):
    names = ("skills/style.md", "skills/go/lint.md", "microagents/db.md")
    source = write(tmp_path / "acme/.agents", dict.fromkeys(names, page(triggers="[word]")))
    assert add(project, source, flat=flat).name == "acme-agents"
    assert set(skills(project)) == {"style", "go/lint", "db"}


def test_outdated_fetches_once_and_finds_who_is_behind(handrail, project, tmp_path):
    origin, roots = tmp_path / "origin", {}
    first = commit(origin, {f"team/{name}": text for name, text in PLUGIN.items()})
    git(origin, "tag", "v2.0.0")

    def install(name, ref=None):
        roots[name] = write(tmp_path / name, {"x": ""})
        packages = Packages(Target(roots[name]))
        with Fetcher(lambda _: None) as fetcher:
            packages.add(lock.Recipe(parse(origin.as_uri(), ref).within("team")), None, fetcher)
        apply(packages.outcome.plan)

    for name, ref in (("old", None), ("tag", "v2.0.0"), ("commit", first)):
        install(name, ref)
    commit(origin, {"team/.plugin/plugin.json": {"name": "team", "version": "10.0.0"}})
    git(origin, "tag", "-am", "Release", "v10.0.0")
    install("new")
    commit(origin, {"elsewhere.txt": "Not part of the package."})
    for tag in ("v11.0.0-rc1", "other-v12.0.0"):
        git(origin, "tag", tag)

    fetches = []
    with Fetcher(fetches.append) as fetcher:
        rows = list(outdated([*map(Target, roots.values())], fetcher))
    assert [(row.status, row.installed, row.available, row.newer_tags) for row in rows] == [
        ("behind", "2.0.0", "10.0.0", ()),
        *[("behind", "2.0.0", "10.0.0", ("v10.0.0",))] * 2,
        ("current", "10.0.0", "10.0.0", ()),
    ]
    assert sum(line.startswith("Fetching") for line in fetches) == 1
    done = handrail("outdated", roots["tag"], project)
    assert (done.returncode, "update team --ref v10.0.0" in done.stdout) == (1, True)
    shutil.rmtree(origin)
    assert handrail("outdated", roots["new"]).returncode == 2


def test_sync_converts_anew_what_an_earlier_release_locked(handrail, project, tmp_path):
    commit(claude_project(tmp_path / "team"))
    add(project, (tmp_path / "team").as_uri())
    data = json.loads((project / lock.INSTALLED).read_text())
    data["packages"]["team"]["files"][".agents/plugins/team/hooks/hooks.json"] = "0" * 64
    shutil.rmtree(project / ".agents")
    write(project, {lock.INSTALLED: data})
    assert "no longer gives" in handrail("sync").stderr
    del data["builds"]
    write(project, {lock.INSTALLED: data})
    assert handrail("sync").returncode == 0
    assert fire(project, command="cat .env").denied
