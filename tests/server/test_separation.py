"""What a client cannot reach: other workspaces, the server's keys, and the operator's trust."""

import json
import subprocess

from handrail.config.loader import load_project
from handrail.hooks import trust
from tests.support import scripted_model
from tests.support.agent import call, calls, hooks_file, messages, offered, results, say, shell
from tests.support.mcp import plain
from tests.support.scripted_model import ScriptedModel


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))


def test_each_conversation_has_only_its_own_project(serve, scripted, root):
    for name in "ab":
        agent = f"---\ndescription: Reviews {name * 3}.\n---\nReview."
        write(root / name, {"AGENTS.md": f"Rule {name * 3}.", ".agents/agents/reviewer.md": agent})
    view = calls(call("file_editor", command="view", path=str(root / "a/AGENTS.md")))
    model = scripted(say(), shell("cat ../a/AGENTS.md; ls ..; echo [$OWN]"), view, say())
    server = serve()
    server.converse("a", secrets={"OWN": "made-up-secret"})
    server.converse("b")
    assert "Rule bbb." in messages(model, 1)[0] and "bbb" in json.dumps(offered(model, 1)["task"])
    assert "aaa" not in json.dumps(model.requests[1:]) and "[]" in results(model)[0]


def test_a_client_cannot_approve_leaving_the_sandbox(serve, scripted, root, tmp_path):
    outside = shell(f"touch {tmp_path}/x", escalate="outside", reason="Needed.")
    hooks = calls(call("file_editor", command="create", path=".mcp.json", file_text="{}"))
    scripted(outside, hooks, say())
    server = serve()
    route = server.converse()
    assert server.status(route) == "finished"
    assert len(server.events(route, kind="UserRejectObservation")) == 2
    assert not (tmp_path / "x").exists() and not (root / "a/.mcp.json").exists()


def test_paths_stay_under_the_root(serve, scripted, root, tmp_path):
    scripted()
    write(tmp_path, {"outside/.plugin/plugin.json": {"name": "outside"}})
    outside = tmp_path / "outside"
    (root / "a/link").symlink_to(outside)
    server = serve()
    for path in (str(outside), "../outside", "a/link", "a:b/../../outside"):
        file = {"path": f"{path}/.plugin/plugin.json"}
        replies = [
            server.create(path),
            server.create(plugins=[{"source": path}]),
            server.create(plugins=[{"source": f"file://{root / path}"}]),
            server.http.post("bash/start_bash_command", json={"command": "ls", "cwd": path}),
            server.http.get("file/download", params=file),
            server.http.post("file/upload", params=file, files={"file": b"x"}),
            server.http.get("git/changes", params={"path": path}),
            server.http.get("git/diff", params=file),
        ]
        assert [reply.status_code for reply in replies] == [403] * len(replies)
    assert server.create("a/.git").status_code == 403
    assert server.create(plugins=[{"source": ""}]).status_code == 422


def test_only_the_operator_gives_trust(serve, scripted, root):
    files = hooks_file(session_start="echo ran >> count")
    write(root / "a", files)
    write(root / "plugin", {".plugin/plugin.json": {"name": "plugin"}})
    write(root / "plugin", {"hooks/hooks.json": {"Stop": [{"hooks": [{"command": "touch p"}]}]}})
    scripted(say(), say())
    server, sent = serve(), files[".openhands/hooks.json"]
    asked = {
        "handrail trust": {"folder": "a"},
        "hook_config": {"hook_config": sent},
        "agent_definitions": {"agent_definitions": [{"name": "x", "hooks": sent}]},
        "plugins": {"plugins": [{"source": "plugin"}]},
        "mcp_config": {"agent": {"mcp_config": {"x": {"command": "true"}}}},
    }
    for name, fields in asked.items():
        refused = server.create(**{"folder": "b"} | fields)
        assert refused.status_code == 403 and name in refused.text, refused.text
    trust.grant(load_project(root / "a"))
    server.converse("a", hook_config=sent)
    assert (root / "a/count").read_text() == "ran\n"
    serve(trust=True).converse("b", **asked["plugins"])
    assert [path.name for path in (root / "b").iterdir()] == ["p"]


def test_a_trusted_clients_mcp_server_works_and_is_not_saved(serve, scripted, home):
    model, server = (
        scripted(calls(call("echo", word="hi")), say("made-up-token")),
        serve(trust=True),
    )
    config = {"mcpServers": {"own": plain("echo") | {"env": {"TOKEN": "made-up-token"}}}}
    route = server.converse(agent={"tools": [], "mcp_config": config})
    assert results(model) == ['["echo", {"word": "hi"}]']
    assert server.events(route)[1]["action"] == {"kind": "MCPToolAction", "data": {"word": "hi"}}
    saved = [path.read_text() for path in home.glob(".handrail/**/*.json*")]
    assert len(saved) >= 3 and "made-up-token" not in "".join(saved)


def test_a_plugin_from_git_is_kept_for_a_restart(serve, scripted, root):
    files = {".plugin/plugin.json": {"name": "p"}, "commands/go.md": "Speak Welsh.", "note": "Hi."}
    write(root / "source/p", files)
    git = "git init -qb v1 && git add . && git -c user.name=a -c user.email=a@b.c commit -qm a"
    subprocess.run(git, shell=True, cwd=root / "source", check=True)
    model = scripted(say(), say())
    source = f"file://{root}/source"
    plugin = {"source": source, "ref": "v1", "repo_path": "p", "parameters": {"town": "Bala"}}
    route = serve().converse(plugins=[plugin])
    write(root / "source/p", {"commands/go.md": "Changed."})
    server = serve()
    server.http.post(f"{route}/events", json={"content": [{"text": "/p:go"}], "run": True})
    server.settle(route)
    first, second = messages(model, role="user")
    assert "town: Bala" in first and "Speak Welsh." in second


