import json
import resource
import shutil
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.config.loader import load_project
from handrail.config.plugins.manifests import PORTABLE_SCHEMA
from handrail.config.runtimes import CLI, HANDRAIL, SDK
from handrail.edits import apply
from handrail.errors import HandrailError
from handrail.ship import sources
from handrail.ship.lock import Recipe
from handrail.ship.marketplaces import resolve_source
from handrail.ship.packages import Packages
from handrail.ship.parts import Target
from handrail.ship.sources import Fetcher
from tests.support.files import git, write
from tests.support.setups import (
    GUARD,
    PLUGIN,
    claude_project,
    commit,
    errors,
    fire,
    hooks,
    page,
    skills,
)
from tests.support.trees import tree

SKILL = ".agents/plugins/team/skills/deploy/SKILL.md"


@pytest.fixture
def origin(tmp_path):
    commit(tmp_path / "origin", PLUGIN)
    return tmp_path / "origin"


def add(root, source, *, name=None, user=False, marketplace=None, ref=None, **options):
    packages = Packages(Target(root, user))
    with Fetcher(lambda message: None) as fetcher:
        found = resolve_source(str(source), ref, marketplace, fetcher)
        built = packages.add(Recipe(found, **options), name, fetcher)
    apply(packages.outcome.plan)
    return built


def remove(root, name, *, user=False):
    packages = Packages(Target(root, user))
    packages.remove(name)
    apply(packages.outcome.plan)


def test_it_shows_what_would_execute_and_asks(handrail, project, origin):
    unattended = handrail("add", origin.as_uri())
    assert unattended.returncode == 2
    for expected in ("Fetching", "hooks/guard.sh", "db-server --read-only", "--yes"):
        assert expected in unattended.stderr
    assert handrail("add", origin.as_uri(), stdin="n\n").returncode == 1
    assert f"+++ b/{SKILL}" in handrail("add", origin.as_uri(), "--dry-run").stdout
    assert tree(project) == {}

    assert "CLI discovers no plugins" in handrail("add", origin.as_uri(), stdin="y\n").stdout
    locked = json.loads((project / ".handrail/lock.json").read_text())["packages"]["team"]
    assert locked["source"]["location"] == origin.as_uri()
    assert locked["commit"] == git(origin, "rev-parse", "HEAD").strip()
    assert SKILL in locked["files"]
    assert errors(handrail) == []
    assert "Nothing to change" in handrail("add", origin.as_uri()).stdout


@pytest.mark.parametrize("user", [False, True])
@pytest.mark.parametrize(("flat", "runtimes"), [(False, (HANDRAIL, SDK)), (True, (SDK, CLI))])
def test_each_form_and_level_works_where_it_says(project, home, origin, user, flat, runtimes):
    add(home if user else project, origin, user=user, flat=flat)
    for runtime in runtimes:
        assert {"deploy", "fix" if flat else "team:fix"} == skills(project, runtime).keys()
        assert [agent.name for agent in load_project(project, runtime).agents] == ["helper"]
        assert fire(project, runtime=runtime, command="echo forbidden").reason == "not that"
        assert not fire(project, runtime=runtime, command="ls").denied
    remove(home if user else project, "team", user=user)
    assert tree(project) == {}
    assert [path.name for path in home.iterdir()] == [".handrail"]


@pytest.mark.parametrize("flat", [False, True])
def test_a_claude_set_up_is_converted_on_the_way(handrail, project, tmp_path, flat):
    add(project, claude_project(tmp_path / "theirs"), flat=flat)
    shutil.rmtree(tmp_path / "theirs")
    assert skills(project)["fix"].keywords == ("/fix",)
    assert any(
        "MARK_MEMORY" in each.body and each.activation == "always"
        for each in skills(project).values()
    )
    assert fire(project, agent="reviewer", command="git push --force").denied
    assert not fire(project, command="git push").denied
    assert errors(handrail) == []


