from pathlib import Path

import pytest

from handrail.agent.tools.search_worker import find
from tests.support.agent import call
from tests.support.files import git, write

FILES = {
    ".gitignore": "built/\n",
    "built/out.py": "Greet\n",
    "src/a.py": "import os\ndef greet(): ...\n",
    "src/web/b.ts": "Greet()\n",
    "notes é.txt": "greet\r\n".encode("utf-16"),
    "blob.bin": b"greet\0",
}


def test_glob_and_grep_skip_what_git_ignores(use, project):
    git(write(project, FILES), "init", "-q")
    git(project / "src/web", "init", "-q")  # as a submodule is
    braces, anywhere, any_case, exact = use(
        call("glob", pattern="src/**/*.{py,ts}"),
        call("glob", pattern="*.py"),
        call("grep", pattern="gre+t"),
        call("grep", pattern="Greet", path="src", include="*.{py,ts}"),
    )
    assert braces.text == "src/a.py\nsrc/web/b.ts"
    assert anywhere.text == "src/a.py"
    assert any_case.text.split("\n")[::2] == ["notes é.txt", "src/a.py", "src/web/b.ts"]
    assert exact.text == "src/web/b.ts\n  1: Greet()"


def test_outside_git_results_are_bounded_and_mistakes_are_named(use, project):
    write(project, {f"f{number:03}": "" for number in range(150)} | {"node_modules/a": ""})
    many, broken, absent = use(
        call("glob", pattern="*"), call("grep", pattern="("), call("glob", pattern="*", path="no")
    )
    assert many.text.endswith("f099\n[Only the first 100 files. Narrow the search.]")
    assert "not a regular expression" in broken.text
    assert "does not exist" in absent.text


def test_pages_reach_every_match(use, project):
    write(project, {"a": "hit\n" * 250, "b": "hit\n"})
    first, second, names = use(
        call("grep", pattern="hit"),
        call("grep", pattern="hit", offset=200),
        call("glob", pattern="*", offset=1),
    )
    assert "\n  200: hit\n[More matches follow. Go on with offset 200," in first.text
    assert second.text.split("\n  ") == [
        "a",
        *(f"{n}: hit" for n in range(201, 250)),
        "250: hit\nb",
        "1: hit",
    ]
    assert names.text == "b"


def test_context_lines_keep_their_indentation_and_a_long_line_shows_its_match(use, project):
    write(project, {"a": "0\n1\n hit\nhit\n  4\n5\n", "b": f"{'x' * 900}hit{'y' * 900}"})
    [found] = use(call("grep", pattern="hit", context=1))
    long = f"…{'x' * 80}hit{'y' * 156}…"
    assert found.text == f"a\n  2- 1\n  3:  hit\n  4: hit\n  5-   4\nb\n  1: {long}"


@pytest.mark.parametrize("in_git", [True, False])
def test_the_native_search_misses_nothing_that_the_pattern_matches(project, in_git):
    lines = {"crlf": "a\r\nÉté end\r\n", "wide": "été end\n".encode("utf-16"), "out/x": "été end"}
    write(project, lines | {".gitignore": "out/\n", ".gitattributes": "* binary\n"})
    (project / "link").symlink_to("crlf")
    if in_git:
        git(project, "init", "-q")
    for pattern in ("été", "end$", r"^\w+ end\b", r"\u00e9t", r"(?i)ÉTÉ", r"end\Z|end$"):
        found = {Path(file).name for file, _ in find(project, None, pattern, 0)}
        assert found == {"crlf", "wide"}, pattern
    assert list(find(project / "out", None, "end", 0)) == [(f"{project}/out/x", {1: "1: été end"})]


def test_a_tracked_file_is_searched_though_ignored(project):
    git(write(project, FILES), "init", "-q")
    git(project, "add", "-f", "built/out.py")
    assert [file for file, _ in find(project, "*.py", "Greet", 0)] == [f"{project}/built/out.py"]
