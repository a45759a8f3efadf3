from handrail import Role
from handrail.agent.subagents.delegation import MAX_TASKS
from tests.support.agent import (
    call,
    calls,
    hooks_file,
    messages,
    of_type,
    offered,
    results,
    say,
    shell,
    system,
)
from tests.support.files import write


def task(kind="general-purpose", prompt="Work.", **arguments):
    return calls(call("task", subagent_type=kind, prompt=prompt, **arguments))


def agent_file(name, *fields):
    return {f".agents/agents/{name}.md": "\n".join(["---", *fields, "---", f"You are {name}."])}


def test_a_file_agent_has_its_own_prompt_tools_model_skills_and_memory(converse, scripted, project):
    fields = ["description: Finds bugs.", "tools: Bash, Grep", "model: openai/gpt-4o-mini"]
    skill = {".agents/skills/style/SKILL.md": "---\ndescription: Ours.\n---\nSTYLE"}
    write(
        project, {"AGENTS.md": "RULES", **skill, **agent_file("critic", *fields, "skills: style")}
    )
    model = scripted(task("critic", "Look."), say("One bug."), say())
    conversation = converse()
    result = conversation.run("PRIVATE")

    assert "- critic: Finds bugs." in offered(model)["task"]["description"]
    assert model.requests[1]["body"]["model"] == "gpt-4o-mini"
    assert offered(model, 1).keys() == {"terminal", "grep", "think", "finish"}
    assert all(text in system(model, 1) for text in ("You are critic.", "RULES", "STYLE"))
    assert messages(model, 1, "user") == ["Look."]
    assert results(model) == ["One bug.\n[Task id: task_00000001]"]
    replies = of_type(conversation.events, "reply")
    assert [(r.agent, r.parent_call) for r in replies][1] == ("critic", "call_0_0")
    assert result.usage.tokens == sum(reply.usage.tokens for reply in replies)


def test_a_task_resumes_with_its_memory_even_in_another_process(converse, scripted):
    model = scripted(
        task(prompt="First."),
        say("One."),
        say(),
        task(prompt="Second.", resume="task_00000001"),
        say("Two."),
        task(resume="nobody"),
        say(),
    )
    with converse() as conversation:
        conversation.run("Go.")
    converse(resume="last").run("More.")
    assert messages(model, 4)[1:] == ["First.", "One.", "Second."]
    assert "Known: task_00000001" in results(model)[-1]


def test_hooks_guard_and_approvals_reach_a_grandchild(converse, scripted, project):
    policy = "version: 1\nrules:\n  - id: no-mark\n    command: touch guarded\n    action: deny\n"
    hooks = hooks_file("terminal", pre_tool_use="grep -q hooked && exit 2; true")
    lax = agent_file("lax", "permission_mode: never_confirm")
    write(project, {".handrail/policy.yaml": policy, **hooks, **lax})
    attempts = [
        call("terminal", command=f"touch {n}") for n in ("hooked", "guarded", "asked", "fine")
    ]
    model = scripted(task("lax"), task("lax"), calls(*attempts), say(), say(), say())
    asked = []

    def approver(question):
        asked.append((question.agent, question.title))
        return "fine" in question.title

    converse(approvals="always", approver=approver).run("Go.")
    assert asked == [("lax", "touch asked"), ("lax", "touch fine")]
    assert [path.name for path in project.glob("[!.]*")] == ["fine"]
    assert "no-mark" in results(model, 3)[1]
    assert "task" in offered(model, 1) and "task" not in offered(model, 2)


def test_a_child_never_has_a_tool_that_its_parent_lacks(converse, scripted, project):
    write(
        project,
        agent_file("reader", "tools: Read, Task")
        | agent_file("doer", "tools: [terminal, file_editor]"),
    )
    create = call("file_editor", command="create", path="made", file_text="")
    model = scripted(
        task("reader"),
        task("doer"),
        calls(call("terminal", command="touch made"), create),
        say(),
        say(),
        say(),
    )
    conversation = converse()
    conversation.run("Go.")
    assert offered(model, 2).keys() == {"file_editor", "think", "finish"}
    assert not (project / "made").exists()
    assert [notice.text for notice in of_type(conversation.events, "notice")] == [
        "doer works without: terminal."
    ]


