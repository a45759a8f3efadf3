import ast
import os
from pathlib import Path

import pytest

from handrail.agent import tools
from handrail.agent.workspace import Workspace, WorkspaceError
from tests.agent.tools.test_editor import edit
from tests.agent.tools.test_patch import patch
from tests.support.agent import call
from tests.support.files import write
from tests.support.trees import tree


@pytest.mark.parametrize(
    ("method", "made"),
    [
        ("read", edit("view")),
        ("list_folder", edit("view", ".")),
        ("write", edit("create", "new", file_text="x")),
        ("write", edit("str_replace", old_str="old", new_str="new")),
        ("read", patch("*** Delete File: f")),
        ("apply", patch("*** Add File: new", "+x")),
        ("run", call("glob", pattern="*")),
        ("run", call("grep", pattern="old")),
        ("spawn", call("terminal", command="touch new")),
    ],
)
def test_what_the_workspace_refuses_no_tool_does(use, project, monkeypatch, method, made):
    def refuse(*_, **__):
        raise WorkspaceError("Not in this workspace.")

    before = tree(write(project, {"f": "old\n"}))
    monkeypatch.setattr(Workspace, method, refuse)
    [result] = use(made)
    assert result.outcome == "failed" and result.text.endswith("Not in this workspace.")
    assert tree(project) == before


def test_no_tool_has_its_own_way_to_files_processes_or_the_environment():
    direct = """environ getenv expanduser open read_bytes read_text write_bytes write_text unlink
        mkdir stat is_dir is_file iterdir scandir realpath shutil tempfile Popen CommandRunner
        create_subprocess_exec create_subprocess_shell"""
    for source in Path(tools.__file__).parent.glob("*.py"):
        if source.name != "search_worker.py":  # a child process, which the workspace starts
            nodes = ast.walk(ast.parse(source.read_text()))
            used = {getattr(node, "attr", getattr(node, "id", "")) for node in nodes}
            assert not used & set(direct.split()), source.name


def test_tools_use_the_conversations_environment(use, tmp_path):
    home = write(tmp_path / "other-home", {"f": "there\n"})
    viewed, echoed = use(
        edit("view", "~/f"),
        call("terminal", command="echo $HOME; printenv PROMPT_COMMAND"),
        environment={"PATH": os.environ["PATH"], "HOME": str(home), "PROMPT_COMMAND": "echo no"},
    )
    assert viewed.text == "     1\tthere"
    assert echoed.text == f"{home}\n[Exit code 1]"


def test_a_missing_bash_is_named(use, tmp_path):
    [result] = use(call("terminal", command="true"), environment={"PATH": str(tmp_path)})
    assert result.text == "The terminal needs bash, and there is none on PATH."
