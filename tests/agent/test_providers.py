import json
import os

import pytest

from handrail import HandrailError
from handrail.agent.models.choice import (
    ModelChoice,
    choose_model,
    resolve_endpoint,
    save_choice,
    subagent_choice,
)
from handrail.agent.models.providers import PROVIDERS
from handrail.credentials.environment import MODEL_KEYS
from tests.agent.tools.test_editor import PIXEL
from tests.support import providers
from tests.support.agent import call, calls, of_type, say
from tests.support.extras import run_without
from tests.support.files import write

KEY = "not-a-real-key-0123456789"
WIRES = [
    ("anthropic/claude-sonnet-4-5", providers.anthropic, "/v1/messages", '"cache_control"'),
    ("gemini/gemini-2.5-pro", providers.google, ":streamGenerateContent", providers.SIGNATURE),
    ("openai/responses/gpt-5", providers.responses, "/responses", '"function_call_output"'),
    ("openai/gpt-4o", providers.chat, "/chat/completions", '"tool_call_id": "call_1"'),
    ("openrouter/openai/gpt-4o", providers.chat, "/chat/completions", '"openai/gpt-4o"'),
]


@pytest.mark.parametrize(("name", "reply", "path", "mark"), WIRES, ids=[row[0] for row in WIRES])
def test_each_provider_streams_calls_counts_and_survives_a_cut(
    converse, project, name, reply, path, mark
):
    write(project, {"AGENTS.md": "THE RULES"})
    cut = reply(command="touch from-a-cut-stream")[: -2 if reply is providers.anthropic else -1]
    seen = []
    with providers.EventServer(cut, reply(command="echo $((6*7))x"), reply("Hello.")) as server:
        conversation = converse(model=name, base_url=server.url, api_key=KEY, on_event=seen.append)
        result = conversation.run("Go.")

    assert (result.status, result.message) == ("finished", "Hello.")
    assert [delta.text for delta in of_type(seen, "delta")] == ["He", "llo."]
    assert len(of_type(seen, "retry")) == 1 and not (project / "from-a-cut-stream").exists()
    request = server.requests[-1]
    assert path in request["path"] and KEY in str(request["headers"])
    assert all(text in json.dumps(request["body"]) for text in ("THE RULES", "42x", mark))
    usage = result.usage
    assert (usage.input_tokens, usage.cache_read_tokens, usage.output_tokens) == (200, 1800, 20)
    assert 0 < usage.cost_usd < 0.01


def test_a_call_keeps_its_arguments_when_llama_cpp_gives_it_no_item_id(converse, project):
    created, added, delta, completed = providers.responses(command="touch ran")
    added["item"]["call_id"] = added["item"].pop("id")
    with providers.EventServer(
        [created, added, delta, completed], providers.responses("Ok.")
    ) as server:
        converse(model="openai/responses/local", base_url=server.url).run("Go.")
    assert (project / "ran").exists()


def test_an_earlier_reply_goes_back_with_the_type_that_llama_cpp_requires(converse):
    with providers.EventServer(providers.responses("Olá."), providers.responses("Ok.")) as server:
        conversation = converse(model="openai/responses/local", base_url=server.url)
        conversation.run("One.")
        assert conversation.run("Two.").message == "Ok."
    replies = [i for i in server.requests[-1]["body"]["input"] if i.get("role") == "assistant"]
    assert replies == [{"type": "message", "role": "assistant", "content": "Olá."}]


def test_retries_wait_as_long_as_the_provider_asks_and_then_give_up(converse, scripted):
    def busy(status, seconds):
        return {"status": status, "headers": {"Retry-After": seconds}}

    model = scripted(
        busy(429, "1"), busy(500, "0"), say(), *[busy(503, "0")] * 6, busy(429, "9000")
    )
    seen = []
    conversation = converse(on_event=seen.append)
    assert conversation.run("One.").status == "finished"
    assert [retry.seconds for retry in of_type(seen, "retry")] == [1, 0]
    assert model.requests[1]["time"] >= model.requests[0]["time"] + 1
    assert conversation.run("Two.").message.startswith("Gave up after 6 tries")
    assert conversation.run("Three.").message.startswith("Asked to wait 9000 s")


def test_a_deprecated_model_is_a_notice_and_no_python_warning(converse, scripted, recwarn):
    scripted(say())
    conversation = converse(model="anthropic/claude-sonnet-4-5")
    conversation.run("Hi.")
    assert "has deprecated it" in of_type(conversation.events, "notice")[0].text
    assert not [each for each in recwarn if "deprecated by" in str(each.message)]


