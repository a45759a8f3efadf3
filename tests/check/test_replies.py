"""What a hook tells the model, and guards and Stop hooks that cannot do their job."""

import asyncio

import pytest

from handrail.check.checker import check
from handrail.check.settings import Settings
from handrail.config.loader import load_project
from handrail.config.runtimes import HANDRAIL, SDK
from handrail.hooks.runner import HookRunner
from tests.support.files import git, write
from tests.support.hooks import HOOKS, hooks_file

DENY = """echo '{"decision": "deny", "reason": "Red."}'"""
CONTEXT = """echo '{"additionalContext": "Write NOTES.md."}'"""
MAKEFILE = {"Makefile": "test:\n\t@echo 1 failure; false\n"}
PYTHON = "import json, subprocess, sys\n"
PYTHON_DENY = "    print(json.dumps({'decision': 'deny', 'reason': 'Red.'}))\n    sys.exit(2)\n"
JS_DENY = 'console.log(JSON.stringify({decision: "deny", reason: "Red."}));\nprocess.exit(2);'


def hook(code, event="Stop", **fields):
    name = {"import": "python3 g.py", "//": "node g.js"}.get(code.split()[0], "bash g.sh")
    return hooks_file(name, event, **fields) | {name.split()[1]: code} | MAKEFILE


def fire(root, runtime=HANDRAIL):
    payload = {"event_type": "Stop", "tool_name": None, "session_id": "s"}
    runner = HookRunner(root, runtime)
    outcome = asyncio.run(runner.fire(load_project(root, runtime).hooks, payload))
    asyncio.run(runner.close())
    return outcome


@pytest.mark.parametrize(
    "code",
    [
        f"if make test 2>&1; then exit 0; fi\n{DENY}\nexit 2",
        f"deny() {{\n{DENY}\nexit 2\n}}\nuv run pytest || deny",
        f"run() {{ pytest; }}\nif ! run; then\n{DENY}\nexit 2\nfi",
        f"if [ -f x ]; then\necho Checking\n{DENY}\nexit 2\nfi",
        f"if [ -f x ]; then\n{DENY}\necho Blocked\nexit 2\nfi",
        f"if grep TODO notes; then {DENY}; exit 2; fi",
        f"bash noisy.sh || {{ {DENY}; exit 2; }}",
        f". ./library.sh\nrun_checks || {{ {DENY}; exit 2; }}",
        'out=$(pytest 2>&1) && exit 0\necho "{\\"reason\\": \\"$out\\"}"\nexit 2',
        "if [ -f x ]; then echo 'Remove x.'; exit 2; fi",
        "pytest || exit 2",
        f"set -o pipefail\npytest 2>&1 | tee log || {{ {DENY}; exit 2; }}",
        """[ -f x ] || echo '{"reason": "Write x first."}'""",
        f'//\ntry {{\nexecSync("npm test", {{stdio: "inherit"}});\n}} catch {{\n{JS_DENY}\n}}',
        f'//\nconsole.log("Checking");\nif (red) {{\n{JS_DENY}\n}}',
        """[ -f x ] || echo '{"decision": "deny", "message": "No x."}'""",
        f"{PYTHON}if subprocess.run(['pytest']).returncode:\n{PYTHON_DENY}",
    ],
)
def test_a_reason_that_is_lost_is_reported(code, problems):
    others = {"noisy.sh": "pytest", "library.sh": "run_checks() { pytest; }"}
    assert problems(hook(code) | others) == ["reason-lost"]


@pytest.mark.parametrize(
    "code",
    [
        f"if make test >&2; then exit 0; fi\n{DENY}\nexit 2",
        f"if make test >/dev/null 2>&1; then echo Fine; exit 0; fi\n{DENY}\nexit 2",
        f"if out=$(pytest); then echo Fine; else {DENY}; exit 2; fi",
        f"if grep -q TODO notes; then {DENY}; exit 2; fi\necho Fine",
        f"if ! pytest; then echo Red. >&2; {DENY}; exit 2; fi",
        f". ./library.sh\nrun_checks >&2 || {{ {DENY}; exit 2; }}",
        "exec >&2\npytest || exit 2",
        f"[ -f x ] || {{ {CONTEXT}; exit 2; }}",
        "make test || exit",
        f"set -o pipefail\npytest 2>&1 | tee log >&2 || {{ {DENY} | tee -a log; exit 2; }}",
        f'//\ntry {{\nexecSync("npm test");\n}} catch {{\n{JS_DENY}\n}}\nconsole.log("Fine");',
        "set -e\n[ -f x ] || (echo No. >&2; exit 2)\nexit 0",
        "{ [ -f x ] || exit 2; } | tee log >&2\nexit ${PIPESTATUS[0]}",
        "deny() { echo No. >&2; exit 2; }\n[ -f x ] || deny",
        "gate() { [ -f x ] && return; exit 2; }\ngate",
        f"{PYTHON}if subprocess.run(['pytest'], capture_output=True).returncode:\n{PYTHON_DENY}",
    ],
)
def test_a_working_gate_is_left_alone(code, problems):
    assert problems(hook(code) | {"library.sh": "run_checks() { pytest; }"}) == []


