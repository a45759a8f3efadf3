import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.standalone.tool_rules import candidates, commands, matches, path_matches


def caught(rule, line):
    call = {"tool_name": "Bash", "tool_input": {"command": line}}
    return any(matches(rule, call, part) for part in candidates(line))


@pytest.mark.parametrize(
    "line",
    [
        "# it's time\ncd a && git push",
        "cat <<EOF > a\nit's\nEOF\ncd a && git push # that's all",
        "if true; then git push; fi",
        "for x in a; do timeout 5 git push; done",
        "{ A=1 sudo -E git 'push'; }",
        'echo "$(git push)"',
        "git \\\n  push",
        "git push 2>&1 | tail",
        "git push>log",
    ],
)
def test_a_rule_finds_its_command_in_a_longer_line(line):
    assert caught("Bash(git push)", line)


@pytest.mark.parametrize("line", ["echo 'a; git push'", "ls # git push", "echo '$(git push)'"])
def test_a_mention_is_not_a_command(line):
    assert not caught("Bash(git push:*)", line)


def test_a_rule_may_span_a_pipe():
    assert caught("Bash(cat * | sh)", "cat a | sh")


def test_an_apostrophe_in_a_comment_hides_no_command():
    assert commands("grep a b; touch x # it's") == ["grep a b", "touch x"]


@given(st.lists(st.lists(st.text(min_size=1), min_size=1, max_size=3), max_size=3))
def test_quoted_words_come_back_as_they_were(lines):
    assert commands(" && ".join(map(shlex.join, lines))) == list(map(" ".join, lines))


def test_brackets_in_a_path_are_a_class_or_a_folder():
    assert path_matches("key[0-9].pem", "/p/a/key1.pem", "/p")
    assert path_matches("app/[id]/**", "/p/app/[id]/a.ts", "/p")
    assert not path_matches("key[!0-9].pem", "/p/key1.pem", "/p")