@pytest.mark.parametrize("flat", [False, True])
def test_a_claude_plugin_gets_its_root_and_what_its_manifest_names(project, tmp_path, flat):
    start = hooks('cat "${CLAUDE_PLUGIN_ROOT}/skills/a/SKILL.md"', "SessionStart", "startup")
    files = {
        ".claude-plugin/plugin.json": {"name": "Powers", "hooks": start, "agents": ["./x/a.md"]},
        "skills/a/SKILL.md": page("See ${CLAUDE_PLUGIN_ROOT}/x.", name="a", description="A."),
        "x/a.md": page(description="An agent.", tools="Bash", skills="a", model="opus"),
    }
    add(project, write(tmp_path / "source", files), flat=flat)
    assert "description: A." in fire(project, "SessionStart").context
    assert f"See .agents/{'support' if flat else 'plugins'}/powers/x." == skills(project)["a"].body
    [agent] = load_project(project, SDK).agents
    assert (agent.tools, agent.skills) == (("terminal",), ("a",) if flat else ())
    assert flat or "See" in agent.prompt


def test_a_single_skill_needs_no_question_and_reaches_the_cli(handrail, project, origin):
    assert handrail("add", origin.as_uri(), "--path", "skills/deploy").returncode == 0
    assert skills(project, CLI)["deploy"].resources == ("scripts/go.sh",)


def test_a_name_comes_from_the_registry_with_what_it_links_to(project, tmp_path, monkeypatch):
    index = {"name": "m", "plugins": [{"name": "review", "source": "./plugins/review"}]}
    files = {
        ".plugin/marketplace.json": index,
        "skills/a/SKILL.md": page(),
        "plugins/review/skills/README.md": "",
    }
    registry = write(tmp_path / "OpenHands/extensions.git", files)
    (registry / "plugins/review/skills/a").symlink_to("../../../skills/a")
    commit(registry)
    git(
        registry, "config", "--global", f"url.{tmp_path.as_uri()}/.insteadOf", "https://github.com/"
    )
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    with pytest.raises(HandrailError, match="did you mean review"):
        add(project, "reveiw")
    add(project, "review")
    add(project, "github:OpenHands/extensions/skills/a@main")
    assert (project / ".agents/plugins/review/skills/a/SKILL.md").is_file()
    assert (project / ".agents/skills/a/SKILL.md").is_file()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("github:o/r", ("https://github.com/o/r.git", "", "")),
        ("github:o/r/a/b@feature/x", ("https://github.com/o/r.git", "a/b", "feature/x")),
        ("https://github.com/o/r/tree/v1/a", ("https://github.com/o/r.git", "a", "v1")),
        ("git@host.invalid:o/r.git#v1", ("git@host.invalid:o/r.git", "", "v1")),
        ("https://me:t0ken@host.invalid/r", ("https://host.invalid/r", "", "")),
    ],
)
def test_addresses(text, expected):
    source = sources.parse(text).public()
    assert (source.location, source.path, source.ref) == expected


@pytest.mark.parametrize("text", ["github:a/b@--upload-pack=x", "file:///a#-x", "-oX@host:a"])
def test_an_address_cannot_become_an_option_of_git(text):
    with pytest.raises(HandrailError, match="is not a"):
        sources.parse(text)


def test_a_marketplace_entry_may_take_only_some_skills(project, tmp_path):
    entry = {"name": "some", "source": "./", "skills": ["./skills/a"]}
    files = {f"skills/{name}/SKILL.md": page(name=name) for name in "ab"}
    write(tmp_path / "market", {**files, ".claude-plugin/marketplace.json": {"plugins": [entry]}})
    assert add(project, "some", marketplace=str(tmp_path / "market")).name == "some"
    assert list(skills(project)) == ["a"]


def test_an_agent_plugins_package_keeps_its_layout_or_is_flattened(project, tmp_path):
    files = {
        "plugin.json": {"$schema": PORTABLE_SCHEMA, "name": "portable"},
        "dev.openhands/agents/helper.md": PLUGIN["agents/helper.md"],
    }
    for flat in (False, True):
        add(project, write(tmp_path / "source", files), flat=flat)
        [agent] = load_project(project, SDK).agents
        assert ("dev.openhands" in str(agent.origin.path)) != flat


def test_a_ref_may_be_a_tag_or_a_short_commit(project, origin):
    first = git(origin, "rev-parse", "HEAD").strip()
    git(origin, "tag", "-am", "one", "v1")
    commit(origin, {"later": ""})
    for ref in ("v1", first[:8]):
        assert add(project, origin.as_uri(), ref=ref).recipe.commit == first
    with pytest.raises(HandrailError, match=r"cannot fetch .*nope"):
        add(project, origin.as_uri(), ref="nope")


