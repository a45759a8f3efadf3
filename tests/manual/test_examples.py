"""The manual's examples are run. Those that need a person or a network are parsed instead."""

import re
import shlex
import shutil
import subprocess

import click
import pytest

from handrail.cli import handrail as root_command
from tests.manual.command_reference import contexts
from tests.support.environments import ROOT
from tests.support.files import git, write
from tests.support.recording import CASES, SAVED, replay

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
WRITTEN = [name for name in PAGES if name not in ("commands.md", "codes.md")]
NOT_RUN = re.compile(
    r"^handrail (run|batch|eval|web|serve|acp|add|forward|mcp (login|list))\b|--follow"
)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.M | re.S)


def commands(text):
    """The lines that call Handrail, less any prompt, variables and comment."""
    lines = re.findall(r"^[ $]*(?:\w+=\S+ )*(handrail .*)", text.replace("\\\n", ""), re.M)
    return [re.sub(r"\s+#.*", "", line) for line in lines]


def parse(line):
    """Raises unless each command, option and choice exists. Nothing is run or opened."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    words = list(lexer)
    words = words[1 : next((n for n, w in enumerate(words) if w in ("&&", "|", ">", "<")), None)]
    command = root_command
    while True:
        context = click.Context(command, **command.context_settings)
        given, words, _ = command.make_parser(context).parse_args(words)
        for option in command.params:
            value = given.get(option.name)
            if isinstance(option.type, click.Choice) and isinstance(value, str | list):
                option.type_cast_value(context, value)
        if not isinstance(command, click.Group) or not words:
            assert not words, line
            return
        command = command.get_command(context, words.pop(0))
        assert command, line


def test_every_command_line_in_the_manual_and_the_help_parses():
    texts = [
        block for page in WRITTEN for kind in ("sh", "console") for block in blocks(page, kind)
    ]
    texts += [context.get_help().partition("Example")[2] for context in contexts()]
    lines = [line for text in texts for line in commands(text)]
    assert len(lines) > 100
    for line in lines:
        parse(line)
    with pytest.raises(click.NoSuchOption):
        parse("handrail hooks install --no-such-option")


@pytest.fixture
def lived_in(project, monkeypatch):
    """A project with all that the examples take for granted."""
    shutil.copytree(CASES / "claude-project", project, dirs_exist_ok=True)
    shutil.copytree(ROOT / "examples/shop/.agents/plugins/release", project / "path/to/plugin")
    shutil.rmtree(project / ".claude/skills/deploy")  # an example makes one
    write(project, {"team-rules/prod.rule.yaml": blocks("guarding.md", "yaml")[1]})
    git(project, "init", "-q")
    monkeypatch.setenv("OPENHANDS_CONVERSATIONS_DIR", str(SAVED.parent))
    replay()
    return project


def runnable(page):
    return [c for block in blocks(page, "sh") for c in commands(block) if not NOT_RUN.search(c)]


@pytest.mark.parametrize("page", [page for page in WRITTEN if runnable(page)])
def test_a_pages_commands_run_in_order(lived_in, page):
    for line in runnable(page):
        done = subprocess.run(
            line, shell=True, cwd=lived_in, capture_output=True, text=True, input=""
        )
        finds = re.match(r"handrail (check|scan|guard try)", line)
        assert done.returncode in ((0, 1) if finds else (0,)), f"{line}\n{done.stdout}{done.stderr}"
        assert "Traceback" not in done.stderr, line


@pytest.mark.parametrize("page", ["README.md", "checking.md"])
def test_the_output_shown_is_real(handrail, project, page):
    shutil.copytree(CASES / "broken/02-bash-matcher", project, dirs_exist_ok=True)
    prompt, shown = blocks(page, "console")[0].split("\n", 1)
    assert prompt == "$ handrail check"
    assert shown in handrail("check").stdout


HOOKS = ".openhands/hooks.json"
INSPECT = "inspect --format json"


@pytest.mark.parametrize(
    ("page", "language", "index", "path", "arguments", "shows"),
    [
        ("checking.md", "yaml", 0, ".handrail/check.yaml", "check", "Checked"),
        ("checking.md", "yaml", -1, ".handrail/tests/a.yaml", "test --trust", "4 passed"),
        ("configuration.md", "markdown", 0, ".agents/skills/deploy/SKILL.md", "inspect", "release"),
        ("configuration.md", "json", 0, ".mcp.json", INSPECT, "db-server"),
        ("guarding.md", "yaml", 0, ".handrail/policy.yaml", "guard try 'git clean -fd'", "llow"),
        ("hooks.md", "json", 0, HOOKS, INSPECT, "tests still fail"),
        ("mcp.md", "json", 0, ".mcp.json", INSPECT, "warehouse.py"),
        ("mcp.md", "toml", 0, "config.toml", INSPECT, "mcp-server-fetch"),
        ("running.md", "json", 0, "turns", "run --trust --replay turns -t Hi", "tree is clean"),
    ],
)
def test_a_file_shown_works(handrail, project, page, language, index, path, arguments, shows):
    shutil.copytree(CASES / "broken/00-control", project, dirs_exist_ok=True)
    git(write(project, {path: blocks(page, language)[index]}), "init", "-q")
    if page == "guarding.md":  # a project's exceptions count once it is trusted
        handrail("trust")
    done = handrail(*shlex.split(arguments))
    assert done.returncode == 0 and shows in done.stdout, done.stdout + done.stderr


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", WRITTEN)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()
    ):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists() and (not anchor or anchor in anchors(path)), f"{target}#{anchor}"
