import pytest

from handrail.agent.attachments import attach, complete, mention
from handrail.agent.policies import GuardPolicies
from tests.support.files import git, write
from tests.support.workspace import unconfined

PNG = b"\x89PNG\r\n\x1a\n"


@pytest.fixture
def attached(project, tmp_path):
    workspace = unconfined(project, tmp_path / "output")
    return lambda text: attach(text, workspace, GuardPolicies(project, trusted=False).with_default)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Fix @a.py, (@a.py:12) and @a.py's test.", ["a.py"]),
        ("@\"my notes.md\" @'a.py'", ["my notes.md", "a.py"]),
        (r"@my\ notes.md?", ["my notes.md"]),
        (mention("my notes.md"), ["my notes.md"]),
        ("me@a.py @property @types/node @app.route('/a.py') @ @. @...", []),
        ("`@a.py`\n```py\n@a.py\n```\n~~~\n@a.py", []),
    ],
)
def test_what_counts_as_a_mention(attached, project, text, names):
    write(project, {"a.py": "x\n", "my notes.md": "y\n"})
    found = attached(text)
    assert found.paths == [str(project / name) for name in names]
    assert not found.notes


def test_files_folders_and_images_are_attached(attached, project):
    write(project, {"src/a.py": "é\r\n".encode("utf-16"), "shot": PNG, "long": "line\n" * 9000})
    found = attached("@src/a.py @src @shot @long")
    assert found.text.startswith('<attachment path="src/a.py">\n     1\té\n</attachment>')
    assert f"{project}/src/\na.py\n" in found.text
    assert found.images == ["data:image/png;base64,iVBORw0KGgo="]
    assert found.notes == ["Only the start of @long was attached. The agent can read on."]


def test_what_cannot_be_attached_is_said(attached, project, tmp_path):
    files = {"private/x": "made-up", "blob": b"\0\1\2" * 9, "huge": PNG + bytes(4 * 2**20)}
    write(project, files | {".handrail/policy.yaml": "rules: [{path: private/**}]"})
    (project / "link").symlink_to(write(tmp_path, {"outside": "made-up"}) / "outside")
    found = attached("@private/x @link @blob @huge @src/typo.py")
    causes = ["the guard", "out of the project", "binary", "3.75 MiB", "does not exist"]
    assert all(cause in note for cause, note in zip(causes, found.notes, strict=True))
    assert "made-up" not in found.text
    assert not found.paths


@pytest.mark.parametrize("in_git", [True, False])
def test_completion_ranks_names_before_folders_before_scattered_letters(project, in_git):
    names = ["src/loop.py", "src/main_loop.py", "loops/x", "out/loop.o"]
    write(project, dict.fromkeys(names, "") | {".gitignore": "out/\n"})
    if in_git:
        git(project, "init", "-q")
    assert complete(project, "Loop") == ["loops/", "src/loop.py", "src/main_loop.py", "loops/x"]
    assert complete(project, "src/") == names[:2]
    assert complete(project, "smlp") == ["src/main_loop.py"]
    assert complete(project, "") == ["loops/", "out/", "src/"]
