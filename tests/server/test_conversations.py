"""Conversations on the server: requests, limits, sockets and restarts."""

import json
import os
import sys
from pathlib import Path

import httpx2
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from handrail.server import host, sockets
from handrail.server.settings import MAX_BODY, MAX_TEXT
from tests.support.agent import call, calls, eventually, messages, offered, results, say, shell
from tests.support.server import KEY, ServerProcess

ALWAYS = {"confirmation_policy": {"kind": "AlwaysConfirm"}}
WAITS = shell("until [ -e go ]; do sleep 0.02; done")


def listen(server, route, key=KEY, query=""):
    url = f"ws://{server.address}/sockets/events/{route.partition('/')[2]}{query}"
    socket = connect(url, proxy=None, max_size=None)
    return socket, json.dumps({"type": "auth", "session_api_key": key})


def test_all_but_the_health_checks_need_the_key(serve, scripted):
    scripted()
    server = serve()
    route = f"conversations/{server.create().json()['id']}"
    for key in ("", "wrong", "é".encode()):
        for path in (route, "conversations/search", "file/download?path=a/x", "nothing"):
            assert server.http.get(path, headers={"X-Session-API-Key": key}).status_code == 401
    assert httpx2.get(f"http://{server.address}/ready", trust_env=False).status_code == 200
    for path, key, code in ((route, "wrong", 4001), (route, None, 4001), ("a/b", KEY, 4004)):
        socket, greeting = listen(server, path, key)
        with socket, pytest.raises(ConnectionClosed) as closed:
            socket.send(greeting), socket.recv(30)
        assert closed.value.rcvd.code == code


def test_what_cannot_be_honoured_is_refused_by_name(serve, scripted, home):
    scripted()
    server = serve()
    cases = {
        "worktree": {"worktree": True},
        "max_budget_per_run": {"max_budget_per_run": 0},
        "PIN": {"secrets": {"PIN": "4711"}},
        "secrets.NUL": {"secrets": {"NUL": "made-up-value\0"}},
        "sandbox": {"sandbox": "off"},
        "trust": {"trust": True},
        "client_tools": {"client_tools": [{"name": "ui"}]},
        "stuck_detection_thresholds": {"stuck_detection_thresholds": {"monologue": 2}},
        "security_analyzer": {"security_analyzer": {"kind": "PatternSecurityAnalyzer"}},
        "filter_tools_regex": {"agent": {"filter_tools_regex": "^think$"}},
        "agent.kind": {"agent": {"kind": "ACPAgent"}},
        "teleport": {"agent": {"tools": [{"name": "teleport"}]}},
        "params.username": {
            "agent": {"tools": [{"name": "terminal", "params": {"username": "x"}}]}
        },
        "llm.extra_headers": {"agent": {"llm": {"extra_headers": {"X": "made-up-value"}}}},
        "base_url": {"agent": {"llm": {"base_url": "http://me:made-up-value@127.0.0.1/"}}},
        "secrets.A.kind": {"secrets": {"A": {"kind": "LookupSecret", "url": "made-up-value"}}},
        "hook_config": {"hook_config": {"pre_tool_use": "no list"}},
        "agent_definitions": {"agent_definitions": [{"name": "a", "permission_mode": "odd"}]},
    }
    for name, fields in cases.items():
        refused = server.create(**fields)
        assert refused.status_code == 422 and name in refused.text, (name, refused.text)
        assert "made-up-value" not in refused.text
    assert server.http.post("conversations", content=b"{").status_code == 422
    assert server.http.get("conversations/count").json() == 0
    assert not list(home.glob(".handrail/conversations/*"))


def test_a_tool_list_binds_the_agent_and_its_sub_agents(serve, scripted):
    model = scripted(calls(call("task", subagent_type="reader", prompt="Read.")), say(), say())
    reader = {"name": "reader", "system_prompt": "You read.", "tools": ["terminal", "grep"]}
    serve().converse(agent={"tools": [{"name": "grep"}]}, agent_definitions=[reader])
    assert {*offered(model, 0)} == {"grep", "task", "think", "finish"}
    assert {*offered(model, 1)} == {"grep", "think", "finish"}
    assert "You read." in messages(model, 1, "system")[0]


def test_sub_agents_can_be_switched_off(serve, scripted):
    model = scripted(say())
    serve().converse(agent_settings={"enable_sub_agents": False})
    assert {"task", "delegate", "terminal"} & {*offered(model)} == {"terminal"}


