import pytest

from handrail import Answer
from tests.support.agent import call, calls, offered, results, say
from tests.support.files import write
from tests.support.recording import logged

ASKING = "version: 1\nrules:\n  - id: careful\n    command: touch careful\n    action: ask\n"


def touch(name, **arguments):
    return call("terminal", command=f"touch {name}", **arguments)


def test_the_command_or_the_diff_is_shown_and_the_answer_is_logged_as_the_users(use, project):
    write(project, {"f": "old\n", "../outside": ""})
    questions = []

    async def approver(question):
        questions.append(question)
        return Answer(question.tool == "terminal", "Keep it.")

    *_, rejected, _ = use(
        call("file_editor", command="view", path="f"),
        call("think", thought="Hm."),
        touch("made"),
        call("file_editor", command="str_replace", path="f", old_str="old", new_str="new"),
        call("file_editor", command="view", path="../outside"),
        approvals="always",
        approver=approver,
    )
    assert [q.title for q in questions] == ["touch made", "str_replace f", "view ../outside"]
    assert questions[1].diffs[0].text.endswith("-old\n+new")
    assert (rejected.outcome, rejected.text) == (
        "rejected",
        "The user rejected this call. Keep it.",
    )
    assert (project / "made").exists() and (project / "f").read_text() == "old\n"
    assert [event["command"]["command"] for event in logged("approval.allowed")] == ["touch made"]
    assert logged("approval.denied")[0]["approval"]["reason"] == "Keep it."


def test_only_what_is_risky_or_unrated_is_asked(converse, scripted, project):
    rated = [touch(risk, security_risk=risk) for risk in ("LOW", "MEDIUM", "HIGH")]
    model = scripted(calls(*rated, touch("unrated")), say())
    converse(approvals="risky", approver=lambda _: False).run("Go.")
    assert "security_risk" in offered(model)["terminal"]["parameters"]["required"]
    assert sorted(path.name for path in project.iterdir()) == ["LOW", "MEDIUM"]


def test_never_asking_invents_no_approval_but_the_guard_may_still_ask(use, project):
    write(project, {".handrail/policy.yaml": ASKING})
    questions = []
    use(
        touch("plain"),
        touch("careful"),
        approvals="never",
        approver=lambda q: not questions.append(q),
    )
    assert [(q.title, "careful" in q.reason) for q in questions] == [("touch careful", True)]
    assert len(logged("approval.allowed")) == 1


def test_with_nobody_to_ask_the_answer_is_no_and_is_not_the_users(converse, scripted, project):
    strict = "---\npermission_mode: always_confirm\n---\nCareful."
    write(project, {".handrail/policy.yaml": ASKING, ".agents/agents/strict.md": strict})
    delegated = call("task", subagent_type="strict", prompt="Go.")
    model = scripted(calls(touch("careful"), delegated), calls(touch("any")), say(), say())
    converse().run("Go.")
    assert "nobody is here" in results(model)[0] and "nobody is here" in results(model, 2)[0]
    assert not list(project.glob("[!.]*"))
    assert (len(logged("policy.blocked")), logged("approval.denied")) == (2, [])


@pytest.mark.parametrize(("options", "outcome"), [({}, "rejected"), ({"approvals": "never"}, "ok")])
def test_an_approver_that_is_given_is_asked_unless_told_otherwise(use, options, outcome):
    [result] = use(call("terminal", command="true"), approver=lambda _: False, **options)
    assert result.outcome == outcome
