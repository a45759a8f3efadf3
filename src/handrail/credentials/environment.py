"""The environment variables that hold model keys, and the environment that child processes get."""

from collections.abc import Collection, Mapping

_KEY_OWNERS = (
    *("LLM", "ANTHROPIC", "OPENAI", "GEMINI", "GOOGLE", "OPENROUTER", "LITELLM_PROXY", "DEEPSEEK"),
    *("MISTRAL", "GROQ", "XAI", "MOONSHOT", "ZAI", "MINIMAX", "DASHSCOPE", "CEREBRAS", "TOGETHER"),
    *("TOGETHERAI", "FIREWORKS", "FIREWORKS_AI", "AZURE", "AZURE_OPENAI"),
)
MODEL_KEYS = frozenset({"AWS_BEARER_TOKEN_BEDROCK", *(f"{each}_API_KEY" for each in _KEY_OWNERS)})
_ALSO_WITHHELD_BY_OPENHANDS = (
    *("LMNR_PROJECT_API_KEY", "OH_SECRET_KEY", "OH_SESSION_API_KEYS_", "SESSION_API_KEY"),
    *("OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS", "OTEL_HEADERS"),
)
_MIN_KEY_LENGTH = 12  # local servers are given words such as "ollama", which are no secret


def model_keys(environment: Mapping[str, str], *others: str | None) -> frozenset[str]:
    """Return the model keys in `environment` and `others`, which must not leave this process."""
    values = [*others, *(environment.get(name) for name in MODEL_KEYS)]
    return frozenset(value for value in values if value and len(value) >= _MIN_KEY_LENGTH)


def child_environment(parent: Mapping[str, str], keys: Collection[str] = ()) -> dict[str, str]:
    """Return `parent` without any model key, whether under its usual name or under another."""
    secrets = model_keys(parent, *keys)
    environment = {
        name: value
        for name, value in parent.items()
        if name not in MODEL_KEYS
        and not name.startswith(_ALSO_WITHHELD_BY_OPENHANDS)
        and not any(secret in value for secret in secrets)
    }
    return {"AI_AGENT": "handrail", **environment}