def test_a_question_shows_every_argument(serve, scripted, root):
    (root / "a/f").write_text("x x")
    edit = {"command": "str_replace", "path": "f", "old_str": "x", "replace_all": True}
    scripted(calls(call("file_editor", **edit)))
    server = serve()
    asked = server.events(server.converse(**ALWAYS))[-1]
    assert asked["action"]["data"] == edit and asked["summary"].startswith("Calls file_editor")


def test_a_replay_stands_in_for_any_model(serve, tmp_path):
    (script := tmp_path / "turns.json").write_text(json.dumps([shell("echo hi"), say()]))
    server = serve(replay=script)
    route = server.converse(agent={"llm": {"model": "openai/x", "api_key": "made-up-own-key"}})
    assert server.events(route)[1]["action"]["command"] == "echo hi"
    assert server.status(route) == "finished"


def test_a_message_that_waits_is_delivered_once_after_a_restart(serve, scripted, root, home):
    model, server = scripted(shell("echo ran >> count"), say(), say()), serve()
    route = server.converse(**ALWAYS)

    def send(text, **fields):
        server.http.post(f"{route}/events", json={"content": [{"text": text}], **fields})

    send(f"One {KEY}.")
    saved = next(home.glob(".handrail/*/*/server.json")).read_text()
    assert "One [REDACTED]." in saved  # at once, as kill -9 needs
    server = serve()
    send("Two.")
    server.http.post(f"{route}/run")
    assert server.settle(route) == "finished" and (root / "a/count").read_text() == "ran\n"
    server = serve()
    send("Three.", run=True)
    server.settle(route)
    assert messages(model, role="user") == ["Go.", "One [REDACTED].\n\nTwo.", "Three."]


def test_a_rejection_ends_the_step_and_a_message_is_no_yes(serve, scripted, root):
    two = calls(*(call("terminal", command=f"touch {name}") for name in "xy"))
    model, server = scripted(two, say()), serve()
    route = server.converse(**ALWAYS)
    server.http.post(f"{route}/events", json={"content": [{"text": "Wait."}], "run": True})
    assert server.status(route) == "waiting_for_confirmation"
    server.http.post(f"{route}/events/respond_to_confirmation", json={"accept": False})
    assert server.status(route) == "idle" and len(model.requests) == 1
    late = server.http.post(f"{route}/events/respond_to_confirmation", json={"accept": True})
    assert late.status_code == 409
    server.http.post(f"{route}/run")
    assert server.settle(route) == "finished" and "Wait." in messages(model, role="user")
    assert os.listdir(root / "a") == []


def test_a_sub_agents_question_is_shown_and_can_be_rejected(serve, scripted, root):
    task = calls(call("task", subagent_type="bash-runner", prompt="Touch."))
    model, server = scripted(task, shell("touch x"), say()), serve()
    route = server.converse(**ALWAYS)
    if server.events(route)[-1]["tool_name"] == "task":
        server.http.post(f"{route}/run")
        server.settle(route)
    assert "touch x" in server.events(route)[-1]["tool_call"]["arguments"]
    server.http.post(f"{route}/events/respond_to_confirmation", json={"accept": False})
    assert server.status(route) == "idle" and not (root / "a/x").exists()
    assert server.events(route, kind="UserRejectObservation") and len(model.requests) == 2


def test_limits_answer_413_and_429(serve, scripted, root):
    scripted(WAITS, say(), say())
    server = serve(max_runs=1)
    assert server.http.post("conversations", content=bytes(MAX_BODY + 1)).status_code == 413
    chunks = iter([bytes(MAX_BODY), b" "])
    assert server.http.post("conversations", content=chunks).status_code == 413
    running, other = server.begin(), f"conversations/{server.create('b').json()['id']}"
    long = {"content": [{"text": "x" * (MAX_TEXT + 1)}]}
    assert server.http.post(f"{other}/events", json=long).status_code == 413
    server.http.post(f"{other}/events", json={"content": [{"text": "Go."}]})
    assert server.http.post(f"{other}/run").status_code == 429
    assert server.http.post(f"{running}/run").status_code == 409
    (root / "a/go").touch()
    server.settle(running)
    assert server.http.post(f"{other}/run").is_success and server.settle(other) == "finished"


