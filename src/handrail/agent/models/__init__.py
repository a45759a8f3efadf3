"""The language models that the agent can call: real providers, and replays from a file."""
