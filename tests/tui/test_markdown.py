import re

from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.agent import events as e
from handrail.agent.events import Usage
from handrail.tui.markdown import Markdown, Stream
from handrail.tui.render import Renderer
from handrail.tui.view import View

BLOCKS = [
    "# Title",
    "Some *words*\non two lines.",
    "```python\nfirst = 1\n\n\n# not a heading\n```",
    "1. one\n\n2. two\n   - inner",
    "| a | b |\n|---|---|\n| 1 | 2 |",
    "Underlined\n---",
    "> quoted",
]


def shown(*blocks, width=60):
    lines = (line for block in blocks for line in Renderer().lines(block, width))
    return [re.sub(r"\x1b\[[\d;]*m", "", line) for line in lines if line]


@settings(max_examples=25)
@given(st.lists(st.sampled_from(BLOCKS), unique=True), st.integers(1, 40))
def test_a_streamed_reply_reads_like_a_whole_one(blocks, size):
    text, stream = "\n\n".join(blocks), Stream(pause=0)
    parts = [stream.add(text[start : start + size]) for start in range(0, len(text), size)]
    assert shown(*map(Markdown, [*parts, stream.open])) == shown(Markdown(text))


def test_a_reply_shows_as_it_arrives_and_a_retry_voids_what_was_open():
    printed = []
    view = View(lambda *blocks: printed.extend(blocks))
    view.show(e.Delta("**Settled**\n\nStill\nopen"))
    assert shown(*printed) == ["  Settled"]
    assert shown(*view.live_blocks(10)) == ["  Still", "  open"]
    view.show(e.Retrying("Cut.", 1))
    view.show(e.Delta("Again"))
    view.show(e.Replied((e.Text("Again"),), "model", Usage()))
    assert shown(*printed)[1:] == ["↻ Cut. Trying again in 1 s. The reply starts over.", "  Again"]
    assert shown(*view.live_blocks(10)) == []


def test_a_block_brings_no_blank_rows_of_its_own():
    for block in [*BLOCKS, "***"]:
        lines = Renderer().lines(Markdown(block), 60)
        assert lines[0] and lines[-1]


def test_deep_nesting_loses_no_text():
    assert "deep" in "".join(shown(Markdown("- " * 12 + "deep")))


def test_a_narrow_window_loses_no_text():
    word = "x" * 50
    text = f"{word}\n\n```\n{word}\n```\n\n| a |\n|---|\n| {word} |\n\n- {word}\n\n[1]: {word}"
    lines = shown(Markdown(text), width=20)
    assert "".join(lines).count("x") == 250
    assert max(map(len, lines)) <= 20


@given(st.text(st.sampled_from("\x1b\x07\x9b\r\u202e[]()<>`&#;x27/kbd\n!*")))
def test_no_markdown_yields_a_control_character(text):
    assert all(line.isprintable() for line in shown(Markdown(text)))