@pytest.mark.parametrize(
    "files",
    [
        hook(f"[ -f NOTES.md ] || {CONTEXT}\nexit 0"),
        hook(f"if [ -f a ]; then exit 2; fi\n\n{CONTEXT}\nexit 0"),
        hook(CONTEXT, "UserPromptSubmit", **{"async": True}),
        hook(f"git status\n{CONTEXT}", "UserPromptSubmit"),
        hook(f"{CONTEXT} >&2", "UserPromptSubmit"),
        hook("""echo '{"context": "Use pnpm."}'""", "UserPromptSubmit"),
    ],
)
def test_context_that_is_dropped_is_reported(files, problems):
    assert problems(files) == ["context-dropped"]


@pytest.mark.parametrize(
    "code",
    [
        "deny() { echo No. >&2; exit 2; }\nmain() { deny; }\nmain",
        "status=2\nexit $status",
        "if [ -f x ]; then exit 2; else exit 2; fi",
        "bash inner.sh\nexit $?",
        "make lint >&2 || exit 2",
        "npm test >&2 || exit 2",
        'again=$(jq .stop_hook_active)\nif [ "$again" = true ]; then exit 0; fi\nexit 2',
        "import sys\ndef deny():\n    sys.exit(2)\ndef main():\n    deny()\nmain()",
    ],
)
def test_a_stop_hook_that_indirectly_never_passes(code, problems):
    assert "stop-never-passes" in problems(hook(code) | {"inner.sh": "exit 2", "package.json": {}})


@pytest.mark.parametrize(
    "code",
    [
        "if grep -q sudo; then echo Blocked >&2; exit; fi",
        "if grep -q sudo; then echo Blocked >&2; exit 1; fi",
        "bash inner.sh || true",
        "grep -q sudo && (echo Blocked >&2; exit 2)\nexit 0",
        "cat | while read -r x; do case $x in *sudo*) exit 2;; esac; done\nexit 0",
        "import sys\nif 'su' in sys.stdin.read():\n  sys.stderr.write('Blocked')\n  sys.exit()",
        '//\nif (isSudo) {\nconsole.error("Blocked");\nprocess.exit();\n}',
        f"echo Checking\ngrep -q sudo && {DENY}",
        """grep -q sudo && echo '{"decision": "block"}'""",
    ],
)
def test_a_guard_that_can_never_deny_is_an_error_and_inert(code, project):
    write(project, hook(code, "PreToolUse") | {"inner.sh": "grep -q sudo && exit 2"})
    report = check(project, Settings())
    assert [one.severity for one in report.findings if one.severity != "note"] == ["error"]
    assert set(report.files[project / HOOKS].values()) == {"inert"}


def test_a_shell_script_that_does_not_parse(findings):
    found = findings(hook("if [ -f x ]; then\n  exit 2\n", "PreToolUse"))
    (error,) = (one for one in found if one.code == "script-syntax")
    assert "every call that it matches is blocked" in error.message


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        (f"make test 2>&1\n{DENY}\nexit 2", "Red."),
        ("echo Remove x.; exit 2", "Remove x."),
        ("""echo '{"continue": false, "stopReason": "Red."}'""", "Red."),
    ],
)
def test_our_agent_delivers_a_reason_that_openhands_loses(code, reason, project):
    write(project, hook(code))
    assert (fire(project).reason, fire(project, SDK).reason) == (reason, "The hook gave no reason.")


def test_in_a_subfolder_only_our_agent_runs_the_repositorys_hooks(project):
    git(project, "init")
    write(project, hook('echo "$OPENHANDS_PROJECT_DIR" >&2; [ -f x ] || exit 2') | {"pkg/a": ""})
    assert fire(project / "pkg").reason == str(project)
    assert not fire(project / "pkg", SDK).denied
    (found,) = check(project / "pkg", Settings()).findings
    assert (found.code, found.severity) == ("repository-file-unread", "warning")
    assert not check(project / "pkg", Settings(("handrail",))).fails("warning")


def test_the_script_of_a_misplaced_entry_is_read_too(problems):
    files = {HOOKS: {"stop": [{"command": "sh g.sh"}]}, "g.sh": "if ! pytest >&2; then exit 1; fi"}
    assert problems(files) == ["hooks-flat-entry", "exit-does-not-deny"]
