"""What must hold on each wire format, with the bodies that its providers really send."""

import asyncio
import json

import genai_prices
import pytest

from handrail.agent.events import Call, Prompted, Replied, Text, ToolFinished, Usage
from handrail.agent.models.base import ContextWindowError, ModelError, Request, ToolSpec
from handrail.agent.models.choice import ModelChoice, resolve_endpoint
from handrail.agent.models.remote import RemoteModel
from tests.support import providers
from tests.support.agent import of_type
from tests.support.providers import SIGNATURE

KEY = "not-a-real-key-0123456789"
CLAUDE, GEMINI = "anthropic/claude-sonnet-4-5", "gemini/gemini-2.5-pro"
GPT_5, GPT_4 = "openai/gpt-5", "openai/gpt-4o"
PROXIED = "openhands/claude-sonnet-4-5"
REPLIES = {
    CLAUDE: providers.anthropic,
    GEMINI: providers.google,
    GPT_5: providers.responses,
    GPT_4: providers.chat,
    PROXIED: lambda *text, **more: providers.chat(*text, **more, signed=True),
}
HELLO = Request("Be brief.", [Prompted("Hello.")])
each_wire = pytest.mark.parametrize("model", REPLIES)


def error(status, message, /, **fields):
    return status, {"error": {"message": message, **fields}}


def ask(model, *answers, request=HELLO, pages=None):
    """The reply or the error, the bodies that were sent, the progress, and the model."""

    async def reply():
        try:
            return await remote.reply(request, progress.append)
        except ModelError as failure:
            return failure
        finally:
            await remote.close()

    with providers.EventServer(*answers, pages=pages) as server:
        endpoint = resolve_endpoint(ModelChoice(model, server.url, KEY), {})
        remote, progress = RemoteModel(endpoint), []
        return asyncio.run(reply()), [each["body"] for each in server.requests], progress, remote


