import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from handrail.check.testing.cases import read_cases
from handrail.check.testing.payloads import payload_for
from handrail.check.testing.runner import run_cases
from handrail.config.runtimes import CLI, HANDRAIL, SDK
from handrail.errors import HandrailError
from tests.support.broken import copy_case
from tests.support.files import git, write
from tests.support.hooks import HOOKS, hooks_file
from tests.support.trees import tree

CASES = ".handrail/tests/cases.yaml"
FORCE = "- {name: no force, command: echo --force, expect: deny}"


def suite(*cases):
    return {CASES: "version: 1\ncases:\n" + "\n".join(cases) + "\n"}


@pytest.fixture
def failures(project):
    def run(files, runtime=SDK):
        write(project, files)
        return [" ".join(one.failures) for one in run_cases(project, [runtime], trusted=True)]

    return run


def test_a_working_configuration_passes_and_no_call_is_run(project, handrail):
    cases = suite(
        "- {command: echo --force, reason: no force push}",
        "- {command: touch ran, expect: allow}",
        "- {create: ran, text: x, expect: allow}",
        "- {prompt: Deploy it, activates: deploy, not-activates: [db]}",
    )
    before = tree(write(copy_case("00-control", project), cases))
    result = handrail("test", "--trust")
    assert (result.returncode, result.stdout.splitlines()[-1]) == (0, "4 passed, as openhands-sdk.")
    assert tree(project) == before


@pytest.mark.parametrize(
    ("case", "shown"),
    [
        ("01-doc-key", "`_doc` is not a hook event"),
        ("02-bash-matcher", "No hook ran: `Bash` does not match terminal."),
        ("04-not-exec", "exit 126, which allows"),
        ("06-claude-answer", 'stdout: {"hookSpecificOutput"'),
    ],
)
def test_a_failure_shows_which_hook_ran_and_what_it_answered(case, shown, project, handrail):
    write(copy_case(case, project), suite(FORCE))
    result = handrail("test", "--trust")
    assert (result.returncode, shown in result.stdout) == (1, True)
    assert f"FAIL  no force\n      {CASES}:3\n" in result.stdout


def test_hooks_need_trust_and_skills_do_not(project, handrail):
    skill = {".agents/skills/db.md": "---\ntriggers: [sql]\n---\nx"}
    write(project, hooks_file("touch ran") | skill | suite(FORCE, "- {prompt: sql, activates: db}"))
    refused = handrail("test")
    assert (refused.returncode, "--trust" in refused.stderr) == (2, True)
    assert handrail("test", "-k", "prompt").returncode == 0
    assert not (project / "ran").exists()


def test_junit_and_json_carry_the_failure(project, handrail):
    hook = hooks_file(r"printf '<a>\033[2J é'")
    write(project, hook | suite(FORCE, "- {command: ls, expect: allow}"))
    root = ElementTree.fromstring(handrail("test", "--trust", "--format", "junit").stdout)
    assert (root.get("tests"), root.get("failures")) == ("2", "1")
    assert "stdout: <a>\\x1b[2J é" in root.find("testsuite/testcase[@name='no force']/failure").text
    cases = json.loads(handrail("test", "--trust", "--format", "json").stdout)["cases"]
    assert [(one["passed"], one["hooks"][0]["exit_code"]) for one in cases] == [
        (False, 0),
        (True, 0),
    ]


def test_replies_follow_the_chosen_runtime(failures):
    reply = """echo '{"decision": "deny", "additionalContext": "Use uv."}'"""
    group = [{"hooks": [{"command": reply}]}]
    files = {HOOKS: {"UserPromptSubmit": group, "SessionStart": group}}
    files |= suite("- {prompt: hi, expect: deny}", "- {event: SessionStart, context: uv}")
    failed = {one: list(map(bool, failures(files, one))) for one in (HANDRAIL, SDK, CLI)}
    assert failed == {HANDRAIL: [False, False], SDK: [True, False], CLI: [True, True]}


def test_a_hook_that_crashes_does_not_count_as_allowing(failures):
    (failure,) = failures(hooks_file("./gone") | suite("- {command: ls, expect: allow}"))
    assert "only because a hook failed" in failure


@pytest.mark.parametrize("command", ["./gone", "kill -9 $$"])
def test_under_handrail_a_hook_without_a_verdict_denies(failures, command):
    cases = suite("- {command: ls, expect: allow}", "- {command: ls, reason: gave no verdict}")
    assert failures(hooks_file(command) | cases, HANDRAIL) == ["Expected allow, got deny.", ""]


def test_under_handrail_a_hook_that_needs_a_model_decides_nothing(failures):
    hooks = {HOOKS: {"PreToolUse": [{"hooks": [{"type": "prompt", "prompt": "Is it safe?"}]}]}}
    cases = suite("- {command: ls, expect: allow}", "- {command: ls, expect: deny}")
    assert all("needs a model" in failure for failure in failures(hooks | cases, HANDRAIL))