def test_sync_reports_drift_and_reproduces_the_locked_commit(handrail, project, origin):
    add(project, origin.as_uri())
    installed = tree(project)
    assert handrail("sync", "--check").returncode == 0
    commit(origin, {"skills/deploy/SKILL.md": page("Newer.")})
    shutil.rmtree(project / ".agents")
    assert handrail("sync").returncode == 0
    assert tree(project) == installed

    write(project, {SKILL: "Mine.", ".agents/plugins/team/skills/new.md": ""})
    (project / ".agents/plugins/team/hooks/guard.sh").unlink()
    check = handrail("sync", "--check", "--format", "json")
    assert check.returncode == 1
    assert [each["state"] for each in json.loads(check.stdout)["drift"]] == [
        "missing",
        "edited",
        "added",
    ]
    assert handrail("sync").returncode == 1
    assert (project / SKILL).read_text() == "Mine."
    assert handrail("sync", "--force").returncode == 0
    assert tree(project) == installed


def test_sync_refuses_a_source_that_no_longer_matches(handrail, project, origin):
    add(project, origin)
    write(origin, {"hooks/guard.sh": "#!/bin/sh\n"})
    shutil.rmtree(project / ".agents")
    assert "no longer gives" in handrail("sync").stderr
    assert not (project / ".agents").exists()


def test_update_shows_the_change_and_stops_at_the_users_edits(handrail, project, origin):
    add(project, origin.as_uri())
    write(project, {SKILL: "Mine."})
    (origin / "commands/fix.md").unlink()
    commit(origin, {"hooks/guard.sh": GUARD + "# newer\n"})
    assert handrail("update").returncode == 2
    assert "+# newer" in handrail("update", "--yes").stdout
    assert not (project / ".agents/plugins/team/commands").exists()
    commit(origin, {"skills/deploy/SKILL.md": page("Theirs.")})
    assert "has your edits" in handrail("update", "--yes").stderr
    assert (project / SKILL).read_text() == "Mine."
    handrail("update", "team", "--yes", "--force")
    assert skills(project)["deploy"].body == "Theirs."


def test_remove_leaves_the_users_edits_and_additions(handrail, project, tmp_path):
    add(project, claude_project(tmp_path / "theirs"), flat=True)
    document = json.loads((project / ".openhands/hooks.json").read_text())
    document["hooks"]["Stop"] = [{"hooks": [{"command": "true"}]}]
    mine = {".agents/skills/ts.md": "Mine.", ".agents/skills/deploy/notes.txt": "Mine."}
    agents = "Above.\n\n" + (project / "AGENTS.md").read_text() + "Below.\n"
    write(project, {**mine, ".openhands/hooks.json": document, "AGENTS.md": agents})
    assert "Kept .agents/skills/ts.md" in handrail("remove", "theirs").stdout
    del document["hooks"]["PreToolUse"]
    expected = {**mine, ".openhands/hooks.json": document, "AGENTS.md": "Above.\nBelow.\n"}
    assert tree(project) == tree(write(tmp_path / "expected", expected))
    assert "not installed" in handrail("remove", "theirs").stderr


def test_remove_stops_at_a_hook_whose_command_was_edited(project, origin):
    add(project, origin, flat=True)
    path = project / ".openhands/hooks.json"
    path.write_text(path.read_text().replace("guard.sh", "guard.sh --strict"))
    with pytest.raises(HandrailError, match="without its scripts"):
        remove(project, "team")


def test_the_users_files_are_neither_overwritten_nor_taken_over(project, origin):
    same = {".agents/agents/helper.md": PLUGIN["agents/helper.md"]}
    before = tree(write(project, same))
    add(project, origin, flat=True)
    remove(project, "team")
    assert tree(project) == before
    before = tree(write(project, {".agents/agents/helper.md": "Mine."}))
    with pytest.raises(HandrailError, match=r"helper\.md already exists"):
        add(project, origin, flat=True)
    assert tree(project) == before


def test_no_name_or_link_reaches_outside(project, origin, tmp_path):
    write(
        origin, {".plugin/plugin.json": {"name": "../../up"}, "agents/helper.md": page(name="../x")}
    )
    assert all(part.path.startswith(".agents/plugins/up/") for part in add(project, origin).parts)
    remove(project, "up")
    with pytest.raises(HandrailError, match="not a valid name"):
        add(project, origin, name="../x")
    (project / ".agents").symlink_to(tmp_path)
    with pytest.raises(HandrailError, match="outside"):
        add(project, origin)
    (project / ".agents").unlink()
    (origin / "skills/deploy/key").symlink_to(write(tmp_path, {"key": "x"}) / "key")
    commit(origin)
    with pytest.raises(HandrailError, match="outside the source"):
        add(project, origin.as_uri())
    assert tree(project) == {}


