"""The scripts that hooks run are protected like the guard's own files."""

import json
import subprocess
import sys

import pytest

from tests.support.files import write
from tests.support.recording import command


def hooks(line):
    return json.dumps({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": line}]}]}})


@pytest.fixture(autouse=True)
def configured(workspace, home):
    agent = "---\nname: a\ndescription: A.\nhooks:\n  Stop:\n    - hooks:\n"
    files = {
        ".openhands/hooks.json": hooks("scripts/check.sh src/app.py; node_modules/.bin/lint"),
        "scripts/check.sh": '. "$(dirname "$0")/lib.sh"\n',
        "scripts/lib.sh": "",
        ".agents/plugins/p/.plugin/plugin.json": '{"name": "p"}',
        ".agents/plugins/p/hooks/hooks.json": hooks('python3 "$PLUGIN_ROOT/run.py"'),
        ".agents/agents/a.md": agent + "        - command: sh tools/agent.sh\n---\nHelp.\n",
    }
    write(workspace, files)
    write(home, {".openhands/hooks.json": hooks("~/bin/mine.sh")})


@pytest.mark.parametrize(
    "path",
    [
        "scripts/check.sh",
        "scripts/lib.sh",
        "tools/agent.sh",
        ".agents/plugins/p/run.py",
        ".agents/plugins/p/hooks/hooks.json",
        "~/bin/mine.sh",
    ],
)
def test_no_tool_may_change_one(call, rule_for, path):
    assert call("file_editor", command="create", path=path).rule == "guard-files"
    assert call("apply_patch", patch=f"*** Delete File: {path}\n").rule == "guard-files"
    for line in ("echo > {}", "rm {}", "mv {} old", "chmod -x {}", "sed -i d {}", "ln -sf a {}"):
        assert rule_for(line.format(path)) == "guard-files", line
    assert rule_for(f"cat {path}") is None


def test_nor_reach_one_through_its_folder(rule_for):
    denied = ["rm -r scripts", "mv scripts old", "rm scripts/*", "chmod -R 644 ."]
    denied += ["find . -name '*.sh' -delete", "rsync -a /tmp/new/ scripts/"]
    assert {rule_for(line) for line in denied} == {"guard-files"}
    allowed = ["touch scripts/new.sh src/app.py", "rm -rf node_modules *.sh", "chmod -R u+w ."]
    assert {rule_for(line) for line in allowed} == {None}


def test_a_change_of_configuration_counts_at_once(rule_for, workspace):
    assert rule_for("touch one.sh two.sh") is None
    write(workspace, {"scripts/lib.sh": "./one.sh"})
    assert rule_for("touch one.sh") == "guard-files"
    plugin = {".plugin/plugin.json": '{"name": "q"}', "hooks/hooks.json": hooks("./two.sh")}
    write(workspace / ".openhands/plugins/q", plugin)
    assert rule_for("touch two.sh") == "guard-files"


@pytest.mark.uninstrumented
def test_the_hook_does_without_the_loader_once_it_has_looked(rule_for, workspace):
    rule_for("touch a")
    main = "from handrail.hook_main import main; main()"
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", main, "pre-tool"],
        input=json.dumps(command("rm scripts/check.sh", working_dir=str(workspace))),
        capture_output=True,
        text=True,
    )
    assert "guard-files" in done.stdout
    assert "handrail.config" not in done.stderr
