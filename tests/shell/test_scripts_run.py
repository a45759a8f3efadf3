"""Which script files a command line runs."""

import os

import pytest

from handrail.shell.scripts import scripts_run
from tests.support.files import write


@pytest.fixture
def found(project):
    write(project, {"bin/a.sh": "", "bin/a.py": "", "bin/a.js": "", "src/app.py": ""})

    def relative(command, **options):
        return [os.path.relpath(p, project) for p in scripts_run(command, str(project), **options)]

    return relative


@pytest.mark.parametrize(
    ("command", "scripts"),
    [
        ("bin/a.sh src/app.py", ["bin/a.sh"]),
        ("./missing.sh", ["missing.sh"]),
        ('bash -euo pipefail "$OPENHANDS_PROJECT_DIR/bin/a.sh"', ["bin/a.sh"]),
        ('"${CLAUDE_PROJECT_DIR:-.}"/bin/a.sh', ["bin/a.sh"]),
        ('"$(git rev-parse --show-toplevel)/bin/a.sh"', ["bin/a.sh"]),
        ("cd bin && timeout 5 env A=1 sh a.sh", ["bin/a.sh"]),
        ("sh -ec '. bin/a.sh; python3 -u bin/a.py'", ["bin/a.sh", "bin/a.py"]),
        ("sh < bin/a.sh", ["bin/a.sh"]),
        ("uv run --with rich bin/a.py", ["bin/a.py"]),
        ("uv --directory bin run python a.py", ["bin/a.py"]),
        ("python -m bin.a", ["bin/a.py"]),
        ("npx -y tsx bin/a.js", ["bin/a.js"]),
        ("deno run -A bin/a.js", ["bin/a.js"]),
        ("python3 x/claude_hook.py 'bash bin/a.sh'", ["x/claude_hook.py", "bin/a.sh"]),
        ("ruff check src/app.py; python -m pytest src/app.py; cat bin/a.sh", []),
        ("python -c 'print(1)' src/app.py; $NOBODY/a.sh; echo '", []),
    ],
)
def test_scripts_are_told_from_arguments(found, command, scripts):
    assert found(command) == scripts


def test_shell_scripts_are_followed_once(found, project):
    source = 'here=$(cd "$(dirname "$0")" && pwd)\n. "$here/b.sh"\n'
    write(project, {"bin/a.sh": source, "bin/b.sh": "python ${BASH_SOURCE%/*}/a.py; bin/a.sh"})
    assert found("bin/a.sh") == ["bin/a.sh", "bin/b.sh", "bin/a.py"]


def test_a_given_variable_outlives_a_search_for_its_value(found, project):
    command = 'for p in a b; do :; done; export PLUGIN_ROOT="$p"; "$PLUGIN_ROOT"/a.sh'
    assert found(command, variables={"PLUGIN_ROOT": f"{project}/bin"}) == ["bin/a.sh"]


def test_local_imports_count_on_request(found, project):
    files = {"a.py": "import os, b\nfrom lib import c", "b.py": "", "lib/c.py": ""}
    write(project / "bin", files | {"a.js": "require('./b')", "b.js": ""})
    assert found("python bin/a.py") == ["bin/a.py"]
    assert found("python bin/a.py", imports=True) == ["bin/a.py", "bin/b.py", "bin/lib/c.py"]
    assert found("node bin/a.js", imports=True) == ["bin/a.js", "bin/b.js"]