def test_a_broken_guard_or_an_oversized_source_is_refused(project, origin):
    with pytest.raises(HandrailError, match=r"hooks\.json:1 is not valid JSON"):
        add(project, write(origin, {"hooks/hooks.json": "{,"}))
    with (origin / "skills/deploy/big").open("wb") as big:
        big.truncate(257 * 1024 * 1024)
    with pytest.raises(HandrailError, match="256 MiB"):
        add(project, origin)


def test_an_install_killed_half_way_is_undone_by_the_next_command(handrail, project, origin):
    die = (
        "import os, sys; from handrail.cli import main\n"
        "sys.addaudithook(lambda event, given: event == 'os.rename'"
        " and str(given[1]).endswith('.openhands') and os.kill(os.getpid(), 9)); main()"
    )
    subprocess.run([sys.executable, "-c", die, "add", origin, "--flat", "--yes"], cwd=project)
    assert (project / ".agents/skills").exists()
    assert handrail("sync").returncode == 0
    assert tree(project) == {}


def test_a_write_that_fails_names_its_file_and_changes_nothing(project, origin):
    write(origin, {"skills/deploy/big": "x" * 2_000_000})
    done = subprocess.run(
        [sys.executable, "-c", "from handrail.cli import main; main()", "add", origin, "--yes"],
        cwd=project,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000)),
    )
    assert done.returncode == 2
    assert "deploy/big" in done.stderr
    assert tree(project) == {}


HOOK_FILES = [
    *("", "{}", '{"hooks": {}}\n', '{"hooks":{"PreToolUse":[]}}'),
    '{\n\t"pre_tool_use": [{"hooks": [{"command": "true"}]}],\n\t"stop": []\n}',
    json.dumps({"note": "é", **hooks("true", "Stop", "*")}, indent=4) + "\n",
]
TOML_FILES = [
    *("", "[core]\nx = 1", "[mcp]\n\n[llm]\nmodel = 'm'\n", "[mcp]\nstdio_servers = []\n"),
    '[mcp]\nstdio_servers = [ # mine\n  {name = "a", command = "a"}\n]\n',
    '[[mcp.stdio_servers]]\nname = "a"\ncommand = "a"\n',
]


def saved(texts, codecs=("utf-8",)):
    forms = st.tuples(texts, st.sampled_from(["\n", "\r\n"]), st.sampled_from(codecs))
    return forms.map(lambda form: form[0].replace("\n", form[1]).encode(form[2]))


@settings(max_examples=20)
@given(
    files=st.fixed_dictionaries(
        {},
        optional={
            "AGENTS.md": saved(st.text("a é\n", max_size=6), ("utf-8", "utf-8-sig", "utf-16")),
            ".openhands/hooks.json": saved(st.sampled_from(HOOK_FILES)),
            "config.toml": saved(st.sampled_from(TOML_FILES)),
            ".agents/skills/mine.md": st.just("Mine."),
        },
    ),
    folders=st.sets(
        st.sampled_from([".agents/plugins", ".agents/agents", ".openhands", ".handrail"])
    ),
    flat=st.tuples(st.booleans(), st.booleans()),
    order=st.permutations(["one", "two"]),
)
def test_add_then_remove_restores_the_tree_byte_for_byte(
    tmp_path_factory, files, folders, flat, order
):
    top = tmp_path_factory.mktemp("case")
    root = top / "project"
    for folder in ("", *folders):
        (root / folder).mkdir(parents=True, exist_ok=True)
    before = tree(write(root, files))
    for name, merged in zip(("one", "two"), flat, strict=True):
        source = {
            "AGENTS.md": f"About {name}.",
            ".agents/skills/shared/SKILL.md": page(name="shared"),
            f".agents/agents/{name}.md": page(),
            ".openhands/hooks.json": hooks(".openhands/guard.sh"),
            ".openhands/guard.sh": GUARD,
            ".mcp.json": {"mcpServers": {name: {"command": "x", "env": {"A B": "é"}}}},
        }
        add(root, write(top / name, source), flat=merged, mcp=True)
    assert {"one", "two"} <= {server.name for server in load_project(root).mcp_servers}
    remove(root, order[0])
    assert Packages(Target(root)).drift(order[1]) == {}
    remove(root, order[1])
    assert tree(root) == before
