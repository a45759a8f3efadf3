"""Fixtures for tests/ and conformance/: a temporary HOME, a project, the installed command."""

import contextlib
import gc
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from handrail.credentials.environment import MODEL_KEYS
from tests.support.scripted_model import ScriptedModel

BIN = Path(sys.executable).parent
STEERING = ("HANDRAIL_", "BEACON_", "OH_", "OPENHANDS_", "LLM_", "CLAUDE_", "XDG_", "OTEL_", "GIT_")
PROVIDERS = (
    "ANTHROPIC_",
    "OPENAI_",
    "GEMINI_",
    "GOOGLE_",
    "OPENROUTER_",
    "AZURE_",
    "AWS_",
    "VERTEX",
)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")
gc.set_threshold(20_000)  # as the command does


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """An empty HOME, and no variable that would steer Handrail."""
    path = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(STEERING + PROVIDERS) or name in MODEL_KEYS:
            monkeypatch.delenv(name)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("HOME", str(path))
    monkeypatch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")
    return path


@pytest.fixture
def project(tmp_path):
    """An empty folder outside any git repository."""
    path = tmp_path.resolve() / "project"
    path.mkdir()
    return path


@pytest.fixture
def handrail(project):
    """Runs the installed command, in `project` unless given `cwd`."""

    def run(*arguments, cwd=project, env=None, stdin=""):
        return subprocess.run(
            [BIN / "handrail", *map(str, arguments)],
            cwd=cwd,
            env={**os.environ, **(env or {})},
            input=stdin,
            capture_output=True,
            text=True,
            check=False,
        )

    return run


@pytest.fixture
def scripted(monkeypatch):
    """Serves a list of turns on loopback, and points the LLM_* variables at them."""
    with contextlib.ExitStack() as servers:

        def serve(*turns):
            model = servers.enter_context(ScriptedModel(list(turns)))
            monkeypatch.setenv("LLM_MODEL", "openai/gpt-4o")
            monkeypatch.setenv("LLM_BASE_URL", model.base_url)
            monkeypatch.setenv("LLM_API_KEY", "not-a-real-key-0123456789")
            return model

        yield serve
