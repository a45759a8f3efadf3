"""The scripts in `standalone` are copied into users' repositories, where Handrail may be absent."""

import ast
import sys
from pathlib import Path

import pytest

from handrail import standalone

FOLDER = Path(standalone.__file__).parent


@pytest.mark.parametrize("path", sorted(FOLDER.rglob("*.py")), ids=lambda path: path.name)
def test_a_script_imports_only_the_standard_library(path):
    imported = set()
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            imported.add("." * node.level + (node.module or ""))
    assert {name.partition(".")[0] for name in imported} <= sys.stdlib_module_names


@pytest.mark.parametrize("name", ["claude_hook.py", "cursor_hook.py", "tool_rules.py"])
def test_an_adapter_has_the_syntax_of_python_3_8(name):
    ast.parse((FOLDER / name).read_text(), feature_version=(3, 8))
