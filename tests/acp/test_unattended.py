"""Clients that do not name themselves: some have a person behind them, and some say yes to all."""

import pytest

from tests.support.agent import hooks_file, say, shell
from tests.support.files import write
from tests.support.recording import logged

ASKS = {".handrail/policy.yaml": "rules:\n  - {id: ask, command: touch asked, action: ask}\n"}


def first(options):
    return options[0]


def by_kind(start):
    return lambda options: next(option for option in options if option.kind.startswith(start))


@pytest.mark.parametrize("client", ["server", "sdk, ordinary call first", "sdk"])
def test_an_automatic_yes_runs_only_what_a_headless_run_would(
    attach, project, home, monkeypatch, client
):
    if client == "server":
        monkeypatch.setenv("OH_INTERNAL_SERVER_URL", "http://127.0.0.1:1")
    write(home, ASKS)
    turns = [shell("touch asked"), shell("touch left", escalate="outside", reason="Why not.")]
    turns.insert(0 if "first" in client else 2, shell("touch made"))
    editor = attach(*turns, say(), say("Just text."), client_info=None).new()
    editor.answers = [] if client == "server" else [first, first]

    assert editor.send("Go.") == editor.send("!touch typed") == "end_turn"

    assert [path.name for path in project.iterdir()] == ["made"]
    refused = [str(call["content"]) for call in editor.calls if call["status"] == "failed"]
    assert len(refused) == 2 and all("handrail run --resume" in text for text in refused)
    assert not logged("approval.allowed") and not editor.answers


def test_an_automatic_yes_trusts_nothing(attach, project):
    write(project, hooks_file(session_start="touch hooked"))
    editor = attach(say(), client_info=None).new()
    editor.answers = [first, first]

    assert editor.send("Go.") == editor.send("Go.") == "refusal"
    assert "handrail trust" in editor.text() and not (project / "hooked").exists()


def test_a_client_that_chooses_by_id_or_kind_is_a_person(attach, project, home):
    write(home, ASKS)
    names = ("asked", "rejected", "allowed", "refused")
    editor = attach(*(shell(f"touch {name}") for name in names), say(), client_info=None).new()
    editor.answers = ["accept", by_kind("reject_once"), by_kind("allow"), *[by_kind("reject")] * 2]

    editor.send("Go.")

    assert sorted(path.name for path in project.iterdir()) == ["allowed", "asked"]
    assert len(logged("approval.allowed")) == 2 and not editor.of("current_mode_update")
