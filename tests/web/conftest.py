"""A real `handrail web`, and a real Chromium to look at it."""

import asyncio
import os
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import pytest
import uvicorn

from handrail.agent.manager import ConversationManager
from handrail.agent.options import ConversationOptions
from handrail.record.log import log_path
from handrail.web.auth import AuthKeys, AuthMiddleware
from handrail.web.scanner import Scanner
from handrail.web.server import create_app
from handrail.web.site import Site
from tests.support.web import BROWSER_FLAGS, Server, Visitor

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
REQUIRED = os.environ.get("HANDRAIL_REQUIRE_BROWSER") == "1"  # now: each test clears HANDRAIL_*


@pytest.fixture
def launch(project):
    """Starts the installed command."""
    with ExitStack() as servers:
        yield lambda *options, env=None: servers.enter_context(Server(project, *options, env=env))


@pytest.fixture
def serve(project):
    """Serves the same pages on loopback from a thread, which spares each test the imports."""
    with ExitStack() as servers:

        def start(log=None, read_only=False, **options):
            options = ConversationOptions(project=project, **options)
            return servers.enter_context(in_thread(Site(options, log or log_path(), read_only)))

        yield start


@contextmanager
def in_thread(site):
    keys, manager, scanner = AuthKeys(), ConversationManager(), Scanner()
    app = AuthMiddleware(create_app(site, manager, scanner), keys)
    server = uvicorn.Server(uvicorn.Config(app, lifespan="off", ws="none", log_config=None))
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/?token={keys.token}"

    async def run():
        serving = asyncio.create_task(server.serve([listener]))
        while not server.should_exit:
            await asyncio.sleep(0.05)
        await manager.close_all()
        await serving

    with closing(scanner), ThreadPoolExecutor() as pool, Visitor(url) as visitor:
        running = pool.submit(asyncio.run, run())
        try:
            yield visitor
        finally:
            server.should_exit = True
            running.result()


@pytest.fixture(scope="module")
def browser():
    """For one module: while Playwright is up, no other test could start an event loop."""
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if not program:
        (pytest.fail if REQUIRED else pytest.skip)("The browser tests need chromium on PATH.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=BROWSER_FLAGS)


@pytest.fixture
def page(browser):
    """Fails its test on a script error, or on anything that the security policy had to stop."""
    complaints = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", complaints.append)
        page.on("console", lambda m: "Security Policy" in m.text and complaints.append(m.text))
        yield page
    assert complaints == []
