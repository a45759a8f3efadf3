"""`handrail test` leaves the project as it found it, whatever its hooks do."""

import os
import signal
import subprocess

import pytest

from handrail.check.testing.runner import run_cases
from handrail.check.testing.shield import Overlay
from handrail.config.runtimes import SDK
from tests.support.files import git, write
from tests.support.hooks import hooks_file
from tests.support.trees import tree

CASE = "- {edit: app.py, output: done, expect: allow}\n"
FORMATTER = """
set -e
[ "$(cat app.py) $(cat notes) $(cat linked)" = "uncommitted untracked outside" ]
[ "$(cat .venv/tool node_modules/tool)" = tooltool ] && [ ! -e made ]
path=$(sed 's/.*"path":"\\([^"]*\\)".*/\\1/')
for file in "$path" "$OPENHANDS_PROJECT_DIR/notes" .venv/tool node_modules/tool linked absolute
do echo formatted > "$file"; done
[ "$(cat app.py)" = formatted ]
chmod 700 notes; touch made; rm -r .handrail
if [ -e .git ]; then
  git add -A; git -c user.name=a -c user.email=a@example.com commit -qm a; git branch new
fi
"""


@pytest.fixture(params=["overlay", "copy"])
def method(request, monkeypatch):
    if request.param == "copy":
        monkeypatch.setattr(Overlay, "works", lambda _: False)


def set_up(root, command, event, cases):
    outside = write(root.parent / "outside", {"file": "outside", "packages/tool": "tool"})
    files = {"app.py": "uncommitted", "notes": "untracked", ".venv/tool": "tool"}
    files |= {".gitignore": ".venv/\nnode_modules\n"} | hooks_file(command, event)
    write(root, files | {".handrail/tests/a.yaml": f"version: 1\ncases:\n{cases}"})
    (root / "linked").symlink_to("../outside/file")
    (root / "absolute").symlink_to(root / "notes")
    (root / "node_modules").symlink_to(outside / "packages")


def failures(root):
    return [(one.failures, one.notes) for one in run_cases(root, [SDK], trusted=True)]


@pytest.mark.parametrize("kind", ["plain", "repository", "worktree"])
def test_hooks_see_everything_and_change_nothing(tmp_path, method, kind):
    root = main = write(tmp_path.resolve() / "a, b", {"app.py": "committed"})
    if kind != "plain":
        git(main, "init")
        git(main, "add", ".")
        git(main, "commit", "-m", "First")
    if kind == "worktree":
        git(main, "worktree", "add", root := main.with_name("second"))
    set_up(root, FORMATTER, "PostToolUse", CASE * 2)
    before = tree(tmp_path)
    assert failures(root) == [((), ())] * 2
    assert tree(tmp_path) == before


def test_a_scratch_tree_has_the_installed_tools_and_no_way_back(project, method):
    git(project, "init")
    command = """set -e; [ -z "$(git status --porcelain)" ]; cat .venv/tool node_modules/tool
    for file in .venv/tool absolute linked; do cat $file; echo formatted > $file; done"""
    set_up(project, command, "Stop", "- {event: Stop, tree: clean, expect: allow}")
    before = tree(project.parent)
    assert failures(project) == [((), ())]
    assert tree(project.parent) == before


@pytest.mark.parametrize("case", ["", ", tree: clean"])
def test_a_path_that_is_spelled_out_leads_behind_the_shield(home, monkeypatch, method, case):
    root = home.resolve() / "work"
    monkeypatch.setenv("PROJECT", str(root))
    folders = f'{root} ~/work "$HOME/work" ${{HOME}}/work $PROJECT'
    script = f"set -e; for each in {folders}; do cat $each/notes; echo new > $each/notes; done"
    git(write(root, {"format.sh": script}), "init")
    set_up(root, f"{script}; sh format.sh", "Stop", f"- {{event: Stop, expect: allow{case}}}")
    before = tree(root)
    assert failures(root) == [((), ())]
    assert tree(root) == before


def test_ctrl_c_leaves_nothing_behind(project, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("scratch")
    os.mkfifo(started := tmp_path_factory.mktemp("signals") / "started")
    set_up(project, f"echo formatted > app.py; echo > {started}; sleep 60", "PostToolUse", CASE)
    before = tree(project)
    environment = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(["handrail", "test", "--trust"], cwd=project, env=environment) as process:
        started.read_text()
        process.send_signal(signal.SIGINT)
    assert (process.returncode != 0, tree(project), os.listdir(scratch)) == (True, before, [])
