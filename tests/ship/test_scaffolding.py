import pytest

from handrail.config.runtimes import CLI
from handrail.edits import apply
from handrail.errors import HandrailError
from handrail.ship.scaffold import KINDS, TEMPLATES, init, new
from tests.support.files import write
from tests.support.setups import commit, fire, skills
from tests.support.trees import tree


def test_everything_scaffolded_passes_check_and_its_own_tests(
    handrail, project, monkeypatch, tmp_path
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert handrail("init").returncode == 0
    for kind in set(KINDS) - {"hook"}:
        apply(new(project, kind, f"my-{kind}", description="Use: always").plan)
    for template in TEMPLATES:
        apply(new(project, "hook", f"my-{template}", template=template).plan)
    assert handrail("check").returncode == 0
    assert handrail("new", "rule", "ts", "--paths", "*.{ts,tsx}").returncode == 0
    assert handrail("check").returncode == 0
    tested = handrail("test", "--trust")
    assert tested.returncode == 0, tested.stdout
    assert {name: each.activation for name, each in skills(project).items()} == {
        **dict.fromkeys(("agents", "my-rule"), "always"),
        **dict.fromkeys(("my-skill", "my-plugin"), "request"),
        **dict.fromkeys(("my-microagent", "my-command"), "keyword"),
        "ts": "path",
    }


def test_context_is_given_once_a_session_even_in_the_cli(project, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    apply(new(project, "hook", "context").plan)
    commit(project)
    first, second = (fire(project, "UserPromptSubmit", runtime=CLI, message="Hi") for _ in range(2))
    assert "Branch:\nmain" in first.context
    assert not second.context


def test_init_enables_the_guard_for_openhands_too(handrail, project):
    assert ".handrail/policy.yaml" in handrail("init").stdout
    assert fire(project, command="rm -rf ~").denied  # judged, never run
    assert not fire(project, command="ls").denied
    assert "Nothing to change" in handrail("init").stdout


def test_the_guard_of_init_outlasts_its_file(handrail, project):
    handrail("init")
    (project / ".handrail/policy.yaml").unlink()
    assert fire(project, command="rm -rf ~").denied


def test_the_guard_template_denies_a_call_that_it_cannot_judge(project):
    apply(new(project, "hook", "guard").plan)
    assert "cannot judge" in fire(project, tool="file_editor", path=["a"]).reason


def test_nothing_that_exists_is_touched(project):
    files = {"AGENTS.md": "Mine.", ".openhands/hooks.json": {}, ".agents/skills/a.md": "Mine."}
    files[".handrail/policy.yaml"] = "version: 1\n"
    before = tree(write(project, files))
    apply(init(project).plan)
    assert tree(project) == before
    with pytest.raises(HandrailError, match=r"a\.md already exists"):
        new(project, "skill", "a")


@pytest.mark.parametrize("name", ["My Skill", "../up", "", "a" * 65])
def test_a_name_that_openhands_would_refuse_is_refused(project, name):
    with pytest.raises(HandrailError, match="not a valid name"):
        new(project, "skill", name)


def test_a_hook_does_not_stand_in_for_a_module_of_python(project):
    apply(init(project).plan)
    apply(new(project, "hook", "json", template="context").plan)
    assert fire(project, command="cat .env").denied


def test_what_would_not_load_or_meet_the_specification_is_refused(project):
    with pytest.raises(HandrailError, match="limit of 1,024"):
        new(project, "skill", "a", description="a" * 1025)
    with pytest.raises(HandrailError, match="would not load"):
        new(project, "agent", "general-purpose")
    with pytest.raises(HandrailError, match="another name"):
        new(project, "rule", "agents")
