"""The half of `conformance.record_requests` that runs inside the SDK's environment."""

import json
import sys
from types import ModuleType

from openhands.sdk import LLM, Agent, Conversation

# The SDK and LiteLLM look for this 100 MB package before a call of Vertex AI, and do not use it.
vertexai = sys.modules["vertexai"] = ModuleType("vertexai")
vertexai.__spec__ = vertexai.preview = object()

for job in json.loads(sys.argv[1]):
    llm = LLM(**job, usage_id="agent", stream=True, num_retries=0)
    agent = Agent(llm=llm, tools=[])
    conversation = Conversation(agent, workspace=".", visualizer=None, token_callbacks=[id])
    conversation.send_message("Go.")
    conversation.run()
    conversation.close()
