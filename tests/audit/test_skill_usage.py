"""`usage --by skill`, for Handrail's agent and for OpenHands' saved conversation."""

import json

import pytest
from click.testing import CliRunner

from handrail import Conversation
from handrail.cli.usage import command
from handrail.record import events, skills
from handrail.record.catch_up import catch_up
from handrail.record.recorder import Recorder
from tests.support.agent import call, calls, say
from tests.support.files import write


def usage(*options):
    return CliRunner().invoke(command, ["--by", "skill", *options], catch_exceptions=False).stdout


def rows(*options):
    return {row["skill"]: row for row in json.loads(usage("--format=json", *options))["by_skill"]}


def test_a_skill_costs_its_share_of_each_request_that_carried_it():
    recorder = Recorder("one", "/srv/demo")
    paid = events.usage("paid", input_tokens=1000, output_tokens=0, cost_usd=1)
    free = events.usage("free", input_tokens=1000, output_tokens=0)
    recorder.write(
        skills.listed({"used": "x" * 40, "idle": "x" * 80}, {}),
        skills.carried_by(paid, 1),
        skills.activated({"used": "x" * 400}),
        skills.carried_by(paid, 2),
        paid,  # a summary, which carries no skills
        skills.carried_by(free, 1),
    )
    idle, used = rows("--model", "paid").values()
    assert (idle["dead_weight"], idle["listing_tokens"], idle["cost_usd"]) == (True, 60, 0.06)
    assert (used["activations"], used["text_tokens"], used["text_cost_usd"]) == (1, 200, 0.2)
    assert rows("--model", "free")["used"]["cost_usd"] is None
    assert rows("--until", "1h") == {}
    assert "1 skill listed and never activated" in usage() and "≥ $0.2300" in usage()


def test_the_agent_logs_what_it_lists_and_activates(project):
    skill = "---\nname: {0}\ndescription: About {0}.\n---\nDo it well."
    files = {f".agents/skills/{name}/SKILL.md": skill.format(name) for name in ("used", "idle")}
    turns = [calls(call("invoke_skill", name="used")), say()]
    write(project, {**files, "AGENTS.md": "Be brief....", "turns.json": turns})
    with Conversation(project, replay=project / "turns.json") as conversation:
        conversation.run("Go.")
    found = rows()
    assert [name for name, row in found.items() if row["dead_weight"]] == ["idle"]
    assert (found["used"]["listings"], found["used"]["activations"]) == (1, 1)
    assert (found["idle"]["listing_tokens"], found["agents"]["text_tokens"]) == (10, 6)


def test_openhands_skills_are_read_from_its_saved_conversation(home):
    listing = "".join(f"<skill>\n<name>{name}</name>\n</skill>" for name in ("idle", "asked"))
    context = f"[BEGIN context from [agents]]\n{'x' * 40}\n[END Context]\n{listing}"
    rule = "<EXTRA_INFO>\nRule location: /srv/.agents/skills/sql.md\n\nIndex.\n</EXTRA_INFO>"
    entries = [
        {"dynamic_context": {"text": context}},
        {
            "activated_skills": ["word"],
            "extended_content": [{"text": "<EXTRA_INFO>a</EXTRA_INFO>"}],
        },
        {"observation": {"kind": "InvokeSkillObservation", "skill_name": "asked", "content": "Do"}},
        {"extended_content": [{"text": rule}]},
    ]
    folder = home / ".openhands/conversations/one"
    write(folder, {f"events/event-{n}-e.json": e | {"id": f"e{n}"} for n, e in enumerate(entries)})
    for requests in (2, 2, 3):
        metrics = {
            "accumulated_token_usage": {"prompt_tokens": 1000 * requests},
            "accumulated_cost": requests,
            "token_usages": [{"prompt_tokens": 1000, "model": "m"}] * requests,
        }
        stats = {"usage_to_metrics": {"main": metrics, "condenser": metrics}}
        write(folder, {"base_state.json": {"agent": {"llm": {"usage_id": "main"}}, "stats": stats}})
        catch_up(Recorder("one", "/srv", harness="openhands"))
    found = rows()
    activations = {name: row["activations"] for name, row in found.items()}
    assert activations == {"idle": 0, "asked": 1, "word": 1, "sql": 1, "agents": 1}
    assert found["agents"]["text_tokens"] == 30
    assert found["agents"]["cost_usd"] == pytest.approx(0.03)
