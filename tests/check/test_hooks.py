import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.check.findings import Place
from handrail.check.scripts.analyse import HookLocation, analyse_hook
from tests.support.files import write
from tests.support.hooks import HOOKS, hooks_file


def script(event, text, name="h.sh", matcher="*"):
    program = {"sh": "bash", "py": "python3", "js": "node"}[name[-2:]]
    return hooks_file(f"{program} {name}", event, matcher) | {name: text}


@pytest.mark.parametrize(
    ("matcher", "severity", "meant"),
    [
        ("Bash", "error", "terminal"),
        ("execute_bash", "error", "terminal"),
        ("Terminal", "error", "terminal"),
        ("FileEditorTool", "error", "file_editor"),
        ("terminal, file_editor", "error", "terminal|file_editor"),
        ("terminal ", "error", "terminal"),
        ("file_*", "error", "file_.*"),
        ("*_editor", "error", ".*_editor"),
        ("termnial", "warning", "terminal"),
        ("^term", "warning", "terminal"),
        ("shell", "warning", "terminal"),
        ("[Bb]ash", "warning", "terminal"),
        ("all", "warning", ".*"),
        ("Bash(git push:*)", "warning", "terminal"),
        ("github_*", "warning", "github_.*"),
        ("mcp__github__create_issue", "warning", "(github_)?create_issue"),
    ],
)
def test_a_dead_matcher_gets_a_suggestion(matcher, severity, meant, findings):
    (found,) = findings(hooks_file("true", matcher=matcher))
    assert (found.severity, found.fix) == (severity, f"Did you mean `{meant}`?")
    assert found.fixable == (severity == "error")


@pytest.mark.parametrize(
    "matcher",
    [
        *("", ".*", "/terminal/", "Bash|terminal", "Edit|Write|file_editor", "browser_.*"),
        *("apply_patch", "lookup_ticket", "github_.*", "terminal|query", "(?!think).*"),
        *("task_create", "read_files", "mcp__db__query|(db_)?query", "search|fetch"),
        "(.*)*(.*)*(.*)*x",
    ],
)
def test_a_matcher_that_may_work_is_left_alone(matcher, problems):
    assert problems(hooks_file("true", matcher=matcher)) == []


def test_an_invalid_expression_is_an_error(findings):
    (found,) = findings(hooks_file("true", matcher="(terminal"))
    assert (found.severity, "regular expression" in found.message) == ("error", True)


def test_only_timeouts_that_look_like_milliseconds_are_reported(problems):
    odd = [
        seconds
        for seconds in (5, 600, 900, 1200, 1500, 1800, 3600, 7200, 86400, 1000, 5000, 180000)
        if problems(hooks_file("true", timeout=seconds))
    ]
    assert odd == [1000, 5000, 180000]


ACTIVE = "import json, sys\nif json.load(sys.stdin).get('stop_hook_active'):\n    sys.exit(0)\n"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (hooks_file("make test; exit 2", "Stop"), ["stop-never-passes"]),
        (script("Stop", """echo '{"decision": "deny"}'\nexit 0"""), ["stop-never-passes"]),
        (script("Stop", "def main():\n    return 2\nexit(main())", "h.py"), ["stop-never-passes"]),
        (script("Stop", "console.error('no');\nprocess.exit(2);", "h.js"), ["stop-never-passes"]),
        (script("Stop", ACTIVE + "sys.exit(2)", "h.py"), ["payload-field", "stop-never-passes"]),
        (hooks_file("uv run pytest -q", "Stop"), ["exit-does-not-deny"]),
        (script("Stop", "[ -f DONE ] || exit 1"), ["exit-does-not-deny"]),
        (script("Stop", "jq .tool_input"), ["payload-field"]),
        (script("Stop", "make test && exit 0\nexit 2"), []),
        (script("Stop", "exit 0\nexit 2"), []),
        (script("Stop", "cd app || exit 1\nmake test"), []),
        (script("Stop", "def main():\n    if ok(): return\n    exit(2)\nmain()", "h.py"), []),
        (script("Stop", "if (!ok())\n  process.exit(2);", "h.js"), []),
        (hooks_file("ruff format .", "Stop"), []),
        (script("UserPromptSubmit", "jq -r .prompt"), ["payload-field"]),
        (script("UserPromptSubmit", "jq -r .message"), []),
        (script("PostToolUse", "jq .tool_response.stdout"), ["payload-field"]),
        (script("PostToolUse", "jq '.tool_response.content[0].text'"), []),
        (script("PostToolUse", "jq .tool_input.file_path"), ["payload-field"]),
        (script("PostToolUse", "jq .tool_input.file_path", matcher="write_file"), []),
        (script("PostToolUse", "jq .tool_input.path", matcher="terminal"), ["payload-field"]),
        (script("PostToolUse", "jq .tool_input.data.id", matcher="lookup"), []),
        (script("PostToolUse", "jq .tool_input.id", matcher="lookup"), ["payload-field"]),
        (script("PostToolUse", """echo '{"additionalContext": "x"}'"""), ["context-dropped"]),
        (hooks_file("[[ -f x ]] || true"), ["script-bashism"]),
        (hooks_file("C:\\tools\\guard.exe"), ["machine-specific-path"]),
        (
            hooks_file("sh /srv/app/.openhands/g.sh") | {".openhands/g.sh": ""},
            ["machine-specific-path"],
        ),
        (hooks_file("~/bin/notify; /usr/bin/logger -t a/b done"), []),
        (hooks_file("python3 -m hooks.guard; uv run --with x y.py") | {"y.py": ""}, []),
        (script("Stop", f"process.exit({'9' * 5000})", "h.js"), []),
        (hooks_file("uv run --with x y.py"), ["script-missing"]),
        (hooks_file("npx -y @scope/tool; go build -o bin/x . && bin/x"), []),
        (
            script("Stop", "console.log(JSON.stringify({continue: false}))", "h.js"),
            ["stop-never-passes"],
        ),
        (script("Stop", "if (ok()) return;\nprocess.exit(2);", "h.js"), []),
        (script("PreToolUse", "node <<E\nspawn('x').stdin.end()\nE"), []),
        (script("PreToolUse", "type Path = str\nprint(f'{x['a']}')", "h.py"), []),
    ],
)
def test_code_is_judged_by_its_event(files, expected, problems):
    assert sorted(problems(files)) == expected


