"""Other people's text stays text, and charts add up."""

from datetime import datetime
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.agent import events as e
from handrail.agent.events import Usage
from handrail.web import filters, overview
from handrail.web.chat.view_model import ChatViewModel
from handrail.web.filters import markdown
from handrail.web.pages import render

PIECES = [
    *("<script>", "<img src=x onerror=f()>", "![a](https://example.invalid/a.png)", "<!--"),
    *("[a](javascript:f())", "[a](data:text/html,a)", "[a](/chat)", "<javascript:f()>", "&lt;"),
    *('[a](https://example.invalid "b\\" onclick=\\"f()")', "|a|\n|-:|\n", "```", "`", '"', "\n"),
]


def elements(html):
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(html)
    return found


@given(st.lists(st.sampled_from(PIECES), min_size=3, max_size=12).map("".join))
def test_markdown_and_messages_can_neither_run_nor_fetch(text):
    for tag, attributes in elements(markdown(text) + filters.inline_code(text)):
        assert tag in {"p", "a", "pre", "code", "table", "thead", "tbody", "tr", "th", "td"}
        assert set(attributes) <= {"href", "title", "target", "rel", "class"}
        assert attributes.get("href", "https://").startswith("https://")


def test_markdown_and_messages_keep_their_form():
    assert markdown("**a** `<b>`") == "<p><strong>a</strong> <code>&lt;b&gt;</code></p>\n"
    assert filters.inline_code("Write `<b>`.") == "Write <code>&lt;b&gt;</code>."


def test_characters_that_would_disguise_a_command_are_spelled_out():
    [entry] = ChatViewModel([e.ToolStarted("1", "terminal", "echo \u202eab\ud800\r", {})]).entries
    assert r"echo \u202eab\ud800\r" in render("entry.html", entry=entry, conversation="")


def test_a_status_message_is_shown_in_the_words_of_every_front_end():
    refused = e.HookRan("Stop", "tests", denied=True, reason="<b> fails\nat length")
    [entry] = ChatViewModel([e.HookRan("Stop", "quiet"), refused]).entries
    shown = render("entry.html", entry=entry, conversation="")
    assert "The Stop hook refused: &lt;b&gt; fails</summary>" in shown and "at length" in shown


def test_an_undone_turn_is_marked_and_a_cleared_one_is_announced():
    model = ChatViewModel([e.Prompted("Go", turn=1), e.Undone(1, "Go", turn=1), e.Cleared(turn=2)])
    prompt, undone, cleared = (render("entry.html", entry=each) for each in model.entries)
    assert 'class="undone"' in prompt and "Undid “Go”" in undone and "Cleared" in cleared


def test_a_row_shows_the_output_from_what_was_sought():
    output = "...\n-----\nRan 3 tests\n\nOK"
    assert filters.excerpt(output, "") == "Ran 3 tests OK"
    assert filters.excerpt(output, "ok") == "OK"


def test_a_reply_grows_as_it_streams_and_a_retry_voids_it():
    model = ChatViewModel([e.Prompted("Go"), e.Delta("Hel")])
    seen = model.revision
    model.add(e.Delta("lo"))
    assert [entry.text for entry in model.since(seen)] == ["Hello"]

    model.add(e.Retrying("overloaded", 1))
    model.add(e.Delta("Hi"))
    model.add(e.Replied((e.Text("Hi there"),), "model", Usage(1, 10, 5, cost_usd=0.5)))
    assert "".join(entry.text for entry in model.entries) == "Hi there"
    assert (model.usage.tokens, model.usage.cost_usd) == (15, 0.5)


def test_a_chart_has_a_bar_for_each_quiet_month_too():
    bars = overview.chart_bars(
        {"2026-01": "busy"}, "month", datetime(2025, 12, 31), datetime(2026, 3, 2)
    )
    assert [(bar.label, bar.totals) for bar in bars] == [
        ("Dec 2025", None),
        ("Jan 2026", "busy"),
        ("Feb 2026", None),
        ("Mar 2026", None),
    ]


@pytest.mark.parametrize(
    ("most", "top"), [(0, 1), (0.013, 0.02), (7, 8), (100, 100), (8001, 10_000)]
)
def test_a_scale_ends_on_a_round_number(most, top):
    assert overview.scale_top([0, most]) == pytest.approx(top)
