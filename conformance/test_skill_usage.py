"""`usage --by skill` on a conversation of real OpenHands."""

import json

from conformance.drive import drive
from tests.support.agent import call, calls, say
from tests.support.files import write


def test_skills_are_counted_from_the_saved_conversation(project, home, handrail):
    skill = "---\nname: {0}\ndescription: About {0}.\n---\nDo it well."
    write(project, {f".agents/skills/{n}/SKILL.md": skill.format(n) for n in ("asked", "idle")})
    write(project, {".agents/skills/word.md": "---\ntriggers: [stock]\n---\nCount it."})
    write(project, {".agents/skills/py.md": "---\npaths: ['*.py']\n---\nType it."})
    write(project, {"AGENTS.md": "x" * 40, "app.py": ""})
    assert handrail("hooks", "install").returncode == 0
    view = call("file_editor", command="view", path=str(project / "app.py"))
    turns = [calls(call("invoke_skill", name="asked")), calls(view), say(), say()]

    drive(
        project, home, turns, ["Go.", "Check the stock."], persist=home / ".openhands/conversations"
    )

    report = json.loads(handrail("usage", "--by", "skill", "--format", "json").stdout)
    rows = {row["skill"]: row for row in report["by_skill"]}
    activations = {name: row["activations"] for name, row in rows.items()}
    assert activations == {"idle": 0, "asked": 1, "word": 1, "py": 1, "agents": 1}
    assert rows["agents"]["text_tokens"] == 10 * len(turns)
    assert rows["idle"]["dead_weight"] and rows["idle"]["listing_cost_usd"] > 0
