"""Wildcards and searches that reach a protected file without naming it."""

import subprocess

import pytest

from tests.support.files import write


@pytest.fixture(autouse=True)
def secrets(workspace):
    files = {"conf/id_rsa": "made-up key\n", "conf/app.ini": "", "deploy/secrets.yaml": "pw: x\n"}
    write(workspace, files | {".env": "API_KEY=made-up\n", "private/notes.txt": "plans\n"})


@pytest.mark.parametrize(
    "command",
    [
        "cat conf/*",
        "cd conf && head *",
        "cat */*",
        'for f in conf/*; do cat "$f"; done',
        "cp conf/* /tmp",
        "grep key conf/*",
        "grep -r API_KEY .",
        "grep -rni api_key",
        r"grep -r 'TODO\|^API_[[:upper:]]\+=' .",
        "grep -rE '(TODO|KEY)=' .",
        "grep -rv nothing conf",
        r"grep -rE '^(\w+\s*)+=' .",
        "grep -r pw --include='*.yaml' .",
        "rg pw",
        "rg --hidden API_KEY",
        "git grep API_KEY",
        "find . -type f -exec grep KEY {} +",
        "find . -name '*.yaml' | xargs cat",
    ],
)
def test_it_would_show_a_secret(rule_for, command):
    assert rule_for(command) == "credentials"


@pytest.mark.parametrize(
    "command",
    [
        "cat src/*",
        "wc -l conf/*",
        "cp -r conf/* /tmp/copy",
        "tar czf /tmp/a.tgz conf/*",
        "grep TODO conf/*",
        "grep -r TODO .",
        "grep -r 'TODO|KEY' .",
        "grep -rw API .",
        "grep -rl KEY .",
        "grep -r KEY src",
        "grep -r API_KEY --exclude=.env .",
        "grep -r KEY --include='*.py' .",
        "git grep API_KEY -- . ':!.env'",
        "rg API_KEY",
        "rg -t py pw",
        "rg pw -g '!deploy/'",
        "make | rg pw",
    ],
)
def test_it_would_show_none(rule_for, command):
    assert rule_for(command) is None


def test_rg_passes_over_what_git_ignores(rule_for, workspace):
    subprocess.run(["git", "init", "-q", workspace], check=True)
    write(workspace, {".gitignore": "secrets.yaml\n"})
    assert rule_for("rg pw") is None
    assert rule_for("rg -u pw") == "credentials"


def test_a_secret_is_found_among_many_files(rule_for, workspace):
    write(workspace, {f"many/{n}.txt": "" for n in range(1500)} | {"many/id_rsa": ""})
    assert rule_for("cat many/*") == "credentials"
    assert rule_for("cat many/*.txt") is None


def test_a_long_line_is_searched_to_its_end(rule_for, workspace):
    write(workspace, {"credentials.json": "x" * 3000 + "client_email"})
    assert rule_for("grep -r client_email .") == "credentials"
    assert rule_for(r"grep -rE '(x+x+)+y$' .") is not None  # And in time.


def test_a_search_meets_the_users_rules_and_exceptions(rule_for, workspace):
    policy = "preset: standard\nrules: [{id: own, path: private/**}]\nallow: [{path: .env}]\n"
    write(workspace, {".handrail/policy.yaml": policy})
    assert rule_for("grep -r plans .") == "own"
    assert rule_for("grep -r API_KEY .") is None
