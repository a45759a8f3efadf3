"""Projects that hold the adapters of an earlier release still convert, sync and update."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from handrail.edits import File, apply
from handrail.ship import writing
from handrail.ship.convert import convert
from handrail.ship.hook_commands import adapter
from tests.ship.test_installing import add
from tests.support.files import write
from tests.support.setups import PLUGIN, claude_project, fire

RELEASED = Path(__file__).parents[1] / "cases/released_adapters"
ADAPTER = ".openhands/hooks/claude_hook.py"
CURRENT = adapter("claude_hook.py").data


def released_adapter(name):
    return File((RELEASED / f"{name}.txt").read_bytes())


@contextmanager
def as_released():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writing, "adapter", released_adapter)
        yield


@pytest.mark.parametrize("keep_lock", [True, False])
def test_convert_upgrades_an_adapter_that_two_tools_share(project, keep_lock):
    cursor_hooks = {"hooks": {"stop": [{"command": "true"}]}}
    write(claude_project(project), {".cursor/hooks.json": cursor_hooks})
    shutil.rmtree(project / ".claude/agents")  # without the lock, it would get each hook twice
    with as_released():
        for dialect in ("claude", "cursor"):
            apply(convert(project, dialect).plan)
    if not keep_lock:
        shutil.rmtree(project / ".handrail")
    for dialect in ("claude", "cursor"):
        outcome = convert(project, dialect)
        assert [item.reason for item in outcome.items if item.failed] == []
        apply(outcome.plan)
    for name in ("claude_hook.py", "cursor_hook.py", "tool_rules.py"):
        assert (project / ".openhands/hooks" / name).read_bytes() == adapter(name).data
    assert fire(project, tool="apply_patch", patch="*** Add File:  .env\n+x").denied


def test_an_edited_adapter_stays(project):
    with as_released():
        apply(convert(claude_project(project), "claude").plan)
    edited = (project / ADAPTER).read_text() + "# Mine.\n"
    outcome = convert(write(project, {ADAPTER: edited}), "claude")
    apply(outcome.plan)
    assert any(f"{ADAPTER} has your edits" in item.reason for item in outcome.items)
    assert (project / ADAPTER).read_text() == edited
    assert fire(project, command="git push --force").denied


@pytest.mark.parametrize("command", [("sync",), ("update", "--yes")])
def test_an_installed_package_gets_the_current_adapter(handrail, project, tmp_path, command):
    with as_released():
        add(project, claude_project(tmp_path / "team"))
    if command == ("sync",):
        shutil.rmtree(project / ".agents")
    assert handrail(*command).returncode == 0
    assert (project / ".agents/plugins/team/hooks/claude_hook.py").read_bytes() == CURRENT
    assert handrail("sync", "--check").returncode == 0


def test_an_old_adapters_hash_admits_no_other_file(handrail, project, tmp_path):
    name = "hooks/claude_hook.py"
    source = write(tmp_path / "team", {**PLUGIN, name: released_adapter("claude_hook.py").data})
    add(project, source)
    write(source, {name: "print('changed')"})
    shutil.rmtree(project / ".agents")
    assert "no longer gives" in handrail("sync").stderr
