"""Hook scripts that tree-sitter's bash grammar misreads unless the parser rewrites them."""

import subprocess

import pytest

from handrail.check.findings import Place
from handrail.check.scripts.analyse import HookLocation, analyse_hook
from tests.support.files import write
from tests.support.hooks import HOOKS, hooks_file

# Each ends with the only `exit 1`, which is meant as a denial.
MISREAD = {
    "long pipeline": "ls | tr a b | sort\nexit 1 >&2",
    "pipeline and list": "ls | tr a b | sort\nexit 1 || true",
    "two heredocs on a line": "cat <<A >&2; cat <<B >&2\nit's\nA\nBlocked\nB\nexit 1",
    "heredoc before a semicolon": "if cat <<A >&2; then\nit's\nA\ntrue; fi\nexit 1",
    "heredoc with a false end": "cat >&2 <<END\n  END\nexit 2\nEND\nexit 1",
    "here-string after a redirection": "cat >&2 <<< Blocked\nexit 1",
    "leading backslash": "echo Blocked >&2\n\\exit 1",
    "continued word": "ec\\\nho Blocked >&2\nex\\\nit 1",
    "extended glob": "shopt -s extglob\nls -d !(keep|this) >&2\nexit 1",
    "escaped backslash": "slash=$'\\\\'\necho 'Blocked' >&2\nexit 1",
}


@pytest.fixture
def found(findings):
    """The code and line of each finding in a hook script."""

    def run(script, shell="bash"):
        files = hooks_file("./g.sh") | {"g.sh": f"#!/usr/bin/env {shell}\n{script}\n"}
        return [(one.code, one.line) for one in findings(files) if one.severity != "note"]

    return run


def facts_of(project, script):
    write(project, {"g.sh": script})
    return analyse_hook("bash g.sh", Place(project / HOOKS), HookLocation(project, None), "sh")


@pytest.mark.parametrize("script", MISREAD.values(), ids=MISREAD)
def test_an_exit_after_a_grammar_fault_is_found_on_its_line(script, found, project):
    line = 2 + script[: script.rindex("ex")].count("\n")
    assert found(script) == [("exit-does-not-deny", line)]
    ran = subprocess.run(["bash", "g.sh"], cwd=project, input=b"", capture_output=True, check=False)
    assert ran.returncode == 1


def test_lines_stay_right_through_every_rewrite_at_once(found):
    script = "# é\n" + "\n".join(text.rpartition("\nex")[0] for text in MISREAD.values())
    script += "\n./gone.sh"
    assert found(script) == [("script-missing", 2 + script.count("\n"))]


def test_a_keyword_after_a_long_pipeline_stays_a_keyword(found):
    script = "if true; then\n  ls | sort | tr a b\nelse\n  echo Blocked >&2\n  exit 1\nfi"
    assert found(script) == [("exit-does-not-deny", 6)]


def test_lines_in_and_after_a_rewritten_heredoc(project):
    script = 'cat <<A; cat <<B; echo $ONE\n"$TWO"\nA\n\n$THREE\nB\necho $FOUR\n'
    lines = {one.text: one.place.line for one in facts_of(project, script).variables}
    assert lines == {"ONE": 1, "TWO": 2, "THREE": 5, "FOUR": 7}


@pytest.mark.parametrize("opener", ["<<-E", "<<-'E'"])
def test_code_in_a_rewritten_heredoc_is_read(opener, found):
    code = "\timport sys\n\tif 'a' in \"b\" + sys.stdin.read():\n\t    sys.exit(1)\n\tE"
    assert sorted(found(f"python3 {opener}\n{code}")) == [
        ("exit-does-not-deny", 5),
        ("stdin-swallowed", 2),
    ]


def test_a_rewritten_heredoc_is_no_bashism(found):
    assert found("cat <<A >&2; cat <<B >&2\na\nA\nb\nB\nexit 2", "sh") == []
    assert found("cat <<A >&2; cat <<<b >&2\na\nA\nexit 2", "sh") == [("script-bashism", 2)]


def test_text_is_quoted_as_it_was_written(project):
    script = 'echo \'a !(b)\' "c !(d)"\ncat <<-E\n\tit\'s "e" !(f)\n\tE\ncd "/home/me/!(g)"\n'
    facts = facts_of(project, script)
    assert [one.text for one in facts.plain_output] == ["a !(b) c !(d)", 'it\'s "e" !(f)\n']
    assert facts.paths[-2].text == "/home/me/!(g)"


def test_inline_code_is_not_rewritten(found):
    assert found("python3 -c 'import\\\nsys; sys.exit(2)'") == []


@pytest.mark.parametrize(
    "filler",
    ["echo " + "$a" * 5000, ": $a|:\n" * 15_000, "(" * 3000, "cat <<A <<B\nA\nB\n" * 2000],
    ids=["long line", "many operators", "nesting", "heredocs"],
)
def test_a_script_past_the_limits_gets_no_findings(filler, found):
    assert found(f"{filler}\nexit 1") == []


@pytest.mark.parametrize("wrapper", ["flock /tmp/lock", "bundle exec", "timeout $LIMIT", "command"])
def test_a_script_is_followed_through_a_wrapper(wrapper, problems):
    assert problems(hooks_file(f"LIMIT=5; {wrapper} ./gone.sh")) == ["script-missing"]


def test_a_uv_script_is_read_as_python(found):
    assert found("import sys\nsys.exit(1)", "-S uv run --script") == [("exit-does-not-deny", 3)]
