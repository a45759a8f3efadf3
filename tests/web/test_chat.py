"""Chat, through the requests that its page makes."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

from handrail.agent.models.choice import ModelChoice, load_choice
from tests.support.agent import call, calls, eventually, hooks_file, say, shell
from tests.support.files import write
from tests.support.twin_calls import COMMAND, twin_turns


def replaying(serve, project, *turns, **options):
    write(project, {"turns.json": json.dumps(turns)})
    return serve(replay=project / "turns.json", **options)


def shown(entries):
    return "".join(entry["html"] for entry in entries)


def test_an_untrusted_project_runs_nothing_until_its_list_is_agreed_to(serve, project, handrail):
    write(project, hooks_file(SessionStart="touch started"))
    server = replaying(serve, project, say())
    listed = handrail("trust", "--dry-run").stdout.strip()
    assert "touch started" in server.text("/chat")
    assert "read the list and trust it" in server.post("/chat", text="Go")["error"]

    write(project, hooks_file(SessionStart="touch started other"))
    assert "has changed" in server.post("/trust", shown=listed)["error"]
    assert not (project / "started").exists()

    server.post("/trust", shown=handrail("trust", "--dry-run").stdout.strip())
    server.until(server.post("/chat", text="Go")["location"], "idle")
    assert (project / "started").exists()


def test_without_a_model_the_page_offers_to_save_one(serve, home):
    server = serve()
    assert "Choose a model" in server.text("/chat")
    assert "No model is configured" in server.post("/chat", text="Go")["error"]
    assert "needs a key" in server.post("/model", model="anthropic/some-model")["error"]

    server.post("/model", model="anthropic/some-model", api_key="not-a-real-key")

    page = server.text("/chat")
    assert "anthropic/some-model" in page and "Choose a model" not in page
    again = server.text("/chat", model="")
    assert 'value="anthropic/some-model"' in again and "not-a-real-key" not in page + again
    assert (home / ".handrail/model.json").stat().st_mode & 0o077 == 0


def test_errors_about_the_model_name_the_form_and_no_flag(serve):
    server = serve()
    errors = [server.post("/chat", text="Go")["error"]]
    errors += [server.post("/model", model=name)["error"] for name in ("anthropic/a", "vllm/b")]
    assert all("model settings" in each and not re.search("LLM_|--", each) for each in errors)


def test_a_saved_key_is_kept_for_its_host_alone_and_overrides_are_named(serve, monkeypatch):
    server, here, there = serve(), "http://127.0.0.1:1/v1", "http://127.0.0.1:2/v1"
    server.post("/model", model="vllm/a", base_url=here, api_key="made-up")
    server.post("/model", model="vllm/b", base_url=here)
    assert (
        "is for http://127.0.0.1:1"
        in server.post("/model", model="vllm/b", base_url=there)["error"]
    )
    assert "error" in server.post("/model", model="vllm/b", base_url="https://127.0.0.1:1/v1")
    assert load_choice() == ModelChoice("vllm/b", here, "made-up")
    server.post("/model", model="vllm/b", base_url=there, forget_key="on")
    assert load_choice() == ModelChoice("vllm/b", there)

    assert "overrides" not in server.text("/chat", model="")
    monkeypatch.setenv("LLM_API_KEY", "also-made-up")
    assert "LLM_API_KEY</code>, which overrides" in server.text("/chat", model="")


def test_plan_mode_changes_nothing_and_says_so(serve, project):
    create = calls(call("file_editor", command="create", path="new", file_text="a"))
    server = replaying(serve, project, create, say())
    chat = server.post("/chat", text="Go", approvals="plan")["location"]
    assert "Plan mode is read-only" in shown(server.until(chat, "idle"))
    assert "sandbox read-only" in server.text(chat) and not (project / "new").exists()


def test_a_message_too_late_to_steer_gets_a_turn_of_its_own(serve, project):
    server = replaying(serve, project, say("Answered."))
    chat = server.post("/chat", text="!until [ -e go ]; do sleep 0.02; done")["location"]
    server.post(chat, text="And then this")
    (project / "go").touch()
    assert "Answered." in shown(server.until(chat, "idle"))


def test_an_answer_counts_for_one_call_and_the_controls_steer_the_rest(serve, project):
    touches = (shell(f"touch {name}") for name in ("first", "second", "third"))
    server = replaying(serve, project, *touches, say(), say("A summary."))
    chat = server.post("/chat", text="Go")["location"]
    first = server.question(chat)
    for text in ("/undo", "!ls"):
        assert "must wait" in server.post(chat, text=text)["error"]
    server.post(f"{chat}/answer", call=first, answer="approve")

    assert (
        "no longer waiting" in server.post(f"{chat}/answer", call=first, answer="approve")["error"]
    )

    server.until(chat, "asking")
    server.post(f"{chat}/stop")
    assert "Stopped" in shown(server.until(chat, "idle"))
    assert (project / "first").exists() and not (project / "second").exists()

    server.post(f"{chat}/approvals", approvals="never")
    server.post(chat, text="Go on")
    server.until(chat, "idle")
    assert (project / "third").exists()
    server.post(f"{chat}/condense")
    assert "A summary." in shown(server.until(chat, "idle"))


def test_a_conversation_from_the_terminal_is_shown_resumed_and_given_back(serve, project, handrail):
    server = replaying(serve, project, say("An answer."))
    run = ("run", "--headless", "--replay", "turns.json")
    assert handrail(*run, "-t", "From the terminal").returncode == 0
    assert "From the terminal" in server.text("/chat")
    assert "An answer." in shown(server.until("/chat/last", "saved"))

    chat = server.post("/chat/last", text="From the page")["location"]
    both = shown(server.until(chat, "idle"))
    assert both.count("From the terminal") == both.count("From the page") == 1
    assert "open in another process" in handrail(*run, "--last").stderr

    server.post(f"{chat}/close")
    seen = server.client.get(f"{chat}/changes").json()
    assert handrail(*run, "--last", "-t", "Back there").returncode == 0
    news = server.text(f"{chat}/changes", view=seen["view"], after=seen["revision"])
    assert "Back there" in news and "From the page" not in news


def test_a_conversation_that_this_server_is_closing_is_not_said_to_be_elsewhere(serve, project):
    write(project, hooks_file(SessionEnd="touch ending; sleep 0.3"))
    server = replaying(serve, project, say(), trust=True)
    server.until(chat := server.post("/chat", text="Go")["location"], "idle")
    with ThreadPoolExecutor() as pool:
        pool.submit(server.post, f"{chat}/close")
        eventually((project / "ending").exists)
        news = pool.submit(server.text, f"{chat}/changes")
        assert server.post(chat, text="Again") == {}
        assert json.loads(news.result())["state"] != "elsewhere"


def test_the_menu_starts_no_server_before_there_is_a_conversation(serve, project):
    write(project, {".mcp.json": {"mcpServers": {"a": {"command": "touch", "args": ["started"]}}}})
    serve(trust=True).post("/complete/commands")
    assert not (project / "started").exists()


def test_parallel_sub_agents_each_get_a_lane_under_their_call(serve, project):
    spawn = calls(call("delegate", command="spawn", ids=["a", "b"]))
    work = calls(call("delegate", command="delegate", tasks={"a": "Task A", "b": "Task B"}))
    server = replaying(serve, project, spawn, work, say("Seen."), say("Seen."), say("All done."))
    entries = server.until(server.post("/chat", text="Go")["location"], "idle")

    def parents(text):
        return [entry["parent"] for entry in entries if text in entry["html"]]

    [lane_a], [lane_b] = parents("Task A"), parents("Task B")
    assert lane_a != lane_b and entries[lane_a]["parent"] == entries[lane_b]["parent"]
    assert "delegate a, b" in entries[entries[lane_a]["parent"]]["html"]
    assert parents("All done.") == [None]


def test_an_approval_says_that_a_file_would_be_deleted_or_moved(serve, project):
    write(project, {"old.txt": "kept\n", "here.txt": "a\n"})
    move = "*** Update File: here.txt\n*** Move to: there.txt\n@@\n-a\n+b"
    patch = f"*** Begin Patch\n*** Delete File: old.txt\n{move}\n*** End Patch"
    server = replaying(serve, project, calls(call("apply_patch", patch=patch)))
    question = shown(server.until(server.post("/chat", text="Go")["location"], "asking"))
    assert "old.txt (deleted)" in question and "-kept" in question
    assert re.search(r"here.txt → \S*there.txt", question) and "+b" in question


def test_a_message_that_a_hook_refuses_stays_on_the_page(serve, project):
    write(project, hooks_file(UserPromptSubmit="echo Not today >&2; exit 2"))
    server = replaying(serve, project, say(), trust=True)
    page = shown(server.until(server.post("/chat", text="My long message")["location"], "idle"))
    assert "My long message" in page and "Not today" in page


def test_bad_requests_are_refused_with_their_cause(serve, project):
    server = replaying(serve, project, say())
    assert "empty" in server.post("/chat", text=" ")["error"]
    assert "must be one of" in server.post("/chat", text="Go", approvals="maybe")["error"]
    assert "object of strings" in server.post("/chat", text=["Go"])["error"]
    assert "object of strings" in server.client.post("/chat", content=b"\xff{").json()["error"]
    assert "2 MiB" in server.post("/chat", text="x" * 2**21)["error"]
    assert "No saved conversation" in server.post("/chat/unknown", text="Go")["error"]
    assert "PNG" in server.post("/chat", text="See", images="bm90IGFuIGltYWdl")["error"]
    assert "Did you mean /undo?" in server.post("/chat", text="/udno")["error"]
    assert "not open" in server.post("/chat/unknown/stop")["error"]


def test_calls_with_the_same_id_and_title_each_get_their_own_events(serve, project):
    server = replaying(serve, project, *twin_turns(project))
    chat = server.post("/chat", text="Go")["location"]

    def containing(text):
        entries = server.client.get(f"{chat}/changes").json()["entries"]
        return [entry["id"] for entry in entries if text in entry["html"]]

    def approve(output):
        [asked] = eventually(lambda: containing('class="approval"'))
        server.post(f"{chat}/answer", call=server.question(chat), answer="approve")
        assert eventually(lambda: containing(output)) == [asked]
        return asked

    asked = [approve("progress-1"), approve("progress-2")]
    (project / "go").touch()
    asked.append(approve("result-3"))
    server.until(chat, "idle")
    server.post(chat, text="Again")
    asked.append(approve("result-4"))
    entries = server.until(chat, "idle")

    assert sorted(asked) == containing(COMMAND)
    assert [containing(f"result-{run}") for run in (1, 2, 3, 4)] == [[each] for each in asked]
    first, second, *main = (entries[each]["parent"] for each in asked)
    [delegation] = containing("delegate a, b")
    assert first != second and main == [None, None]
    assert entries[first]["parent"] == entries[second]["parent"] == delegation
