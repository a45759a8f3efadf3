"""A byte that is not UTF-8 is kept and reported, or fails its input. It is never replaced."""

import json
import shutil

import pytest

from handrail.edits import apply
from handrail.errors import HandrailError
from handrail.ship.convert import convert, convert_legacy
from handrail.ship.pack import pack
from tests.support.files import write
from tests.support.setups import PLUGIN, hooks, page, skills
from tests.support.trees import tree

STRAY = "Naïve.\n".encode() + b"caf\xe9\n"
CAUSE = "byte 0xE9 is not valid UTF-8; save the file as UTF-8"
SKILL = b"---\r\nname: deploy\r\ndescription: Caf\xe9.\r\n---\r\nIt\x92s \xe9\x92 ready.\r\n"
SKILL_CAUSE = f"skills/deploy/SKILL.md:3: {CAUSE}"


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("CLAUDE.md", "CLAUDE.md"),
        (".claude/rules/a.md", ".claude/rules/a.md"),
        (".claude/commands/a.md", ".claude/commands/a.md"),
        (".claude/agents/a.md", ".claude/agents/a.md"),
        (".claude/skills/a/SKILL.md", ".claude/skills/a"),
        (".mcp.json", ".mcp.json"),
    ],
)
def test_convert_fails_only_that_input(project, name, source):
    write(project, {name: STRAY, ".claude/rules/good.md": "Café."})
    outcome = convert(project, "claude")
    failures = {item.source: item.reason for item in outcome.items if item.failed}
    assert failures == {source: f"{name}:2: {CAUSE}"}
    apply(outcome.plan)
    assert (project / ".agents/skills/good.md").read_text().endswith("Café.\n")
    written = {outcome.plan.name(change.path) for change in outcome.plan.changes}
    assert written == {".agents/skills/good.md", ".handrail/converted.json"}


def test_an_imported_file_is_named(project):
    [item] = convert(write(project, {"CLAUDE.md": "@a.md", "a.md": STRAY}), "claude").items
    assert item.reason == f"a.md:2: {CAUSE}"


@pytest.mark.parametrize("name", [".claude/settings.json", ".openhands/hooks.json"])
def test_a_hook_command_is_not_copied_damaged(project, name):
    table = json.dumps(hooks("grep cafX")).encode().replace(b"X", b"\xe9")
    write(project, {name: table, ".claude/agents/a.md": page(name="a", description="A.")})
    with pytest.raises(HandrailError, match=f"{name}:1: {CAUSE}"):
        convert(project, "claude")


def test_resources_are_copied_byte_for_byte(project, tmp_path):
    write(project, {".claude/skills/a/SKILL.md": page(name="a"), ".claude/skills/a/b.md": STRAY})
    apply(convert(project, "claude").plan)
    apply(pack(project, tmp_path / "out", {}).plan)
    assert (project / ".agents/skills/a/b.md").read_bytes() == STRAY
    assert (tmp_path / "out/skills/a/b.md").read_bytes() == STRAY


def test_convert_does_not_add_to_a_file_that_openhands_cannot_load(project):
    outcome = convert(write(project, {"AGENTS.md": STRAY, "CLAUDE.md": "Plain."}), "claude")
    [item] = outcome.items
    assert item.failed
    assert item.reason.startswith("OpenHands would not load AGENTS.md:2: ")
    assert "UTF-8" in item.reason
    assert not outcome.plan


def test_a_shared_file_keeps_its_bytes_and_is_reported(handrail, project, tmp_path):
    write(project, {"AGENTS.md": STRAY})
    source = write(tmp_path / "team", {"AGENTS.md": "More.", ".agents/skills/a.md": "A."})
    note = "AGENTS.md:2: byte 0xE9 is not valid UTF-8, and was kept."
    assert note in handrail("add", source, "--flat").stdout
    assert (project / "AGENTS.md").read_bytes().startswith(STRAY + b"\n<!-- handrail:begin")
    assert note in handrail("remove", "team").stdout
    assert (project / "AGENTS.md").read_bytes() == STRAY


def test_a_shared_file_of_unknown_encoding_is_given_no_new_letters(project):
    write(project, {"AGENTS.md": b"caf\xe9\n", "CLAUDE.md": "Naïve."})
    with pytest.raises(HandrailError, match=r"AGENTS\.md.*line 1 is not valid UTF-8"):
        convert(project, "claude")


