from hypothesis import given
from hypothesis import strategies as st

from handrail.config.skills.expansion import inline_commands, replace_inline_commands


def test_a_quoted_or_escaped_command_is_text():
    body = "!`date` and \\!`escaped`\n```\n!`fenced`\n```"
    assert replace_inline_commands(body, str.upper) == "DATE and !`escaped`\n```\n!`fenced`\n```"


@given(st.lists(st.sampled_from(["!`a`", "!`", "`", "```", "\\", "b", "\n", "!"])))
def test_what_runs_is_what_the_user_was_shown(pieces):
    body, ran = "".join(pieces), []
    replace_inline_commands(body, lambda command: ran.append(command) or "")
    assert ran == inline_commands(body)