def test_an_image_reaches_the_model_and_one_that_it_refuses_is_dropped(converse, scripted, project):
    write(project, {"shot.png": PIXEL})
    view = calls(call("file_editor", command="view", path="shot.png"))
    model = scripted(view, {"status": 400, "error": "image input is not supported"}, say())
    assert converse().run("Look.").status == "finished"
    assert ["data:image/png;base64," in str(each) for each in model.requests] == [
        False,
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("model", "base_url", "name", "wire", "url"),
    [
        ("openai/gpt-5", None, "gpt-5", "responses", "https://api.openai.com/v1"),
        ("claude-opus-4-1", None, "claude-opus-4-1", "anthropic", "https://api.anthropic.com"),
        ("anthropic/c", "http://localhost:1/v1/", "c", "anthropic", "http://localhost:1"),
        ("ollama/qwen3:8b", "http://localhost:1", "qwen3:8b", "chat", "http://localhost:1/v1"),
        ("deepseek/d", None, "d", "chat", "https://api.deepseek.com"),
        ("groq/openai/o", None, "openai/o", "chat", "https://api.groq.com/openai/v1"),
        ("openhands/responses/o", None, "o", "responses", "https://llm-proxy.app.all-hands.dev"),
        ("bedrock/converse/us.b", None, "us.b", "bedrock", ""),
        ("vertex_ai/claude-c", None, "claude-c", "anthropic", ""),
        ("litellm_proxy/a/b", "http://localhost:1", "a/b", "chat", "http://localhost:1"),
        (
            "Qwen/Qwen3-8B",
            "http://localhost:1/v1",
            "Qwen/Qwen3-8B",
            "chat",
            "http://localhost:1/v1",
        ),
    ],
)
def test_names_mean_what_openhands_users_expect(model, base_url, name, wire, url):
    found = resolve_endpoint(ModelChoice(model, base_url, KEY), {})
    assert (found.name, found.wire, found.url) == (name, wire, url)


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        (ModelChoice("acme/big"), "LLM_BASE_URL"),
        (ModelChoice("openai/m", "localhost:8000"), "should look like"),
        (ModelChoice("openai/m", None, "“key”"), "no key has"),
    ],
)
def test_an_unusable_choice_says_why(choice, cause):
    with pytest.raises(HandrailError, match=cause):
        resolve_endpoint(choice, {})


def sent_to(server):
    return str([{**each, "headers": each["headers"].items()} for each in server.requests])


def test_a_key_goes_only_where_it_was_meant_for(monkeypatch, home):
    saved = ModelChoice("anthropic/a", None, KEY)
    save_choice(saved)
    assert (home / ".handrail/model.json").stat().st_mode & 0o777 == 0o600
    assert choose_model(environment=os.environ) == saved
    assert choose_model("anthropic/b", environment=os.environ).api_key == KEY
    assert choose_model("openai/b", environment=os.environ).api_key is None
    assert choose_model(base_url="http://localhost:1", environment=os.environ).api_key is None
    assert subagent_choice(saved, "openai/b").api_key is None
    monkeypatch.setenv("LLM_MODEL", "openai/from-the-environment")
    assert choose_model(environment=os.environ).model == "openai/from-the-environment"


def test_a_server_without_the_responses_api_gets_chat_completions(converse, scripted):
    scripted(say(), {"status": 400, "error": "Function tools need /v1/responses"})
    conversation = converse(model="openhands/gpt-6.1-sol")
    assert conversation.run("One.").status == "finished"
    assert "trying chat completions" in of_type(conversation.events, "notice")[-1].text
    # The advice keeps the prefix, since openai/ would take the key to OpenAI.
    assert conversation.run("Two.").message.endswith(" openhands/responses/gpt-6.1-sol.")


def test_llm_api_key_is_only_for_the_provider_of_llm_model():
    environment = {"LLM_MODEL": "openhands/a", "LLM_API_KEY": KEY}
    assert choose_model("openhands/b", environment=environment).api_key == KEY
    with pytest.raises(HandrailError, match="only to the provider that LLM_MODEL names"):
        resolve_endpoint(choose_model("deepseek/b", environment=environment), environment)


@pytest.mark.parametrize("model", ["bedrock/a", "vertex_ai/a"])
def test_a_cloud_gets_its_own_credentials_and_another_server_does_not(model):
    environment = {"AWS_BEARER_TOKEN_BEDROCK": "from-aws"}
    assert resolve_endpoint(ModelChoice(model, None, KEY), environment).api_key != KEY
    other = resolve_endpoint(ModelChoice(model, "http://localhost:1"), environment)
    assert (other.api_key, other.is_providers_own) == (None, False)


def test_every_providers_key_is_kept_from_the_agents_shell():
    assert {name for each in PROVIDERS.values() for name in each.key_variables} <= MODEL_KEYS


def test_a_missing_extra_is_named():
    done = run_without("boto3", "run", "--headless", "-t", "Hi.", "--model", "bedrock/a")
    assert done.returncode == 2 and "needs the `bedrock` extra" in done.stderr