@each_wire
def test_a_refused_key_is_named_and_neither_shown_nor_tried_again(model):
    refusal = error(401, f"Incorrect API key provided: {KEY}", type="authentication_error")
    if model == GEMINI:
        why = [{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"}]
        refusal = error(400, "API key not valid.", code=400, status="INVALID_ARGUMENT", details=why)
    failure, sent, *_ = ask(model, refusal)
    assert "refused the key" in str(failure) and "LLM_API_KEY" in str(failure)
    assert KEY not in str(failure) and len(sent) == 1


@each_wire
def test_a_rate_limit_is_retried_where_the_user_sees_it(model):
    busy = error(429, "Too many tokens per minute.", type="rate_limit_error")
    reply, sent, progress, _ = ask(model, busy, REPLIES[model]("Hello."))
    assert reply.text == "Hello." and sent[0] == sent[1]
    assert ["HTTP 429" in each.reason for each in of_type(progress, "retry")] == [True]


@each_wire
def test_a_cut_stream_is_not_a_reply(model):
    cut = REPLIES[model]("Half a")[: -2 if model == CLAUDE else -1]
    reply, _, progress, _ = ask(model, cut, REPLIES[model]("Whole."))
    assert reply.text == "Whole." and len(of_type(progress, "retry")) == 1


@pytest.mark.parametrize(
    ("model", "status", "message"),
    [
        (CLAUDE, 400, "prompt is too long: 210000 tokens > 200000 maximum"),
        (
            CLAUDE,
            400,
            "input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000",
        ),
        (GEMINI, 400, "The input token count (2000000) exceeds the maximum number of tokens"),
        (GPT_5, 400, "Your input exceeds the context window of this model."),
        (GPT_4, 400, "This model's maximum context length is 128000 tokens."),
        (PROXIED, 400, "litellm.ContextWindowExceededError: litellm.BadRequestError: Too much."),
        (PROXIED, 500, f"litellm.APIError: {'from a fallback: ' * 30} Input is too long."),
    ],
)
def test_an_overflow_asks_for_condensing(model, status, message):
    failure, sent, *_ = ask(model, error(status, message))
    assert isinstance(failure, ContextWindowError) and len(sent) == 1


@pytest.mark.parametrize("model", [PROXIED, "openhands/gpt-6.1-sol"])
@pytest.mark.parametrize(
    "answer",
    [
        error(429, "Budget has been exceeded! Current cost: 10.2, Max budget: 10.0"),
        error(429, "Team=a is over its limit.", type="budget_exceeded"),
    ],
)
def test_a_spent_budget_is_not_retried(model, answer):
    failure, sent, *_ = ask(model, answer)
    assert type(failure) is ModelError and answer[1]["error"]["message"][:20] in str(failure)
    assert len(sent) == 1


@each_wire
def test_the_cost_is_the_list_price_of_new_cached_and_output_tokens(model):
    reply, _, _, remote = ask(model, REPLIES[model]("Hello."))
    used = genai_prices.Usage(input_tokens=1000, cache_read_tokens=900, output_tokens=10)
    price = genai_prices.calc_price(used, model.partition("/")[2]).total_price
    assert reply.usage == Usage(1, 100, 10, 900, 0, pytest.approx(float(price))) and price > 0
    assert model != PROXIED or remote.context_window == 200_000


def test_a_proxy_is_asked_about_an_alias_and_counts_what_was_written_to_the_cache():
    stated = {"max_input_tokens": 50_000, "input_cost_per_token": 1e-6}
    stated |= {"cache_creation_input_token_cost": 2e-6, "cache_read_input_token_cost": 1e-7}
    served = {"model": "bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0"}
    listed = {"model_name": "smart", "litellm_params": served, "model_info": stated}
    answer = providers.chat("Hello.")
    answer[-1]["usage"]["cache_creation_input_tokens"] = 60
    pages = {"/v1/model/info": {"data": [listed]}}
    reply, sent, _, remote = ask("litellm_proxy/smart", answer, pages=pages)
    assert json.dumps(sent).count("cache_control") == 2 and remote.context_window == 50_000
    assert reply.usage == Usage(1, 40, 10, 900, 60, pytest.approx((40 + 120 + 90) / 1e6))


def test_a_proxy_returns_each_of_claudes_thinking_blocks():
    blocks = [
        {"type": "thinking", "thinking": "First.", "signature": SIGNATURE},
        {"type": "redacted_thinking", "data": "sealed"},
        {"type": "thinking", "thinking": "", "signature": "of-a-hidden-thought"},
    ]
    answer = REPLIES[PROXIED](thought="First.")
    answer[1]["choices"][0]["delta"]["thinking_blocks"] = blocks
    history = [
        *HELLO.messages,
        ask(PROXIED, answer)[0],
        ToolFinished("call_1", "think", "ok", "Ok"),
    ]
    _, sent, *_ = ask(PROXIED, providers.chat("Done."), request=Request("Be brief.", history))
    assert sent[0]["messages"][2]["thinking_blocks"] == blocks


@pytest.mark.parametrize("model", [*REPLIES, "mistral/devstral-2512"])
def test_another_models_thinking_signatures_and_ids_stay_behind(model):
    history, long_id = [], f"call_1__thought__{SIGNATURE}"
    for provider in ("anthropic", "google", "openai", "litellm"):
        vendor = {"provider_name": provider, "id": "rs_1"}
        thought = Text("A thought.", "thinking", {**vendor, "signature": SIGNATURE})
        vendor["provider_details"] = {"thought_signature": SIGNATURE}
        made = (Call(long_id, "think", "{}", vendor=vendor), Call("call_1", "think", "{}"))
        history += [Prompted("Go."), Replied((thought, *made), "another", Usage())]
        history += [ToolFinished(each.id, "think", "ok", "Noted.") for each in made]
    request = Request("Be brief.", [*history, Prompted("And now?")])
    reply, sent, *_ = ask(model, REPLIES.get(model, providers.chat)("Ok."), request=request)
    text = json.dumps(sent)
    assert reply.text == "Ok." and text.count("Noted.") == 8
    assert not any(each in text for each in ("A thought.", SIGNATURE, "rs_1"))
    assert text.count('"call_1"') == (0 if model.startswith("mistral") else 2)  # call and result


@each_wire
def test_a_schema_goes_as_it_is(model):
    node = {"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}}}
    either = {"oneOf": [{"const": "all"}, {"type": "number", "exclusiveMinimum": 0}]}
    properties = {"tree": {"$ref": "#/$defs/Node"}, "limit": either, "title": True}
    schema = {"type": "object", "properties": properties, "$defs": {"Node": node}}
    request = Request("Be brief.", HELLO.messages, [ToolSpec("walk", "Walks.", schema)])
    _, sent, *_ = ask(model, REPLIES[model]("Ok."), request=request)
    assert json.dumps(schema, sort_keys=True) in json.dumps(sent, sort_keys=True)


@pytest.mark.parametrize(
    ("model", "effort", "field", "value"),
    [
        (CLAUDE, "low", "thinking", '"budget_tokens": 2048'),
        (CLAUDE, "none", "thinking", "null"),
        ("anthropic/claude-opus-4-1", "xhigh", "thinking", '"budget_tokens": 16384'),
        ("anthropic/claude-sonnet-5-5", "medium", "output_config", "medium"),
        (GEMINI, "low", "generationConfig", "2048"),
        (GPT_5, "none", "reasoning", "minimal"),
        (PROXIED, "xhigh", "reasoning_effort", '"high"'),
        ("xai/grok-3-mini", "medium", "reasoning_effort", '"high"'),
        ("hosted_vllm/unknown", "low", "reasoning_effort", "low"),
        ("hosted_vllm/unknown", None, "reasoning_effort", "null"),
    ],
)
def test_the_effort_becomes_the_nearest_that_the_model_takes(model, effort, field, value):
    _, sent, *_ = ask(model, error(400, "No."), request=Request("", HELLO.messages, effort=effort))
    assert value in json.dumps(sent[0].get(field))


def test_an_effort_that_the_model_cannot_use_is_a_notice():
    request = Request("", HELLO.messages, effort="low")
    _, sent, progress, _ = ask(GPT_4, providers.chat("Ok."), request=request)
    assert "reasoning_effort" not in sent[0]
    assert "no levels of effort" in of_type(progress, "notice")[-1].text
