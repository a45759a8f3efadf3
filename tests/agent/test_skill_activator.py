from tests.support.agent import call, calls, messages, of_type, offered, results, say, system
from tests.support.files import write

TASK = """---
type: task
inputs:
  - {name: version, description: The number to release}
  - {name: channel, description: Where it goes}
---
Release ${version} to ${channel}."""


def test_a_keyword_fires_once_and_a_command_each_time(converse, scripted, project):
    files = {
        ".agents/skills/db.md": "---\ntriggers: [database]\n---\nMIGRATE",
        ".agents/plugins/p/commands/fix.md": "Fix $1 then $2. All: $ARGUMENTS",
    }
    write(project, files)
    model = scripted(*[say()] * 5)
    conversation = converse()
    for text in ("databases", "the Database!", "database", "/fix a 'b c'", "/p:fix x"):
        conversation.run(text)
    sent = messages(model, role="user")
    assert ["MIGRATE" in text for text in sent] == [False, True, False, False, False]
    assert "Fix a then b c. All: a 'b c'" in sent[3]
    assert "Fix x then $2." in sent[4]


def test_arguments_are_never_run(converse, scripted, project):
    write(project, {".agents/skills/show/SKILL.md": 'Got !`echo "$1"`, $2, !`exit 3`, \\!`kept`'})
    model = scripted(say())
    converse().run("/show '$(touch one)' '!`touch two`'")
    [sent] = messages(model, role="user")
    assert "Got $(touch one), !`touch two`, [Error: `exit 3` exited with 3: ], !`kept`" in sent
    assert [path.name for path in project.iterdir()] == [".agents"]


def test_a_task_is_filled_or_its_missing_inputs_are_asked_for(converse, scripted, project):
    write(project, {".openhands/microagents/release.md": TASK})
    model = scripted(*[say()] * 3)
    converse().run("/release channel=beta 1.2")
    assert "Release 1.2 to beta." in messages(model)[-1]

    converse().run("/release 1.2")
    assert (
        "Ask the user for them before you start:\n- channel: Where it goes" in messages(model)[-1]
    )

    async def ask(task, wanted):
        return f"{task}'s own {wanted.name}"

    converse(ask_input=ask).run("/release 1.2")
    assert "Release 1.2 to release's own channel." in messages(model)[-1]


def test_a_path_rule_arrives_once_with_the_first_touch(converse, scripted, project):
    write(project, {".agents/skills/ts.md": "---\npaths: ['src/*.ts']\n---\nSTRICT"})
    create = [
        call("file_editor", command="create", path=p, file_text="")
        for p in ("a.ts", "src/b.ts", "src/c.ts")
    ]
    model = scripted(calls(*create), say())
    converse().run("Go.")
    assert ["STRICT" in text for text in results(model)] == [False, True, False]


def test_a_skill_names_its_folder_and_a_closed_one_stays_closed(converse, scripted, project):
    files = {
        ".agents/skills/open/SKILL.md": "Run scripts/go.sh",
        ".agents/skills/open/scripts/go.sh": "",
        ".agents/skills/shut/SKILL.md": "---\ndisable-model-invocation: true\n---\nSECRET",
    }
    write(project, files)
    model = scripted(
        calls(call("invoke_skill", name="open"), call("invoke_skill", name="shut")),
        calls(call("task", prompt="/shut")),
        say(),
        say(),
    )
    converse().run("Go.")
    assert f"start from {project}/.agents/skills/open/\nIt has: scripts/go.sh" in results(model)[0]
    assert "SECRET" not in str(model.requests) and "shut" not in system(model)


def test_each_model_family_gets_its_own_instructions(converse, scripted, project):
    write(project, {"AGENTS.md": "ALL", "CLAUDE.md": "FOR-C", "GEMINI.md": "FOR-G"})
    model = scripted(say())
    converse(model="litellm_proxy/claude-sonnet-4-5").run("Hi")
    assert [mark in system(model) for mark in ("ALL", "FOR-C", "FOR-G")] == [True, True, False]
    assert "invoke_skill" not in offered(model)


def test_a_bad_file_is_reported_and_costs_no_other(converse, scripted, project):
    write(project, {".agents/skills/bad.md": "---\na: [\n---\n", ".agents/skills/good.md": "GOOD"})
    model = scripted(say())
    conversation = converse()
    conversation.run("Hi")
    assert of_type(conversation.events, "notice")[0].text.startswith(".agents/skills/bad.md:")
    assert "GOOD" in system(model)