def test_a_stop_hook_that_may_fail_before_it_denies_is_only_a_warning(findings):
    [found] = findings(script("Stop", "set -eu\ngrep -q TODO notes\nexit 2"))
    assert (found.code, found.severity) == ("stop-never-passes", "warning")


def test_only_the_cli_drops_context_at_the_start_of_a_session(findings):
    (found,) = findings(script("SessionStart", """echo '{"additionalContext": "x"}'"""))
    assert (found.code, found.runtimes) == ("context-dropped", ("openhands-cli",))


def test_a_script_shared_by_events_is_judged_by_them_all(problems):
    group = [{"hooks": [{"command": "sh h.sh"}]}]
    shared = "jq .tool_response,.tool_input | grep -q x && exit 2"
    assert problems({HOOKS: {"PreToolUse": group, "PostToolUse": group}, "h.sh": shared}) == []


@pytest.mark.parametrize(
    ("name", "data", "code"),
    [
        ("g.sh", b"\xef\xbb\xbf#!/bin/sh\n", "script-encoding"),
        ("g.js", b"f();", "script-no-shebang"),
    ],
)
def test_a_script_that_the_system_cannot_start(name, data, code, project, problems):
    write(project, hooks_file(f"./{name}") | {name: data})
    (project / name).chmod(0o755)
    assert problems() == [code]


def test_one_pass_reports_the_scripts_of_a_rejected_file(problems):
    files = {HOOKS: hooks_file("./gone.sh", matcher="Bash")[HOOKS] | {"version": 1}}
    assert set(problems(files)) == {
        "hooks-unknown-event",
        "matcher-never-matches",
        "script-missing",
    }


def test_the_hooks_of_an_agent_are_checked_on_their_own_lines(findings):
    hooks = "hooks:\n  Stop:\n    - hooks:\n        - command: ./gone.sh"
    (found,) = findings({".agents/agents/a.md": f"---\ntools: [terminal]\n{hooks}\n---\nHi.\n"})
    assert (found.code, found.line) == ("script-missing", 6)


def test_the_users_hooks_are_checked_where_they_apply(home, problems):
    broken_skill = {".agents/skills/a/SKILL.md": "---\nname: b\n---\n"}
    write(
        home, hooks_file("~/.openhands/hooks/g.sh") | {".openhands/hooks/g.sh": ""} | broken_skill
    )
    assert problems() == ["script-not-executable"]
    assert problems(hooks_file("true")) == ["hooks-user-file-shadowed"]


def test_handrail_sets_the_plugin_root_and_openhands_does_not(problems):
    hooks = hooks_file("sh ${CLAUDE_PLUGIN_ROOT}/g.sh")[HOOKS]
    files = {".agents/plugins/p/hooks/hooks.json": hooks, ".agents/plugins/p/g.sh": ""}
    assert (problems(files), problems({}, "handrail")) == (["variable-unset"], [])


def test_what_handrail_installs_is_clean(handrail, problems, findings):
    assert handrail("guard", "enable").returncode == 0
    assert "policy-not-applied" in [one.code for one in findings()]
    assert handrail("hooks", "install", "--level", "project").returncode == 0
    assert [one for one in findings() if one.code != "subagents-escape-guard"] == []


def test_converted_hooks_are_checked_behind_their_adapter(project, handrail, problems):
    shutil.copytree(Path(__file__).parents[1] / "cases/claude-project", project, dirs_exist_ok=True)
    handrail("convert", "--from", "claude")
    assert problems({}, "openhands-sdk") == []
    (project / ".claude/hooks/guard.sh").unlink()
    assert set(problems({}, "openhands-sdk")) == {"script-missing"}


PIECES = [
    *("(", ")", "{", "}", "[", "]", "'", '"', "`", "\n", " ", ";", "|", "&&", "=", ".", ",", ":"),
    *("$(", "${", "<<E\n", "\nE\n", "<<<", ">&2", "\\", "\0", "é", "/", "$0", "cd ", "exit ", "2"),
    *("jq ", "cat ", "echo ", "python3 ", "-c ", "sh h ", "node h ", "python3 h ", ". ./h "),
    *(
        "JSON.parse(",
        "process.",
        "stdin",
        "env.",
        "const ",
        "x",
        "sys.exit(",
        "def x():",
        "return ",
    ),
]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_no_text_breaks_a_reader(project, text):
    write(project, {"h": text})
    for command in (text, "bash h", "python3 h", "node h"):
        facts = analyse_hook(command, Place(project / HOOKS), HookLocation(project, None), "sh")
        assert all(read.field for read in facts.reads)
