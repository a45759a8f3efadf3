import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.check.fix import plan_repairs
from handrail.check.settings import Settings
from handrail.edits import apply
from tests.support.broken import MISTAKES, SKILL, copy_case
from tests.support.files import write
from tests.support.hooks import HOOKS, hooks_file
from tests.support.trees import tree

AGENT = ".agents/agents/a.md"


@pytest.mark.parametrize("case", MISTAKES)
def test_a_broken_project_is_repaired_or_left_as_it_is(case, project, fix, problems):
    before = tree(copy_case(case, project))
    fix()
    assert problems() == [] if MISTAKES[case][2] else tree(project) == before


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        (SKILL, "name: Deploy App  # ours\n", "name: deploy  # ours\n"),
        (SKILL, "name:\nlicense: MIT\n", "name: deploy\nlicense: MIT\n"),
        (SKILL, "# é\ntriggers: déploy, on  # two\n", '# é\ntriggers: [déploy, "on"]  # two\n'),
        (SKILL, "triggers:\n  - 1.10 # v\n  - no\n", 'triggers:\n  - "1.10" # v\n  - "no"\n'),
        (SKILL, 'description: Say "go": now\n', 'description: "Say \\"go\\": now"\n'),
        (SKILL, "description: [TODO]\n", 'description: "[TODO]"\n'),
        (AGENT, "tools: Read, Grep, Bash\n", "tools: [terminal]\n"),
        (AGENT, "tools: Read, Edit # ours\n", "tools: [file_editor] # ours\n"),
        (
            AGENT,
            "tools:\n  - Bash # run\n  - Grep # find\n",
            "tools:\n  - terminal # run\n  # Grep is terminal too # find\n",
        ),
    ],
)
def test_frontmatter_keeps_its_comments_and_layout(path, before, after, project, fix):
    fix({path: f"---\n{before}---\nname: body\n"})
    assert (project / path).read_text() == f"---\n{after}---\nname: body\n"


@pytest.mark.parametrize(
    "files",
    [
        {AGENT: "---\ntools: Read, Grep\n---\nIt must stay unable to write."},
        {AGENT: "---\ntools: Bash(git log:*)\n---\nx"},
        {AGENT: "---\ntools: Bash, WebFetch\n---\nx"},
        {SKILL: "---\nname: deploy\n---\ncaf\xe9".encode("cp1252")},
        {SKILL: "\ufeff---\nmetadata: none\n---\nIt loads only while the mark hides that."},
        {HOOKS: ""},
        hooks_file("save", "PreCompact"),
        hooks_file("restore", "SessionStart", "compact"),
        hooks_file("true", timeoutMs=5000),
        {HOOKS: '{"Stop": [{"hooks": [{"command": "a", "command": "b"}]}]}'},
        {HOOKS: "{'Stop': []}"},
        {".agents/skills/a/x/SKILL.md": "A.", ".agents/skills/b/x/SKILL.md": "B."},
        {".agents/skills/a/x/SKILL.md": "See ../y.md."},
        {".agents/skills/a/x/SKILL.md": "A.", ".agents/skills/a/x/g.sh": "#!/bin/sh\n"}
        | hooks_file(".agents/skills/a/x/g.sh"),
        {HOOKS: {"PreCompact": [{"hooks": [{"type": "prompt", "prompt": "Save."}]}]}},
        {HOOKS: {"BeforeTool": "./guard.sh"}},
        {HOOKS: {"PreToolUse": [{"tools": ["terminal"], "command": "exit 2"}]}},
        {SKILL: "---\ntriggers: | # ours\n  one\n  two\n---\n"},
        {SKILL: "---\nlicense: [MIT, # ours\n  BSD]\n---\n"},
    ],
)
def test_what_needs_a_choice_is_left_to_the_author(files, project, findings, fix):
    found = [one for one in findings(files) if one.severity != "note"]
    assert found and not any(one.fixable for one in found)
    before = tree(project)
    fix()
    assert tree(project) == before


def test_json_keeps_its_layout_and_its_comments(project, fix):
    group = '{"matcher": "Bash",   "hooks": [{"command": "check //x"}]}'
    fix({HOOKS: f'{{\n\t// Ours\n\t"PreToolUse": [{group},], /* why */\n}}\n'})
    text = (project / HOOKS).read_text()
    assert f'\n\t\t"PreToolUse": [{group.replace("Bash", "terminal")}]' in text
    assert json.loads(text)["_comments"] == ["Ours", "why"]


def test_a_list_of_matchers_with_a_star_matches_everything(project, fix):
    fix(hooks_file("true", matcher=["*", "terminal"]))
    assert json.loads((project / HOOKS).read_text()) == hooks_file("true")[HOOKS]


def test_only_the_findings_that_a_repair_reaches_are_called_fixable(findings):
    found = findings(hooks_file("true", timout=5, blocking=True))
    assert [one.fixable for one in found] == [True, False]


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16"])
def test_mistakes_behind_an_encoding_are_repaired_in_one_run(codec, project, fix):
    fix({SKILL: "---\r\nname: x\r\ndescription: Go: now\r\n---\r\nCafé\r\n".encode(codec)})
    repaired = '---\r\nname: deploy\r\ndescription: "Go: now"\r\n---\r\nCafé\r\n'
    assert (project / SKILL).read_bytes() == repaired.encode()


