"""The environment variables that hold a model provider's key."""

MODEL_KEYS = frozenset(
    f"{owner}_API_KEY" for owner in ("LLM", "ANTHROPIC", "OPENAI", "GEMINI", "GOOGLE", "OPENROUTER")
)
