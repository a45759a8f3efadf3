import json

import pytest

from tests.support.files import git, write


@pytest.fixture
def repository(tmp_path):
    """Makes a repository with one commit."""

    def make(name, files=None):
        root = write(tmp_path / name, {"README": f"{name}\n", **(files or {})})
        git(root, "init", "-q")
        git(root, "add", "-A")
        git(root, "commit", "-qm", "First")
        return root

    return make


@pytest.fixture
def replay(tmp_path):
    """Saves turns, and returns their file."""

    def save(*turns):
        (path := tmp_path / "turns.json").write_text(json.dumps(turns))
        return path

    return save
