"""The scripts in `standalone` are copied into users' repositories, where Handrail may be absent."""

import ast
import hashlib
import sys
from pathlib import Path

import pytest

from handrail import standalone

FOLDER = Path(standalone.__file__).parent
RELEASED_ADAPTERS = {
    "claude_hook.py": "c6bd4bd5290ce4b28fdad75984256d72e3b0e9df7050537be402dcd73ffd4fb4",
    "cursor_hook.py": "7a7fb1dbc088bf888d4ddcc2fc306532ad57a023bd9cbc43c413c47582d6f832",
    "tool_rules.py": "26e24557912824b8e098a98a89f8eaafd20b1c1425a08a3f0221622fe9c34828",
}


@pytest.mark.parametrize("path", sorted(FOLDER.rglob("*.py")), ids=lambda path: path.name)
def test_a_script_imports_only_the_standard_library(path):
    imported = set()
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            imported.add("." * node.level + (node.module or ""))
    assert {name.partition(".")[0] for name in imported} <= sys.stdlib_module_names


@pytest.mark.parametrize("name", RELEASED_ADAPTERS)
def test_an_adapter_has_the_syntax_of_python_3_8(name):
    ast.parse((FOLDER / name).read_text(), feature_version=(3, 8))


@pytest.mark.parametrize(("name", "digest"), RELEASED_ADAPTERS.items())
def test_an_adapter_has_the_hash_that_users_lock_files_record(name, digest):
    """Before changing an adapter, teach `sync` and `convert` to replace the released one.

    `sync` restores a file only with its locked hash, and `convert` does not overwrite an adapter
    that another tool's conversion also owns.
    """
    assert hashlib.sha256((FOLDER / name).read_bytes()).hexdigest() == digest