def test_a_socket_resends_what_was_missed_and_takes_messages(serve, scripted):
    scripted(say("First."), say("Second."))
    server = serve()
    route = server.converse()
    _, answer = server.events(route)
    query = f"?resend_mode=since&after_timestamp={answer['timestamp']}"
    socket, greeting = listen(server, route, query=query)
    with socket:
        socket.send(greeting)
        assert json.loads(socket.recv(30))["key"] == "full_state"
        assert json.loads(socket.recv(30)) == answer
        socket.send(json.dumps({"role": "user", "content": [{"text": "More."}], "run": True}))
        live = []
        while (event := json.loads(socket.recv(30))).get("key") != "full_state":
            live += [event] * (event["kind"] == "MessageEvent")
    assert live == server.events(route)[2:] and len(live) == 2


def test_a_client_that_falls_behind_is_cut_off_and_the_run_goes_on(serve, scripted, monkeypatch):
    scripted(say())
    server = serve()
    route = f"conversations/{server.create().json()['id']}"
    socket, greeting = listen(server, route)
    with socket:
        socket.send(greeting), socket.recv(30)
        monkeypatch.setattr(sockets, "MAX_BACKLOG", 0)
        server.http.post(f"{route}/events", json={"content": [{"text": "Go."}], "run": True})
        assert server.settle(route) == "finished"
        with pytest.raises(ConnectionClosed) as closed:
            socket.recv(30)
    assert closed.value.rcvd.code == 1013


def test_idle_conversations_are_closed_and_reopen_with_their_secrets(serve, scripted, monkeypatch):
    monkeypatch.setattr(host, "MAX_OPEN", 1)
    model, server = scripted(say(), say(), shell("echo ${#A}"), say()), serve()
    first = server.converse(secrets={"A": "made-up-secret"})
    server.converse("b")
    assert first.partition("/")[2] not in server._state.host.manager.by_id
    server.http.post(f"{first}/events", json={"content": [{"text": "More."}], "run": True})
    assert server.settle(first) == "finished" and results(model)[0].startswith("14")


def test_a_restart_keeps_questions_and_asks_for_lost_keys(serve, scripted, root):
    scripted(shell("touch x"), say())
    server = serve()
    waiting = server.converse(**ALWAYS)
    agent = {"llm": {"model": "anthropic/claude-sonnet-5-5", "api_key": "made-up-own-key"}}
    empty = server.create("b", agent=agent).json()["id"]
    before = server.events(waiting)

    server = serve()
    assert server.events(waiting) == before and server.status(waiting) == "waiting_for_confirmation"
    server.http.post(f"{waiting}/confirmation_policy", json={"policy": {"kind": "NeverConfirm"}})
    server.http.post(f"{waiting}/events/respond_to_confirmation", json={"accept": False})
    assert server.status(waiting) == "idle" and not (root / "a/x").exists()

    def send():
        return server.http.post(f"conversations/{empty}/events", json={"content": [{"text": "Hi"}]})

    assert send().status_code == 424 and "LLM_API_KEY" in send().text
    assert server.create("b", agent=agent, conversation_id=empty).status_code == 200
    assert send().is_success


def test_a_damaged_conversation_hides_no_other(serve, scripted, home):
    scripted(say(), say())
    server = serve()
    damaged, _ = server.converse(), server.converse("b")
    server = serve()
    with (home / ".handrail" / damaged / "events.jsonl").open("a") as file:
        file.write("{\n")
    listed = server.http.get("conversations/search").json()["items"]
    assert [each["execution_status"] for each in listed] == ["finished", "error"]
    assert "is damaged" in server.events(damaged)[0]["detail"]
    assert server.http.delete(damaged).is_success


def test_a_killed_server_runs_no_call_twice_and_hides_its_key(scripted, root):
    model = scripted(shell("echo ran >> count; sleep 600"), say())
    program = Path(sys.executable).with_name("handrail")
    with ServerProcess(program, root) as server:
        assert KEY.encode() not in Path(f"/proc/{server.process.pid}/environ").read_bytes()
        http = httpx2.Client(headers={"X-Session-API-Key": KEY}, timeout=60, trust_env=False)
        start = {
            "workspace": {"working_dir": "a"},
            "initial_message": {"content": [{"text": "Go"}]},
        }
        route = f"{server.url}/api/conversations"
        route += "/" + http.post(route, json=start).json()["id"]
        eventually((root / "a/count").exists)
        server.kill()
        server.start()
        assert http.get(route).json()["execution_status"] == "paused"
        http.post(f"{route}/run")
        eventually(lambda: http.get(route).json()["execution_status"] == "finished")
        http.close()
        assert server.stop() == 0
    assert (root / "a/count").read_text() == "ran\n" and "not run again" in results(model)[0]