def test_a_tree_is_a_scratch_copy_whatever_state_the_real_one_is_in(project, failures, monkeypatch):
    git(project, "init")
    files = hooks_file('[ -z "$(git status --porcelain)" ] || exit 2', "Stop") | suite(
        "- {event: Stop, tree: clean, expect: allow}",
        "- {event: Stop, tree: {src/new.py: x}, expect: deny}",
        "- {event: Stop, expect: deny}",
    )
    monkeypatch.setenv("GIT_INDEX_FILE", str(project / ".git/index"))  # as in a git hook
    assert failures(files) == ["", "", ""]
    assert not (project / "src").exists() and not (project / ".git/index").exists()
    with pytest.raises(HandrailError, match="outside"):
        failures(suite("- {event: Stop, tree: {../x: x}, expect: deny}"))


def test_activation_failures_say_why(failures):
    files = {
        ".agents/skills/db.md": "---\ntriggers: [sql]\n---\nx",
        ".agents/skills/py.md": "---\npaths: ['*.py']\n---\nx",
        ".agents/skills/style.md": "x",
    }
    assert failures(
        files
        | suite(
            "- {edit: a/b.py, activates: py}",
            "- {prompt: mysql, activates: db}",
            "- {prompt: SQL!, not-activates: [db, style]}",
            "- {prompt: hi, not-activates: styl}",
        )
    ) == [
        "",
        "`db` was not activated. It waits for `sql`.",
        "`db` was activated, by `sql`. `style` is always on.",
        "No skill called `styl` is loaded. Did you mean `style`?",
    ]


def test_under_handrail_the_preset_applies_until_a_trusted_policy_replaces_it(project, failures):
    files = suite(
        "- {view: .env, expect: deny}", "- {create: ~/.handrail/policy.yaml, expect: deny}"
    )
    assert failures(files, HANDRAIL) == ["", ""]
    assert all(failures(files, SDK))
    assert all(failures({".handrail/policy.yaml": "version: 1\npreset: none\n"}, HANDRAIL))
    assert not any(result.failures for result in run_cases(project, [HANDRAIL]))


def test_the_guard_counts_wherever_it_is_applied(project, home, handrail, failures):
    handrail("guard", "enable")
    files = suite("- {view: .env, expect: deny}", "- {command: ls, expect: allow}")
    assert failures(files, HANDRAIL) == ["", ""]
    assert "no hook of the project calls it" in handrail("test").stdout
    handrail("hooks", "install", "--level", "project")
    assert failures(files) == ["", ""]
    assert not list(home.rglob("*.jsonl"))


@pytest.mark.parametrize(
    ("case", "captured"),
    [
        ("{command: echo hello", "terminal_ok"),
        ("{view: app.py", "file_editor_view"),
        ("""{edit: app.py, old: '"Hello "', new: '"Hi "'""", "file_editor_str_replace"),
        ('{create: util.py, text: "def double(x):\\n    return x * 2\\n"', "file_editor_create"),
        ("{tool: lookup_ticket, input: {ticket_id: T-1}", "mcp"),
        ("{tool: grep, input: {pattern: greet, include: '*.py'}", "grep"),
        ("{tool: task_tracker", "task_tracker_view"),
    ],
)
def test_payloads_equal_those_captured_from_openhands(case, captured, project):
    real = json.loads(
        (Path(__file__).parents[1] / f"cases/payloads/pre_tool_use.{captured}.json").read_text()
    )
    (parsed,) = read_cases(write(project, suite(f"- {case}, expect: allow}}")))
    ours = payload_for(parsed, Path(real["working_dir"]), SDK)
    assert json.dumps(ours | {"session_id": real["session_id"]}) == json.dumps(real)


@pytest.mark.parametrize(
    ("case", "said"),
    [
        ("- {command: ls}", "expects nothing"),
        ("- {prompt: a, activates: []}", "expects nothing"),
        ("- {command: ls, expects: deny}", "did you mean `expect`?"),
        ("- {command: ls, expect: block}", "cannot be `block`: use one of allow, deny"),
        ("- {command: ls, prompt: a, expect: deny}", "exactly one of"),
        ("- {command: ls, activates: a}", "only a prompt or a file"),
        ("- {command: ls, command: rm, expect: deny}", "given twice"),
        ("- {command: [ -f x ], expect: deny}", "Put it in quotes"),
    ],
)
def test_a_case_that_cannot_mean_anything_is_refused(case, said, failures):
    with pytest.raises(HandrailError, match=f"{CASES}:3: ") as caught:
        failures(suite(case))
    assert said in str(caught.value)


def test_no_cases_is_no_success(handrail):
    assert handrail("test").returncode == 2
