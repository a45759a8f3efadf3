"""Who the server answers, how it starts and how it ends."""

import json
import signal
import socket
import time

import psutil
import pytest

from handrail.web import auth
from tests.support.agent import hooks_file, say, shell
from tests.support.files import write

VIEWS = ("/configuration", "/activity", "/overview")


def test_nothing_is_served_without_the_token(serve, project):
    server = serve()
    for path in ("/", "/chat", "/stamp", "/chat/x/changes", "/?token=wrong", "/?token=é", *VIEWS):
        refusal = server.anonymous.get(path, headers={"Accept": "text/html"})
        assert refusal.status_code == 401
        assert "handrail web" in refusal.text and str(project) not in refusal.text
    assert server.anonymous.post("/chat", json={"text": "Hi"}).status_code == 401
    # The page for a missing file runs the script that would store a wrong token over the good one.
    assert server.anonymous.get("/static/missing?token=wrong").status_code == 401
    assert server.anonymous.get("/static/base.css").status_code == 200


def test_the_cookie_reads_and_cannot_act(serve):
    server = serve()
    cookie = server.anonymous.get(server.url).headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=Lax" in cookie and server.token not in cookie
    assert server.anonymous.get("/chat").status_code == 200
    assert server.anonymous.post("/trust", json={}).status_code == 401


def test_other_hosts_and_origins_are_refused_even_with_the_token(serve):
    server = serve()

    def status(**headers):
        return server.client.post("/trust", headers=headers).status_code

    assert status(Origin=server.origin) == 200
    assert status(Host="localhost:9000", Origin="http://localhost:9000") == 200  # a tunnel
    for host in ("example.invalid", "localhost.example.invalid", "127.0.0.1.example.invalid:80"):
        assert status(Host=host) == 403
    for origin in ("https://example.invalid", "http://127.0.0.1:1", "null"):
        assert status(Origin=origin) == 403

    for response in (server.client.get("/chat"), server.anonymous.get("/chat")):
        policy = response.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy


def test_the_browser_is_sent_to_loopback_with_a_ticket_that_works_once(launch, tmp_path):
    write(tmp_path, {"browser": '#!/bin/sh\necho "$1" > "$0.part" && mv "$0.part" "$0.url"\n'})
    server = launch(env={"BROWSER": str(tmp_path / "browser")})
    while not (tmp_path / "browser.url").exists():
        time.sleep(0.02)
    opened = (tmp_path / "browser.url").read_text().strip()
    assert server.token not in opened
    assert server.anonymous.get(opened).headers["Location"] == f"/?token={server.token}"
    assert server.anonymous.get(opened).status_code == 401

    sockets = psutil.Process(server.process.pid).net_connections("tcp")
    assert [each.laddr.ip for each in sockets if each.status == "LISTEN"] == ["127.0.0.1"]


def test_a_ticket_that_no_browser_used_expires(monkeypatch):
    monkeypatch.setattr(auth, "TICKET_SECONDS", 0)
    keys = auth.AuthKeys()
    assert not keys.redeem(keys.ticket)


def test_read_only_serves_three_views_and_no_action(launch, project):
    skill = "---\ndescription: Marks\ntriggers: [go]\n---\n!`touch ran`"
    write(project, {".agents/skills/mark/SKILL.md": skill, **hooks_file(SessionStart="touch ran")})
    server = launch("--read-only", "--trust")
    assert server.client.get("/").headers["Location"].endswith("/activity")
    for path in VIEWS:
        shown = server.text(path)
        assert 'href="/chat' not in shown and 'method="post"' not in shown
    for path in (
        "/chat",
        "/launch",
        "/trust",
        "/model",
        "/mcp/add",
        "/mcp/remove",
        "/mcp/test",
        "/repair",
    ):
        assert "--read-only" in server.post(path)["error"]
    assert "<b>mark</b>" in server.text("/configuration/activation", prompt="go")
    assert not (project / "ran").exists()


def test_a_port_in_use_is_named(handrail):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = handrail("web", "--no-open", "--port", port)
    assert (result.returncode, result.stdout) == (2, "")
    assert f"Port {port} is in use" in result.stderr


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_stopping_closes_the_conversations(launch, project, ending):
    turns = [shell("sleep 600 & echo $! > child"), shell("touch never"), say()]
    write(project, {"turns.json": json.dumps(turns), **hooks_file(SessionEnd="touch ended")})
    server = launch("--trust", "--sandbox", "off", "--replay", "turns.json")
    chat = server.post("/chat", text="Go")["location"]
    server.post(f"{chat}/answer", call=server.question(chat), answer="approve")
    while "touch never" not in server.until(chat, "asking")[-1]["html"]:
        time.sleep(0.02)
    child = psutil.Process(int((project / "child").read_text()))

    server.process.send_signal(ending)

    assert server.process.wait(30) == 0
    assert (project / "ended").exists() and not (project / "never").exists()
    assert not child.is_running() or child.status() == psutil.STATUS_ZOMBIE
