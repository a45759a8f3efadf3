"""Record what the real SDK and Handrail send for each of some models, in a network namespace.

    python -m conformance.record_requests SDK_PYTHON MODEL...

Each model first thinks and calls `think`, and then answers. Prints both agents' requests as JSON.
"""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from handrail import Conversation
from tests.support import providers
from tests.support.loopback import bring_up_loopback

KEY = "not-a-real-key-0123456789"
GOOGLE_TOKEN = "not-a-real-token-from-google"
THOUGHT = "Let me see."
API_VERSION = "2025-03-01-preview"


class AnyApi(providers.EventServer):
    """Answers in the format that the path asks for."""

    def __init__(self, model):
        super().__init__(pages={"/token": {"access_token": GOOGLE_TOKEN, "expires_in": 3600}})
        self.model = model

    def answer(self, path):
        formats = {
            "/chat/completions": partial(providers.chat, signed="claude" in self.model),
            "/responses": providers.responses,
            "/messages": providers.anthropic,
            ":streamRawPredict": providers.anthropic,
            ":streamGenerateContent": providers.google,
            "/converse-stream": providers.bedrock,
        }
        reply = next(reply for mark, reply in formats.items() if mark in path)
        return reply(thought=THOUGHT) if len(self.requests) == 1 else reply("Done.")

    def recorded(self):
        return [
            {**each, "headers": {name.lower(): value for name, value in each["headers"].items()}}
            for each in self.requests
        ]


def cloud_variables(token_url):
    """Made-up credentials for AWS and Google Cloud."""
    pem = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {"type": "service_account", "client_email": "nobody@example.com"}
    account |= {"private_key": pem.decode(), "token_uri": token_url, "project_id": "a-project"}
    (path := Path.home() / "account.json").write_text(json.dumps(account))
    return {
        "GOOGLE_APPLICATION_CREDENTIALS": str(path),
        "VERTEXAI_PROJECT": "a-project",
        "VERTEXAI_LOCATION": "europe-west1",
        "AWS_ACCESS_KEY_ID": "MADEUPKEYID",
        "AWS_SECRET_ACCESS_KEY": "made-up",
        "AWS_REGION_NAME": "eu-west-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def run_handrail(model, url):
    if model.startswith("vertex_ai/"):  # Google's token goes only to an address named for it
        os.environ["VERTEXAI_API_BASE"] = url
    with Conversation(".", model=model, base_url=url, api_key=KEY, max_cost=1) as conversation:
        result = conversation.run("Go.")
    return {"status": result.status, "message": result.message, "cost": result.usage.cost_usd}


def record(sdk_python, models):
    with ExitStack() as stack:
        theirs, ours = ([stack.enter_context(AnyApi(each)) for each in models] for _ in range(2))
        os.environ |= cloud_variables(f"{ours[0].url}/token") | {"LLM_API_VERSION": API_VERSION}
        jobs = [{"model": each.model, "base_url": each.url, "api_key": KEY} for each in theirs]
        for job in jobs:
            job["api_version"] = API_VERSION if job["model"].startswith("azure/") else None
        script = Path(__file__).with_name("record_requests_sdk.py")
        with subprocess.Popen([sdk_python, "-P", script, json.dumps(jobs)], stdout=2) as sdk:
            results = [run_handrail(each.model, each.url) for each in ours]
        assert sdk.returncode == 0
        return {
            model: {"sdk": their.recorded(), "handrail": our.recorded(), "result": result}
            for model, their, our, result in zip(models, theirs, ours, results, strict=True)
        }


if __name__ == "__main__":
    bring_up_loopback()
    print(json.dumps(record(sys.argv[1], sys.argv[2:])))