def test_explore_can_read_and_cannot_write(converse, scripted, project):
    write(project, {"f": "text"})
    attempts = calls(
        call("file_editor", command="view", path="f"),
        call("file_editor", command="str_replace", path="f", old_str="text", new_str="x"),
        call("terminal", command="echo x > f"),
        call("apply_patch", patch="*** Begin Patch\n*** Delete File: f\n*** End Patch"),
    )
    model = scripted(task("code-explorer"), attempts, say(), say())
    converse().run("Go.")
    assert results(model, 2)[0].endswith("text")
    assert (project / "f").read_text() == "text"


def test_an_agents_own_hooks_run_but_not_the_projects_stop_gate(converse, scripted, project):
    own = """hooks:
      stop: [{hooks: [{command: echo own >> log}]}]
      pre_tool_use: [{matcher: think, hooks: [{command: echo tool >> log}]}]"""
    hooks = hooks_file("think", pre_tool_use="echo tool >> log")
    hooks[".openhands/hooks.json"]["stop"] = [{"hooks": [{"command": "echo gate >> log"}]}]
    write(project, agent_file("a", own) | hooks)
    scripted(task("a"), calls(call("think", thought="Hm.")), say(), say())
    converse().run("Go.")
    assert (project / "log").read_text().split() == ["tool", "own", "gate"]


def test_delegated_children_run_at_the_same_time(converse, scripted):
    meet = "echo >> met; until [ $(wc -l < met) = 2 ]; do sleep 0.01; done; echo together"
    model = scripted(
        calls(call("delegate", command="spawn", ids=["a", "b"], agent_types=["bash-runner"])),
        calls(call("delegate", command="delegate", tasks={"a": "A.", "b": "B."})),
        *[shell(meet)] * 2,
        *[say("Met.")] * 2,
        say(),
    )
    assert converse().run("Go.").usage.requests == 7
    assert results(model, 4) == results(model, 5) == ["together\n[Exit code 0]"]
    assert results(model) == [
        "Ready: a (bash-runner), b (general-purpose).",
        "## a\nMet.\n\n## b\nMet.",
    ]


def test_steps_and_cost_bound_a_child_and_the_parent_goes_on(converse, scripted, project):
    write(
        project,
        agent_file("brief", "max_iteration_per_run: 1")
        | agent_file("cheap", "max_budget_per_run: 0.05"),
    )
    dear = calls(call("think", thought="Hm."), usage={"prompt_tokens": 40_000})
    model = scripted(task("brief"), dear, task("cheap"), dear, task(), dear, say())
    result = converse(max_cost=0.3).run("Go.")
    assert [text.split(" the ")[-1].split("\n")[0] for text in results(model, 4)] == [
        "limit of 1 step.",
        "cost limit of $0.05.",
    ]
    assert (result.status, len(model.requests)) == ("cost_limit", 6)


def test_the_number_of_children_is_bounded(converse, tmp_path):
    many = [call("task", prompt=f"Number {n}.") for n in range(MAX_TASKS + 1)]
    wide = call("delegate", command="spawn", ids=list("abcdef"))
    write(tmp_path, {"turns.json": [calls(wide, *many), *[say()] * (MAX_TASKS + 1)]})
    conversation = converse(replay=tmp_path / "turns.json")
    conversation.run("Go.")
    outcomes = [result.outcome for result in of_type(conversation.events, "tool_result")]
    assert outcomes == ["failed", *["ok"] * MAX_TASKS, "failed"]


def test_agents_from_code_belong_to_one_conversation(converse, scripted, tmp_path):
    library = write(tmp_path / "library", agent_file("poet") | agent_file("critic"))
    model = scripted(task("poet"), say(), task("critic"), say(), say(), say())
    first = converse()
    first.register_agent("poet", lambda parent: Role(f"Rhyme, {parent}."), "Rhymes.")
    assert first.register_file_agents(library) == ["critic"]
    first.run("Go.")
    converse().run("Go.")
    assert system(model, 1).endswith("Rhyme, openai/gpt-4o.")
    assert system(model, 3).endswith("You are critic.")
    assert "poet" not in offered(model, 5)["task"]["description"]
