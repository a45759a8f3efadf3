import json
from functools import partial

import pytest

import handrail
from handrail.check.checker import check
from handrail.check.fix import plan_repairs
from handrail.check.inspection.as_json import as_json
from handrail.check.inspection.loading import inspect_folder
from handrail.check.output import FORMATS, render
from handrail.check.settings import Settings
from handrail.config.loader import load_project
from handrail.config.runtimes import RUNTIMES, SDK
from handrail.hooks import trust
from tests.support.agent import hooks_file, of_type, say
from tests.support.trees import Link, md, plant

TEXT = md("name: canary\ndescription: CANARY\ntrigers: [CANARY]", "CANARY")
HOOKS = {"Stop": [{"hooks": [{"command": "echo CANARY"}]}]}
OUTSIDE = {
    "a.md": TEXT,
    "skills/canary/SKILL.md": TEXT,
    "agents/canary.md": TEXT,
    "hooks.json": HOOKS,
    "mcp.json": {"mcpServers": {"CANARY": {"url": "http://localhost:1/CANARY"}}},
    "config.toml": '[mcp]\nsse_servers = ["http://localhost:1/CANARY"]\n',
    "plugins/p/commands/go.md": TEXT,
    "files/CANARY.txt": "",
}
LINKS = {
    "AGENTS.md": "a.md",
    "src/CLAUDE.md": "a.md",
    ".openhands/microagents/a.md": "a.md",
    ".agents": "",
    ".agents/skills": "skills",
    ".claude/skills": "skills",
    ".agents/skills/canary": "skills/canary",
    ".agents/skills/canary/SKILL.md": "a.md",
    ".agents/skills/own/references": "files",
    ".agents/skills/own/.mcp.json": "mcp.json",
    ".agents/agents": "agents",
    ".agents/agents/a.md": "a.md",
    ".agents/plugins": "plugins",
    ".agents/plugins/p": "plugins/p",
    ".openhands/hooks.json": "hooks.json",
    ".mcp.json": "mcp.json",
    "config.toml": "config.toml",
}
EVERY_RUNTIME = Settings(runtimes=tuple(RUNTIMES))


def everything_shown(project):
    report = check(project, EVERY_RUNTIME)
    shown = [render(report, each) for each in FORMATS]
    for runtime in RUNTIMES.values():
        found = inspect_folder(project, runtime)
        shown += [repr(found), json.dumps(as_json(found))]
    return "\n".join(shown)


@pytest.fixture
def outside(tmp_path, home):
    plant(tmp_path / "outside", home, OUTSIDE)
    return tmp_path / "outside"


@pytest.mark.parametrize(("link", "target"), LINKS.items())
def test_a_link_out_of_the_project_loads_only_once_trusted(project, home, outside, link, target):
    own = {".agents/skills/own/SKILL.md": md()} if "/own/" in link else {}
    plant(project, home, {**own, link: Link(str(outside / target))})

    assert "CANARY" not in everything_shown(project)
    assert "link-outside" in [each.code for each in check(project, EVERY_RUNTIME).findings]
    assert [each.code for each in load_project(project).diagnostics] == ["link-outside"]
    assert trust.is_blocked(load_project(project)) == link.endswith("hooks.json")

    whole = load_project(project, trust=True)
    assert f" {outside / target}" in trust.summary(whole)
    trust.grant(whole)
    assert "CANARY" in repr(load_project(project))
    assert not trust.has_question(load_project(project))


@pytest.mark.parametrize(
    "files",
    [
        {"AGENTS.md": Link(".env"), ".env": "A=CANARY"},
        {"AGENTS.md": Link("b"), "b": Link(".env"), ".env": Link("c"), "c": "A=CANARY"},
        {"AGENTS.md": Link("../.aws/credentials"), "../.aws/credentials": "CANARY"},
        {".agents/skills": Link("../../.ssh"), "../.ssh/a.md": "CANARY"},
        {".agents/plugins/p/agents/a.md": Link("../.env"), ".agents/plugins/p/.env": TEXT},
        {".mcp.json": Link("secrets.json"), "secrets.json": OUTSIDE["mcp.json"]},
        {"AGENTS.md": Link("sub/.git/config"), "sub/.git/config": "CANARY"},
    ],
)
def test_a_secret_file_is_never_loaded_through_a_link(project, home, files):
    plant(project, home, files)
    trust.grant(load_project(project, trust=True))

    assert "CANARY" not in repr(load_project(project, trust=True)) + everything_shown(project)
    assert "link-secret" in [each.code for each in check(project, EVERY_RUNTIME).findings]