@pytest.mark.parametrize(
    ("name", "reply"),
    [row[:2] for row in WIRES] + [(f"{each}/m", providers.chat) for each in ("azure", "deepseek")],
)
def test_a_providers_variables_are_not_sent_to_another_server(converse, monkeypatch, name, reply):
    for vendor in (
        "ANTHROPIC",
        "OPENAI",
        "GEMINI",
        "GOOGLE",
        "OPENROUTER",
        "AZURE_OPENAI",
        "DEEPSEEK",
    ):
        for variable in ("API_KEY", "AD_TOKEN", "AUTH_TOKEN", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"{vendor}_{variable}", KEY)
        monkeypatch.setenv(f"{vendor}_CUSTOM_HEADERS", f"X-Gateway-Key: {KEY}")
    with providers.EventServer(reply("Hello.")) as server:
        assert converse(model=name, base_url=server.url).run("Go.").status == "finished"
    assert KEY not in sent_to(server)


@pytest.mark.parametrize(
    ("base_url", "own_url", "url", "key"),
    [
        (None, "", "https://api.openai.com/v1", KEY),
        ("https://API.openai.com/v1/", "", "https://API.openai.com/v1", KEY),
        ("http://api.openai.com/v1", "", "http://api.openai.com/v1", None),
        ("https://api.openai.com.example/v1", "", "https://api.openai.com.example/v1", None),
        ("https://api.openai.com@example.com", "", "https://api.openai.com@example.com", None),
        (None, "http://proxy/a/v1", "http://proxy/a/v1", KEY),
        ("http://proxy/a", "http://proxy/a/v1/", "http://proxy/a", KEY),
        ("http://proxy/b/v1", "http://proxy/a/v1", "http://proxy/b/v1", None),
    ],
)
def test_a_providers_key_goes_to_its_address_or_its_own_base_url(base_url, own_url, url, key):
    environment = {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": own_url}
    found = resolve_endpoint(ModelChoice("openai/gpt-4o", base_url), environment)
    assert (found.url, found.api_key) == (url, key)


def test_a_providers_base_url_variable_does_not_redirect_a_saved_key():
    found = resolve_endpoint(
        ModelChoice("openai/a", None, KEY), {"OPENAI_BASE_URL": "http://proxy"}
    )
    assert found.url == "https://api.openai.com/v1"


def test_another_model_with_another_key_does_not_go_to_the_saved_address():
    save_choice(ModelChoice("openai/local", "http://localhost:1", "local"))
    assert choose_model("openai/gpt-4o", None, KEY, environment={}).base_url is None
    assert choose_model(None, None, KEY, environment={}).base_url == "http://localhost:1"


LOCAL, OWN_KEY = "http://localhost:1", "the-saved-key"


@pytest.mark.parametrize(
    ("saved_key", "usual", "model", "expected"),
    [
        (None, "openai/gpt-4o", None, (None, KEY)),
        (None, "", "openai/other", (LOCAL, KEY)),
        (None, "openai/gpt-4o", "openai/local", (LOCAL, None)),
        (OWN_KEY, "openai/gpt-4o", "openai/local", (LOCAL, OWN_KEY)),
        (OWN_KEY, "openai/local", "openai/other", (LOCAL, KEY)),
        (OWN_KEY, "", "openai/gpt-4o", (None, KEY)),
        (OWN_KEY, "", "anthropic/a", (None, KEY)),
    ],
)
def test_llm_api_key_goes_to_the_address_of_the_model_that_it_was_set_with(
    saved_key, usual, model, expected
):
    save_choice(ModelChoice("openai/local", LOCAL, saved_key))
    found = choose_model(model, environment={"LLM_MODEL": usual, "LLM_API_KEY": KEY})
    assert (found.base_url, found.api_key) == expected


def test_a_key_given_with_a_model_passes_a_saved_server_that_needs_none():
    save_choice(ModelChoice("openai/local", LOCAL))
    assert choose_model("openai/gpt-4o", None, KEY, environment={}).base_url is None


@pytest.mark.parametrize("provider", ["deepseek", "openrouter", "litellm_proxy"])
def test_openais_headers_do_not_follow_its_client_to_another_provider(
    converse, monkeypatch, provider
):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"Authorization: Bearer {KEY}\nX-Gate: {KEY}")
    monkeypatch.setenv("OPENAI_ORG_ID", KEY)
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", OWN_KEY)
    with providers.EventServer(providers.chat("Hello.")) as server:
        monkeypatch.setenv(f"{provider.upper()}_API_BASE", server.url)
        for name in ("LLM_BASE_URL", "LLM_API_KEY"):
            monkeypatch.delenv(name, raising=False)
        assert converse(model=f"{provider}/openai/gpt-4o").run("Go.").status == "finished"
    assert KEY not in sent_to(server) and f"Bearer {OWN_KEY}" in sent_to(server)