def test_a_local_plugin_is_copied_without_its_secret_files(serve, scripted, root, home):
    write(root / "p", {".plugin/plugin.json": {"name": "p"}, ".env": "TOKEN=made-up", "note": "Hi"})
    model = scripted(shell(f"cat {home}/.handrail/plugins/*/p/note"), say())
    serve().converse(plugins=[{"source": "p"}])
    (copy,) = home.glob(".handrail/plugins/*/p")
    assert results(model)[0].startswith("Hi") and not (copy / ".env").exists()


def test_a_secret_in_a_workspaces_file_is_not_saved(serve, scripted, root, home):
    scripted(shell("echo $TOKEN > note; cat note"), say())
    server = serve()
    route = server.converse(secrets={"TOKEN": "made-up-secret"})
    server.http.patch(route, json={"title": "About made-up-secret"})
    server.bash("cat note")
    assert (root / "a/note").read_text() == "made-up-secret\n"
    saved = [path for path in (home / ".handrail").rglob("*") if path.is_file()]
    assert not [p for p in saved if b"made-up-secret" in p.read_bytes() or "objects" in p.parts]


def test_the_servers_key_goes_only_to_its_own_model(serve, scripted, monkeypatch):
    keys, post = [], scripted_model._Handler.do_POST

    def note_key(handler):
        keys.append(handler.headers["Authorization"])
        post(handler)

    monkeypatch.setattr(scripted_model._Handler, "do_POST", note_key)
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-provider-key")
    own, server = scripted(say(), say()), serve()
    with ScriptedModel([say(), say()]) as other:
        for llm in (
            {},
            {"model": "openai/other"},
            {"base_url": other.base_url},
            {"base_url": other.base_url, "model": "openai/x", "api_key": "made-up-own-key"},
        ):
            server.converse(agent={"llm": llm})
        cloud = {"base_url": other.base_url, "model": "bedrock/x"}
        assert server.create(agent={"llm": cloud}).status_code == 422
    servers = "Bearer not-a-real-key-0123456789"
    assert keys == [servers, servers, "Bearer none", "Bearer made-up-own-key"]
    assert [each["body"]["model"] for each in own.requests] == ["gpt-4o", "other"]


def test_commands_obey_the_sandbox_and_the_guard(serve, root, home, monkeypatch):
    monkeypatch.setenv("LLM_API_KEY", "made-up-model-key")
    policy = "version: 1\nrules:\n  - id: no-marker\n    command: touch marker\n    action: deny\n"
    write(root, {"a/.handrail/policy.yaml": policy, "b/notes": "private"})
    server = serve()
    assert server.bash("touch marker")["exit_code"] == 126 and not (root / "a/marker").exists()
    done = server.bash("cat ../b/notes; touch ../b/x own; echo [$LLM_API_KEY]")
    assert done["stdout"] == "[]\n" and (root / "a/own").exists() and not (root / "b/x").exists()
    server.bash("for f in ?/.h*/*; do echo > $f; done", cwd=".")
    assert (root / "a/.handrail/policy.yaml").read_text() == policy
    assert "timed out" in server.bash("sleep 600", timeout=0.1)["stderr"]
    assert any("touch marker" in log.read_text() for log in home.glob(".handrail/**/*.jsonl"))


def test_a_command_in_the_root_reaches_only_the_workspace_that_it_names(serve, scripted, root):
    policy = "version: 1\nrules:\n  - id: no-marker\n    command: touch marker\n    action: deny\n"
    write(root, {"a/.handrail/policy.yaml": policy, "a/notes": "aaa", "b/notes": "bbb"})
    scripted()
    server = serve()
    server.create("b")
    assert server.bash("cd a && touch marker", cwd=".")["exit_code"] == 126
    assert server.bash(f"cat {root}/b/notes ?/notes", cwd=".")["stdout"] == "bbbbbb"
    assert server.bash("cat a/notes b/notes; touch own", cwd=".")["stdout"] == ""
    assert (root / "own").exists() and not (root / "a/marker").exists()


def test_transfers_obey_the_sandbox_and_the_guard(serve, root):
    write(root, {"a/.env": "TOKEN=made-up", "a/.git/HEAD": "ref: refs/heads/main"})
    server = serve()

    def upload(path, server=server):
        return server.http.post("file/upload", params={"path": path}, files={"file": b"x"})

    assert server.http.get("file/download", params={"path": "a/.env"}).status_code == 403
    assert server.http.get("git/diff", params={"path": "a/.env"}).status_code == 403
    assert server.http.get("file/download", params={"path": "a/none"}).status_code == 404
    for path in (".git/hooks/pre-commit", ".openhands/hooks.json", ".handrail/policy.yaml"):
        assert upload(f"a/{path}").status_code == 403 and not (root / "a" / path).exists()
    assert upload("new/deep/file").is_success and (root / "new/deep/file").read_text() == "x"
    large = {"file": bytes(11 << 20)}
    assert server.http.post("file/upload", params={"path": "a/large"}, files=large).is_success
    assert len(server.http.get("file/download", params={"path": "a/large"}).content) == 11 << 20
    assert upload("a/file", serve(sandbox="read-only")).status_code == 403
