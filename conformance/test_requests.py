"""Our first and second requests beside the real SDK's, for each way of spelling a model."""

import json
import re
import subprocess
import sys

from conformance.record_requests import GOOGLE_TOKEN, KEY, THOUGHT
from conformance.reference import SDK, isolated
from tests.support.environments import ROOT
from tests.support.loopback import UNSHARE
from tests.support.providers import SIGNATURE

MODELS = """
    openhands/claude-sonnet-4-5  openhands/claude-sonnet-5-5  litellm_proxy/prod/claude-opus-4-1
    openhands/gpt-6.1-sol  litellm_proxy/gpt-5  openhands/kimi-k3  openhands/gemini-3.8-flash
    openai/gpt-5  openai/gpt-4o  azure/gpt-4o  azure/gpt-5
    deepseek/deepseek-v4-pro  mistral/devstral-2512  groq/openai/gpt-oss-120b  xai/grok-4.3
    moonshot/kimi-k3  gemini/gemini-3.8-flash  vertex_ai/gemini-2.5-pro  vertex_ai/claude-sonnet-4-5
    anthropic/claude-sonnet-5-5  anthropic/claude-opus-4-1  anthropic/claude-3-5-haiku-20241022
    bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0
""".split()  # noqa: SIM905
KEY_HEADERS = ("authorization", "api-key", "x-api-key", "x-goog-api-key")
LONGEST = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxTokens")


def run_with_loopback_alone(project, home, *arguments):
    done = subprocess.run(
        [*UNSHARE, sys.executable, *arguments],
        cwd=project,
        env={**isolated(home), "PYTHONPATH": str(ROOT), "LOG_LEVEL": "ERROR"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout


def values(body, *names):
    """The values of the fields with these names, in the body or in its settings."""
    for name, value in body.items():
        if name in names:
            yield value
        elif isinstance(value, dict):
            yield from values(value, *names)


def essentials(request):
    """What must be the same in both agents' requests."""
    body, text = request["body"], json.dumps(request["body"])
    keys = (request["headers"].get(name, "") for name in KEY_HEADERS)
    return {
        # Google's and Anthropic's own clients choose the version of their API, and how to stream.
        "path": re.sub(r"^/v1(beta1?)?(?=/(projects|models))|\?alt=sse", "", request["path"]),
        "model": body.get("model"),
        "key": re.search(f"{KEY}|{GOOGLE_TOKEN}|MADEUPKEYID/\\d+/[^,]+", " ".join(keys))[0],
        "cached": "cache_control" in text or "cachePoint" in text,
        "reasons": any(values(body, "thinking", "thinkingConfig", "reasoning", "reasoning_effort")),
        "store": body.get("store"),
        "include": body.get("include"),
    }


def test_requests_are_as_the_sdks(project, home, subtests):
    """One test, so that the agents run once however the tests are spread over processes."""
    program = ("-m", "conformance.record_requests", SDK.program(), *MODELS)
    for model, recorded in json.loads(run_with_loopback_alone(project, home, *program)).items():
        with subtests.test(model):
            assert recorded["result"]["status"] == "finished", recorded["result"]
            assert recorded["result"]["cost"] > 0
            assert len(recorded["sdk"]) == 2
            for theirs, ours in zip(recorded["sdk"], recorded["handrail"], strict=True):
                compare(model, theirs, ours)
            theirs, ours = (json.dumps(recorded[each][1]["body"]) for each in ("sdk", "handrail"))
            for reasoning in (THOUGHT, SIGNATURE):
                assert reasoning in ours or reasoning not in theirs
            assert SIGNATURE in ours or "claude" not in model


def compare(model, theirs, ours):
    assert essentials(ours) == essentials(theirs)
    theirs, ours = theirs["body"], ours["body"]
    if "reasoning_effort" in theirs or "reasoning" in theirs or "output_config" in theirs:
        efforts = [list(values(each, "effort", "reasoning_effort")) for each in (theirs, ours)]
        assert efforts == [["high"], ["high"]]
    if "claude" in model:  # other models stop only at their own limit
        assert max(values(ours, *LONGEST)) >= min(16_384, *values(theirs, *LONGEST))
    if "claude" in model and "reasoning_effort" in theirs:
        assert marks(ours) == marks(theirs)


def marks(body):
    """The roles of the messages that are marked for the cache, and whether as a whole."""
    marked = [each for each in body["messages"] if "cache_control" in json.dumps(each)]
    return [(each["role"], "cache_control" in each) for each in marked]


CLOUDS_ELSEWHERE = """
import os
from handrail import Conversation
from tests.support import loopback, providers

loopback.bring_up_loopback()
os.environ |= {"AWS_BEARER_TOKEN_BEDROCK": "from-aws", "VERTEXAI_PROJECT": "a-project"}
for model, answers in {
    "bedrock/a": [providers.bedrock("Cut")[:-2], (429, {}), providers.bedrock("Whole.")],
    "vertex_ai/gemini-a": [providers.google("Whole.")],
    "vertex_ai/claude-a": [providers.anthropic("Whole.")],
}.items():
    with providers.EventServer(*answers) as server:
        with Conversation(".", model=model, base_url=server.url, api_key="given") as conversation:
            message = conversation.run("Go.").message
    print(message, *{each["headers"]["authorization"] for each in server.requests})
"""


def test_a_clouds_model_at_another_address_gets_only_the_given_key(project, home):
    output = run_with_loopback_alone(project, home, "-c", CLOUDS_ELSEWHERE)
    assert output.splitlines() == ["Whole. Bearer given"] * 3
