import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.config.loader import load_project
from handrail.config.reader import Reader
from handrail.config.runtimes import CLI, RUNTIMES, SDK
from handrail.config.values import Input
from handrail.formats.frontmatter import add_missing_quotes, split
from tests.support.files import write
from tests.support.trees import md, under

SKILL, FLAT = ".agents/skills/deploy/SKILL.md", ".openhands/microagents/a.md"
CLEAN = md("name: deploy\ndescription: Déployer\ntriggers: [ship]", "Step one.\nStep two.")


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        "\n\n" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.replace("[ship]", "ship"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(load, saved):
    project = load({SKILL: saved})
    (skill,) = project.skills
    assert (skill.description, skill.keywords) == ("Déployer", ("ship",))
    assert skill.body == "Step one.\nStep two."
    assert project.diagnostics == ()


@pytest.mark.parametrize(
    ("fields", "attribute", "meant"),
    [
        ('description: Use when: it says "a\\b"', "description", 'Use when: it says "a\\b"'),
        ("description: One\n  two: three\n\nname: a", "description", "One two: three"),
        ("description: |\n  a: b\nlicense: c: d", "description", "a: b\n"),
        ("description: `make` it", "description", "`make` it"),
        ("triggers: [on, no, 1.10]", "keywords", ("on", "no", "1.10")),
        ("triggers: git, pull request", "keywords", ("git", "pull request")),
        ("triggers:", "activation", "always"),
        ("paths: *.py, src/**", "globs", ("*.py", "src/**")),
        ("paths:\n  - **/*.ts\n  - *.js", "globs", ("**/*.ts", "*.js")),
        ("paths: [*.py, app/[id]/**]", "globs", ("*.py", "app/[id]/**")),
        ("triggers: [@bot, pull request]", "keywords", ("@bot", "pull request")),
        ("triggers:\n  - fix: typo\n  - TODO:", "keywords", ("fix: typo", "TODO:")),
        ("description:\n  Use when: asked", "description", "Use when: asked"),
        ("argument-hint: [from] [to]", "argument_hint", "[from] [to]"),
        ("argument-hint: [file]", "argument_hint", "[file]"),
        ("inputs:\n  - name: a\n    description: b: c", "inputs", (Input("a", "b: c"),)),
        ("inputs: [a]", "inputs", (Input("a", ""),)),
        ("inputs:\n  name: a\n  description: b", "inputs", (Input("a", "b"),)),
        ("content: a\nlicense: [b]\nname: 007", "name", "007"),
    ],
)
def test_a_slip_in_the_frontmatter_loads_as_meant(load, fields, attribute, meant):
    (skill,) = load({FLAT: md(fields)}).skills
    assert getattr(skill, attribute) == meant


def test_quoting_mends_only_the_value_at_fault():
    text = md("# Why\ndescription: a: b\ntriggers: [c]  # d", "e: f: g")
    assert add_missing_quotes(text) == text.replace("a: b", '"a: b"')
    assert split(add_missing_quotes(text), forgiving=False).fields.value["description"] == "a: b"
    assert add_missing_quotes(md("a: [b")) == md("a: [b")


@pytest.mark.parametrize(
    ("fields", "ours", "theirs"),
    [
        ("type: repo\ntriggers: [a]", "always", "keyword"),
        ("type: knowledge", "request", "always"),
        ("type: knowledge\ntriggers: [a]", "keyword", "keyword"),
        ("type: task", "task", "always"),
        ("inputs: []", "task", "task"),
        ("type: reference", "always", "always"),
    ],
)
def test_type_decides_only_in_handrail(load, fields, ours, theirs):
    files = {".openhands/microagents/knowledge/deep/a.md": md(fields)}
    assert [load(files).skills[0].activation, load(files, SDK).skills[0].activation] == [
        ours,
        theirs,
    ]


def test_a_nested_or_misnamed_skill_loads_with_its_own_files(load):
    files = {
        "SKILL.md": md("name: Ship It"),
        "scripts/a/go.sh": "",
        "references/api.md": "Not a rule",
    }
    (skill,) = load(
        under(".agents/skills/ops/deploy", files) | {".agents/skills/readme.md": ""}
    ).skills
    assert (skill.name, skill.activation, skill.listed) == ("Ship It", "request", True)
    assert skill.commands == ("Ship-It", "deploy")
    assert skill.resources == ("references/api.md", "scripts/a/go.sh")


def test_precedence_runs_from_project_folders_through_plugins_to_the_user(load, project, home):
    folders = [".agents/skills", ".openhands/skills", ".openhands/microagents", ".claude/skills"]
    order = [*folders, ".agents/plugins/p/skills", *(f"~/{folder}" for folder in folders)]
    for count, folder in enumerate(reversed(order)):
        loaded = load({f"{folder}/a/SKILL.md": md(body=folder)})
        assert [skill.body for skill in loaded.skills] == [folder]
        assert len(loaded.shadows) == count


def test_the_persistence_variable_moves_only_the_openhands_folder(load, tmp_path, monkeypatch):
    monkeypatch.setenv(
        "OH_PERSISTENCE_DIR", str(write(tmp_path / "moved", {"skills/moved.md": ""}))
    )
    files = {"~/.openhands/skills/old.md": "", "~/.agents/skills/fixed.md": ""}
    assert [skill.name for skill in load(files).skills] == ["fixed", "moved"]
    assert [skill.name for skill in load(files, CLI).skills] == ["fixed", "old"]
    assert load(files, user=False).skills == ()


def test_a_pipe_is_refused_without_waiting(load, project):
    os.mkfifo(write(project, {SKILL: md()}) / ".agents/skills/pipe.md")
    loaded = load({})
    assert [each.code for each in loaded.diagnostics] == ["file-unreadable"]
    assert len(loaded.skills) == 1


def test_a_shared_reader_reads_a_file_once(load, project):
    reader = Reader()
    load({FLAT: "Before"}, SDK, reader=reader)
    assert load({FLAT: "After"}, CLI, reader=reader).skills[0].body == "Before"
    assert load({}, reader=Reader({project / FLAT: b"Planned"})).skills[0].body == "Planned"


KEYS = "name description triggers paths inputs type mcp_tools mcp_servers hooks tools model skills"
PIECES = [*"[]{}:,-&*!|>'\"#? \n\t\0é", "a", "5", "on", "<<", "!!set ", "!!int ", "Stop", "url"]


@given(
    st.lists(
        st.tuples(st.sampled_from(KEYS.split()), st.lists(st.sampled_from(PIECES))), max_size=3
    )
)
def test_any_frontmatter_either_loads_or_is_explained(project, fields):
    text = md("\n".join(f"{key}: {''.join(pieces)}" for key, pieces in fields))
    write(project, {FLAT: text, ".agents/agents/a.md": text})
    for runtime in RUNTIMES.values():
        loaded = load_project(project, runtime)
        kept = {item.origin.path for item in loaded.skills + loaded.agents}
        assert kept == {
            path for path, verdict in loaded.files.items() if verdict not in ("dropped", "inert")
        }


def test_a_stray_byte_costs_only_itself(load):
    data = CLEAN.encode().replace(b"one", b"on\xe9").replace(b"two", b"\x92two")
    project = load({SKILL: data})
    (skill,), (found,) = project.skills, project.diagnostics
    assert (skill.description, skill.body) == ("Déployer", "Step on\ufffd.\nStep \ufffdtwo.")
    assert (found.code, found.line) == (
        "file-encoding-guessed",
        CLEAN.count("\n", 0, CLEAN.index("one")) + 1,
    )
    assert found.message == (
        "The byte 0xE9 is not valid UTF-8, so it is read as U+FFFD."
        " There are such bytes on 1 more line."
    )
    rejected = load({}, SDK)
    assert (rejected.skills, [each.code for each in rejected.diagnostics]) == (
        (),
        ["file-encoding"],
    )


def test_a_nul_in_valid_utf_8_is_loaded_as_openhands_loads_it(load):
    (skill,) = load({SKILL: CLEAN.replace("two", "t\0o")}, SDK).skills
    assert skill.body == "Step one.\nStep t\0o."
