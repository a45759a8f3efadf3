"""Starting `handrail web`, and talking to it as its page does."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx2

BROWSER_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def send(page, text):
    """Send `text` from the message box, and wait until it has been taken."""
    page.get_by_label("Message").fill(text)
    page.keyboard.press("Enter")
    page.wait_for_url("**/chat/*")
    page.locator("#composer:not([aria-busy])").wait_for(state="attached")


def fits(page):
    for width in (1280, 375):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width


class Visitor:
    """`url` holds the token. `client` sends that, and `anonymous` does not."""

    def __init__(self, url):
        self.url = url
        self.origin, self.token = url.split("/?token=")
        plain = {"base_url": self.origin, "trust_env": False, "verify": False, "timeout": 60}
        self.anonymous = httpx2.Client(**plain)
        self.client = httpx2.Client(**plain, headers={"Authorization": f"Bearer {self.token}"})

    def link(self, path):
        return f"{self.origin}{path}{'&' if '?' in path else '?'}token={self.token}"

    def text(self, path, **query):
        return self.client.get(path, params=query).raise_for_status().text

    def post(self, path, **fields):
        return self.client.post(path, json=fields).json()

    def until(self, chat, state):
        """Wait for a conversation to reach `state`, and return all its entries."""
        news = self.client.get(f"{chat}/changes").json()
        while news["state"] != state:
            news = self.client.get(f"{chat}/changes?wait&after={news['revision']}").json()
        return self.client.get(f"{chat}/changes").json()["entries"]

    def question(self, chat):
        """Wait for a question, and return the key of its call."""
        shown = "".join(entry["html"] for entry in self.until(chat, "asking"))
        return re.search(r'name="call" value="(.*?)"', shown)[1]

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.anonymous.close()
        self.client.close()


class Server(Visitor):
    """The installed command, at the address that it printed."""

    def __init__(self, project, *options, env=None):
        program = Path(sys.executable).with_name("handrail")
        opening = [] if env and "BROWSER" in env else ["--no-open"]
        self.process = subprocess.Popen(
            [program, "web", "--port", "0", *opening, *map(str, options)],
            cwd=project,
            env={**os.environ, **(env or {})},
            stdout=subprocess.PIPE,
            text=True,
            # Tests that a shell runs in the background would pass on an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        super().__init__(self.process.stdout.readline().strip())

    def __exit__(self, *failure):
        super().__exit__()
        self.process.terminate()
        self.process.communicate(timeout=30)