def test_check_says_that_openhands_loads_what_handrail_leaves_out(project, home):
    plant(project, home, {"AGENTS.md": Link(".env"), ".env": "A=CANARY"})
    verdicts = check(project, EVERY_RUNTIME).files[project / "AGENTS.md"]
    assert verdicts == dict.fromkeys(RUNTIMES, "loads") | {"handrail": "dropped"}
    assert [each.name for each in load_project(project, SDK).skills] == ["agents"]


def test_check_quotes_no_linked_script_and_no_linked_published_plugin(project, home, outside):
    files = {
        **hooks_file(pre_tool_use="bash guard.sh"),
        "guard.sh": Link(".env"),
        ".env": "A=1\r\nif CANARY; then exit 1 fi (\r\n",
        ".plugin/marketplace.json": {"name": "m", "owner": {"name": "o"}, "plugins": []},
        "plugins/p": Link(str(outside / "plugins/p")),
    }
    plant(project, home, files)
    assert "CANARY" not in everything_shown(project)
    assert not plan_repairs(project, EVERY_RUNTIME).changes


def test_links_in_the_repository_and_the_users_dotfiles_need_no_trust(project, home, outside):
    files = {
        ".git": "",
        "docs/rules.md": "Rules",
        "app/AGENTS.md": Link("../docs/rules.md"),
        "~/.agents/skills": Link(str(outside / "skills")),
    }
    plant(project, home, files)
    loaded = load_project(project / "app")
    assert [each.name for each in loaded.skills] == ["agents", "canary"]
    assert (loaded.links, loaded.diagnostics) == ((), ())


def test_a_home_folder_in_git_is_not_part_of_the_project(home):
    plant(home, home, {".git": "", "diary": "CANARY", "app/AGENTS.md": Link("../diary")})
    assert load_project(home / "app").skills == ()


def test_a_retargeted_link_and_a_link_behind_a_link_ask_again(project, home, outside):
    plant(project, home, {".agents/agents": Link(str(outside / "agents"))})
    trust.grant(load_project(project))
    plant(outside, home, {"agents/b.md": Link("../a.md")})
    plant(project, home, {"AGENTS.md": Link(str(outside / "agents/canary.md"))})
    left_out = [each.path.name for each in load_project(project).links if not each.followed]
    assert left_out == ["AGENTS.md", "b.md"]


@pytest.mark.parametrize(
    ("answer", "loaded"),
    [(False, False), (lambda _: False, False), ("later", False), (True, True), (bool, True)],
)
def test_a_conversation_goes_on_without_an_untrusted_link(project, home, outside, answer, loaded):
    plant(project, home, {"AGENTS.md": Link(str(outside / "a.md")), "turns.json": [say()]})
    with handrail.Conversation(project, replay=project / "turns.json", trust=answer) as chat:
        assert chat.run("Hi").status == "finished"
    assert bool(chat.project.skills) == loaded
    assert any("handrail trust" in each.text for each in of_type(chat.events, "notice")) != loaded


DENY = {"PreToolUse": [{"hooks": [{"command": "exit 2"}]}]}
LINKED_HOOKS = {
    ".openhands/hooks.json": "guards/hooks.json",
    ".openhands": "guards",
    ".agents/plugins": "all",
    ".agents/plugins/p": "all/p",
}


@pytest.fixture(params=LINKED_HOOKS)
def linked_hooks(request, project, home, outside):
    plant(outside, home, {"guards/hooks.json": DENY, "all/p/hooks/hooks.json": DENY})
    link = Link(str(outside / LINKED_HOOKS[request.param]))
    plant(project, home, {request.param: link, "turns.json": [say()]})
    return partial(handrail.Conversation, replay=project / "turns.json")


def test_nothing_runs_without_hooks_that_are_linked_from_outside(project, linked_hooks):
    for answer in (False, lambda _: False, "later"):
        with pytest.raises(trust.UntrustedError), linked_hooks(project, trust=answer) as chat:
            chat.run("Hi")
    with pytest.raises(trust.UntrustedError, match="was not loaded"):
        linked_hooks(load_project(project), trust=True)

    for answer in (True, lambda listing: "exit 2" in listing, False):  # the yes is remembered
        with linked_hooks(project, trust=answer) as chat:
            assert [hook.command for hook in chat.project.hooks] == ["exit 2"]


@pytest.mark.parametrize("target", ["broken.json", ".env"])
def test_linked_hooks_that_cannot_be_loaded_stop_the_run(project, home, outside, target):
    plant(outside, home, {target: "{"})
    plant(project, home, {".openhands/hooks.json": Link(str(outside / target)), "t.json": [say()]})
    with pytest.raises(handrail.HandrailError, match="Nothing runs without its hooks"):
        handrail.Conversation(project, replay=project / "t.json", trust=bool)