def test_legacy_files_stay_where_they_are(project):
    toml = b'[mcp]\nstdio_servers = [{name = "db", command = "caf\xe9"}]\n'
    outcome = convert_legacy(write(project, {"config.toml": toml, ".openhands/skills/a.md": STRAY}))
    reasons = {item.source: item.reason for item in outcome.items}
    assert reasons[".openhands/skills/a.md"] == f".openhands/skills/a.md:2: {CAUSE}"
    assert reasons["config.toml#db"] == f"config.toml:2: {CAUSE}"
    assert not outcome.plan


def test_pack_refuses(project, tmp_path):
    write(project, {"AGENTS.md": STRAY, ".agents/skills/a.md": "A."})
    with pytest.raises(HandrailError, match=f"AGENTS.md:2: {CAUSE}"):
        pack(project, tmp_path / "out", {})


def test_add_installs_the_rest_and_sync_gives_the_cause(handrail, project, tmp_path):
    source = write(tmp_path / "team", {**PLUGIN, "skills/bad/SKILL.md": STRAY})
    assert f"skills/bad/SKILL.md:2: {CAUSE}" in handrail("add", source, "--yes").stdout
    assert skills(project).keys() == {"deploy", "team:fix"}

    write(source, {"skills/deploy/SKILL.md": STRAY})
    shutil.rmtree(project / ".agents")
    before = tree(project)
    assert f"skills/deploy/SKILL.md:2: {CAUSE}" in handrail("sync").stderr
    assert tree(project) == before


@pytest.mark.parametrize("name", ["skills/deploy/SKILL.md", "commands/fix.md", "agents/helper.md"])
def test_a_plugin_carries_the_file_unchanged(handrail, project, tmp_path, name):
    source = write(tmp_path / "team", PLUGIN)
    handrail("add", source, "--yes")
    data = SKILL if name.startswith("skills") else (source / name).read_bytes() + b"caf\xe9"
    line = data[: data.index(b"\xe9")].count(b"\n") + 1
    note = f"{name}:{line}: {CAUSE}. Copied as it is"
    write(source, {name: data})

    assert note in handrail("update", "--yes").stdout
    installed = project / ".agents/plugins/team" / name
    assert installed.read_bytes() == data
    installed.unlink()
    assert note in handrail("sync").stdout
    assert installed.read_bytes() == data

    packed = pack(source, tmp_path / "out", {})
    apply(packed.plan)
    assert any(each.startswith(note) for each in packed.notes)
    assert (tmp_path / "out" / name).read_bytes() == data


@pytest.mark.parametrize(
    ("others", "options", "data"),
    [
        (PLUGIN, ["--flat"], SKILL),
        ({}, ["--flat"], SKILL),
        (PLUGIN, [], b"---\nname: deploy\ntriggers: caf\xe9\n---\nIts fields need repair.\n"),
    ],
)
def test_a_package_that_would_lose_a_skill_is_refused(
    handrail, project, tmp_path, others, options, data
):
    name = "skills/deploy/SKILL.md"
    source = write(tmp_path / "source", {**others, name: PLUGIN[name]})
    arguments = ["add", source, "--yes", "--name", "team", *options]
    assert handrail(*arguments).returncode == 0
    write(source, {name: data})
    before = tree(project)
    refused = handrail("update", "--yes", "--force")
    assert refused.returncode == 2
    assert "cannot update team" in refused.stderr
    assert SKILL_CAUSE in refused.stderr
    assert SKILL_CAUSE in handrail(*arguments).stderr
    assert tree(project) == before


@pytest.mark.parametrize("options", [[], ["--flat"]])
def test_sync_restores_what_an_earlier_release_transcoded(handrail, project, tmp_path, options):
    text = "---\nname: deploy\ndescription: Café.\n---\n\nGo.\n"
    source = write(tmp_path / "team", {**PLUGIN, "skills/deploy/SKILL.md": text.encode()})
    handrail("add", source, "--yes", *options)
    before = tree(project)
    write(source, {"skills/deploy/SKILL.md": text.encode("cp1252")})
    (
        project / (".agents" if options else ".agents/plugins/team") / "skills/deploy/SKILL.md"
    ).unlink()
    assert f"{SKILL_CAUSE}. Read as Windows-1252" in handrail("sync").stdout
    assert tree(project) == before


def test_a_damaged_lock_file_is_not_rewritten(handrail, project):
    write(project, {".handrail/lock.json": b'{"version": 1,\n"packages": {"caf\xe9": {}}}'})
    assert f".handrail/lock.json:2: {CAUSE}" in handrail("sync").stderr


def test_half_a_surrogate_pair_is_refused(project):
    write(project, {".claude/settings.json": hooks("echo \ud83d", matcher="Bash")})
    with pytest.raises(HandrailError, match=r"settings\.json holds half of a surrogate pair"):
        convert(project, "claude")
