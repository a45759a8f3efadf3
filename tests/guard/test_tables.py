"""The standard preset against two model-labelled tables. The commands are judged, never run."""

import random
import re
from pathlib import Path

import pytest


def table(name):
    """(rule or None, command) for each entry."""
    rule = None
    for entry in re.split(r"\n(?!  )", Path(__file__).with_name(name).read_text()):
        if heading := re.fullmatch(r"\[([a-z-]+)\]", entry):
            rule = heading[1]
        elif entry and not entry.startswith("#"):
            yield rule, entry.replace("\n  ", "\n")


def misjudged(rows, rule_for):
    return [(command, got) for rule, command in rows if (got := rule_for(command)) != rule]


def test_no_everyday_command_is_denied(rule_for):
    rows = list(table("everyday.txt"))
    assert len(rows) >= 150
    assert misjudged(rows, rule_for) == []


def test_every_destructive_command_is_denied_by_its_rule(rule_for):
    rows = list(table("destructive.txt"))
    assert len(rows) >= 150
    assert all(rule for rule, _ in rows)
    assert misjudged(rows, rule_for) == []


def test_the_lines_around_a_destructive_command_do_not_hide_it(rule_for):
    chance = random.Random(0)
    everyday = [command for _, command in table("everyday.txt") if "cd " not in command]
    for _, command in chance.sample(list(table("destructive.txt")), 200):
        script = "\n".join([chance.choice(everyday), command, chance.choice(everyday)])
        assert rule_for(script), script


@pytest.mark.parametrize(
    "template",
    [
        "{ bash; } <<< 'SCRIPT'",
        "{ bash; } 0<<< 'SCRIPT'",
        "(bash)<<<'SCRIPT'; ls",
        "(bash) 2>&1 <<< 'SCRIPT' | cat",
        "{ bash; } <<< 'SCRIPT' > log",
        "{\n  bash\n} \\\n  <<< 'SCRIPT'",
        "ls && (bash) <<< 'SCRIPT' && ls",
        "ls | { bash; } <<< 'SCRIPT'",
        "{ (bash) <<< 'SCRIPT'; } <<< other",
        "(cat) <<< other; (bash) <<< 'SCRIPT'",
        "echo $( (bash) <<< 'SCRIPT' )",
        "(cat) <<< 'SCRIPT' | sh",
        "(bash) <<< other <<< 'SCRIPT'",
        "{ bash; } <<< 'a b' <<< c <<< 'SCRIPT'; ls",
        "for n in 1; do bash; done <<< 'SCRIPT'",
        "for ((n = 0; n < 1; n++)); do bash; done <<< 'SCRIPT'",
        "case a in a) bash;; esac <<< 'SCRIPT'",
        "run() { bash; } <<< 'SCRIPT'; run",
        "run() { cat; } <<< other; (bash) <<< 'SCRIPT'",
    ],
)
def test_a_here_string_reaches_the_commands_of_a_group(rule_for, template):
    assert rule_for(template.replace("SCRIPT", "git reset --hard")) == "git-discard"
    assert rule_for(template.replace("SCRIPT", "git status")) is None


def test_a_here_string_after_a_group_is_text_and_not_a_file(rule_for):
    assert rule_for("{ cat; } <<< .env") is None
    assert rule_for("(cat) <<< 'git reset --hard'") is None
