import asyncio
import contextlib

import pytest
from click.testing import CliRunner

from handrail.cli import handrail as cli
from tests.support.mcp import Held, shared_site


@pytest.fixture
def site():
    return shared_site()


@pytest.fixture
def mcp(project, monkeypatch):
    """`handrail mcp` in this process, which has imported the library already."""
    monkeypatch.chdir(project)
    return lambda *arguments: CliRunner().invoke(cli, ["mcp", *arguments], catch_exceptions=False)


@pytest.fixture
def connect(project):
    """Writes its arguments to .mcp.json, if any, and connects to the project's servers."""
    with asyncio.Runner() as runner, contextlib.ExitStack() as pools:

        def hold(timeout=120, **entries):
            held = Held(runner, project, entries)
            pools.callback(lambda: runner.run(held.pool.close()))
            return held.ready(timeout)

        yield hold