def test_a_repair_keeps_undecodable_bytes_and_the_text_around_them(project, findings, fix):
    body = "Déjà vu, ".encode() + b"caf\xe9\n"
    fix({".agents/skills/ops/deploy/SKILL.md": b"---\nname: x\n---\n" + body})
    assert (project / SKILL).read_bytes() == b"---\nname: deploy\n---\n" + body
    found = findings({}, "openhands-sdk", "handrail")
    assert [(one.code, one.line, one.fixable) for one in found] == [
        ("file-encoding", 4, False),
        ("file-encoding-guessed", 4, False),
    ]


@pytest.mark.parametrize(
    "data",
    [
        b'{"PreToolUse": [{"matcher": "Bash", "hooks": [{"command": "echo caf\xe9"}]}]}',
        b'{"Stop": [{"command": "echo caf\xe9"}]}',
        b'{"Stop": "echo caf\xe9"}',
        b'{// caf\xe9\n"Stop": []}',
    ],
)
def test_json_is_called_fixable_only_if_its_undecodable_bytes_survive(data, project, findings):
    fixable = any(one.fixable for one in findings({HOOKS: data}, "handrail"))
    apply(plan_repairs(project, Settings(("handrail",))))
    after = (project / HOOKS).read_bytes()
    assert (after != data, after.count(b"caf\xe9")) == (fixable, 1)


def test_a_script_loses_its_bom_and_keeps_its_undecodable_bytes(project, fix):
    fix(hooks_file("./g.sh") | {"g.sh": b"\xef\xbb\xbf#!/bin/sh\n# caf\xe9\n"})
    assert (project / "g.sh").read_bytes() == b"#!/bin/sh\n# caf\xe9\n"


def test_damaged_utf_16_is_not_saved_again(project, findings, fix):
    data = "Use tabs.\n".encode("utf-16") + b"\0\xd8x\0"
    assert {(one.code, one.fixable) for one in findings({"AGENTS.md": data})} == {
        ("file-encoding", False)
    }
    fix()
    assert (project / "AGENTS.md").read_bytes() == data


def test_a_nested_skill_moves_whole(project, fix, problems):
    old = ".agents/skills/ops/deploy"
    fix({f"{old}/SKILL.md": "\ufeff---\nname: x\n---\nGo.\n", f"{old}/scripts/go": "#!/bin/sh\n"})
    assert problems() == [] and not (project / ".agents/skills/ops").exists()
    assert (project / SKILL).with_name("scripts").joinpath("go").stat().st_mode & 0o100


def test_a_script_becomes_runnable(project, fix):
    fix(hooks_file("$CLAUDE_PROJECT_DIR/g.sh") | {"g.sh": b"\xef\xbb\xbf#!/bin/sh\r\nexit 0\r\n"})
    assert tree(project)["g.sh"] == (b"#!/bin/sh\nexit 0\n", 0o100755)
    assert "$OPENHANDS_PROJECT_DIR/g.sh" in (project / HOOKS).read_text()


def test_nothing_outside_the_folder_is_changed(project, home, tmp_path, fix, findings):
    write(home, hooks_file("true", matcher="Bash"))
    outside = write(tmp_path / "shared", {"SKILL.md": "---\nname: x\n---\n"})
    (project / ".agents/skills").mkdir(parents=True)
    (project / ".agents/skills/deploy").symlink_to(outside)
    before = tree(outside), tree(home / ".openhands")
    fix()
    assert (tree(outside), tree(home / ".openhands")) == before
    assert [one.fixable for one in findings()] == [False, False]


WORDS = st.uuids().map(lambda one: f"w{one.hex[:8]}")
HOOK = st.fixed_dictionaries(
    {"command": WORDS},
    optional={
        "timout": st.just(5),
        "timeout": st.sampled_from(["5", 1.5]),
        "type": st.just("shell"),
    },
)
MATCHERS = st.sampled_from(["Bash", ".*", None, ["Edit", "task"]])
GROUP = (
    HOOK
    | WORDS
    | st.fixed_dictionaries({"matcher": MATCHERS, "hooks": HOOK | st.lists(HOOK, max_size=2)})
)
KEYS = st.sampled_from(["Stop", "stop", "PreToolUse", "pre-tool-use", "PreCompact", "_doc"])
TABLE = st.dictionaries(KEYS, GROUP | st.lists(GROUP, max_size=2), max_size=3)


@given(TABLE, st.none() | TABLE, st.sampled_from([None, 2]))
def test_repairs_lose_no_command_and_settle_in_one_run(project, fix, top, inner, indent):
    text = json.dumps(top if inner is None else {**top, "hooks": inner}, indent=indent)
    fix({HOOKS: text})
    repaired = json.dumps(json.loads((project / HOOKS).read_text()))
    assert sorted(re.findall(r"w\w{8}", repaired)) == sorted(re.findall(r"w\w{8}", text))


@pytest.mark.parametrize(
    ("tools", "advice"), [("Read, Grep, Bash", "`tools: [terminal]`."), ("Read", "allows more")]
)
def test_the_advice_on_an_agents_tools_gives_no_power_unsaid(tools, advice, findings):
    found = findings({AGENT: f"---\ndescription: Reviews.\ntools: {tools}\n---\nReview."})
    assert [advice in one.fix for one in found if one.code == "agent-unknown-tool"] == [True]
