import pytest

from handrail.config.runtimes import CLI, SDK
from handrail.config.skills.activation import by_command, by_message, by_path
from handrail.formats.globs import glob_matches
from tests.support.trees import md, under

TASK = md(
    "inputs: [{name: env, description: Where}, {name: note, description: Why}]",
    "To ${env} because ${note}, in ${HOME}",
)


@pytest.mark.parametrize(
    ("message", "word", "substring"),
    [
        ("Use GIT.", True, True),
        ("github, my_git-x", True, True),
        ("github", False, True),
        ("gi t", False, False),
    ],
)
def test_a_keyword_is_a_word_except_in_the_cli(load, message, word, substring):
    files = {".agents/skills/a.md": md("triggers: [Git]")}
    assert [hit.trigger for hit in by_message(load(files), message)] == ["Git"] * word
    assert bool(by_message(load(files, CLI), message)) == substring


@pytest.mark.parametrize(
    ("message", "text"),
    [
        ("/go a b", "a b|a|b|$100 $1.50"),
        ('  /p:go "a b" c', '"a b" c|a b|c|$100 $1.50'),
        ("/go it's\n$2", "it's\n$2|it's|$2|$100 $1.50"),
        ("/go C:\\new", "C:\\new|C:\\new|$2|$100 $1.50"),
        ("/go kid's mom's", "kid's mom's|kid's|mom's|$100 $1.50"),
        ("/go 'kid's toy' x='a b'", "'kid's toy' x='a b'|kid's toy|x=a b|$100 $1.50"),
        ("/go '90s 6\" x'", "'90s 6\" x'|90s 6\" x|$2|$100 $1.50"),
        ('/go 6" 7"', '6" 7"|6"|7"|$100 $1.50'),
    ],
)
def test_a_command_is_filled_with_its_arguments(load, message, text):
    project = load({".agents/plugins/p/commands/go.md": "$ARGUMENTS|$1|$2|$100 $1.50"})
    (hit,) = by_message(project, message)
    assert (hit.text, hit.is_command) == (text, True)


SKILL, COMMAND = ".agents/skills/go/SKILL.md", ".agents/plugins/p/commands/go.md"
HINT = "---\nargument-hint: x y\n---\n"
AWK = "`awk -F'|' -v n=1 '$2 > n {print $1}' "


@pytest.mark.parametrize(
    ("path", "body", "text"),
    [
        (
            SKILL,
            "~~~\nf() { echo $1 \\$2; }\n~~~\n`$2` $1",
            "~~~\nf() { echo $1 \\$2; }\n~~~\n`$2` a",
        ),
        (SKILL, "$2/month, $1/src, \\$1, `x $ARGUMENTS`", "$2/month, a/src, $1, `x a b`"),
        (SKILL, HINT + "`git show $1 \\$2 $3`", "`git show a $2 $3`"),
        (COMMAND, AWK + "$1`", AWK + "a`"),
        (COMMAND, "$0 $1 $ARGUMENTS[1] $ARGUMENTS[2]", "$0 a b $ARGUMENTS[2]"),
        (".claude/skills/go/SKILL.md", "$0 to $1, $ARGUMENTS[0]", "a to b, a"),
        (".claude/skills/go/SKILL.md", "$1 to $2", "a to b"),
    ],
)
def test_which_dollars_are_placeholders(load, path, body, text):
    assert by_command(load({path: body}), "/go a b").text == text


def test_shell_code_in_a_skill_keeps_positions_that_were_not_given(load):
    project = load({".agents/skills/sum/SKILL.md": "awk '{print $2}' $1"})
    assert by_command(project, "/sum a.txt").text == "awk '{print $2}' a.txt"


@pytest.mark.parametrize(
    ("arguments", "text", "missing"),
    [
        ("prod it is late", "To prod because it is late", []),
        ('note="a b" prod', "To prod because a b", []),
        ("note=x=y", "To ${env} because x=y", ["env"]),
        ("", "To ${env} because ${note}", ["env", "note"]),
    ],
)
def test_a_task_takes_inputs_by_name_or_position(load, arguments, text, missing):
    hit = by_command(load({".openhands/microagents/tasks/ship.md": TASK}), f"/ship {arguments}")
    assert hit.text == text + ", in ${HOME}"
    assert [each.name for each in hit.missing] == missing


def test_a_longer_command_fires_a_shorter_one_only_in_openhands(load):
    files = under(".agents/plugins/p/commands", {"go.md": "Go", "go-on.md": "On $ARGUMENTS"})
    assert [hit.text for hit in by_message(load(files), "/p:go-on now")] == ["On now"]
    assert {hit.text for hit in by_message(load(files, SDK), "/p:go-on now")} == {
        "Go",
        "On $ARGUMENTS",
    }
    assert by_message(load(files, SDK), "/go") == []


def test_a_skills_own_name_beats_anothers_short_form(load):
    project = load({".agents/plugins/p/commands/go.md": "Plugin", "~/.agents/skills/go.md": "User"})
    assert by_command(project, "/go").text == "User"
    assert by_command(project, "/usr/bin is full") is None


def test_a_touched_path_may_be_spelled_in_any_way(load, project, tmp_path):
    loaded = load({".agents/skills/a.md": md("paths: [docs/**, src/*.py]")})
    (tmp_path / "link").symlink_to(project)
    for path in ("src/a.py", "./x/../src/a.py", f"{project}/src/a.py", f"{tmp_path}/link/src/a.py"):
        assert [hit.trigger for hit in by_path(loaded, path)] == ["src/*.py"]
    assert by_path(loaded, "../src/a.py") == by_path(loaded, "src/b/a.py") == []


def test_a_glob_with_many_stars_does_not_backtrack():
    assert not glob_matches("*a" * 40 + "b", "a" * 200)
    assert glob_matches("*a" * 40, "x/" + "a" * 200)


def test_an_accent_matches_however_it_is_encoded(load):
    files = {"a.md": md("triggers: [cafe\u0301]"), "b.md": md("paths: caf\xe9/**")}
    project = load(under(".agents/skills", files))
    assert [hit.skill.name for hit in by_message(project, "Un caf\xe9")] == ["a"]
    assert [hit.skill.name for hit in by_path(project, "cafe\u0301/menu.txt")] == ["b"]
