"""What each of LiteLLM's prefixes stands for: a provider, its address, and its variables.

This much is needed to refuse a bad choice before the model library has loaded. What a model can do
comes from that library's profiles.
"""

from dataclasses import dataclass
from typing import Literal

Wire = Literal["anthropic", "google", "responses", "chat", "bedrock"]  # the API of a server


@dataclass(frozen=True, slots=True)
class Provider:
    name: str  # pydantic-ai's
    wire: Wire = "chat"
    url: str | None = None  # None: the user must give one, except to a cloud
    key_variables: tuple[str, ...] = ()
    url_variables: tuple[str, ...] = ()  # where else the key in `key_variables` may go
    needs_key: bool = True  # at its default URL
    is_cloud: bool = False  # its client finds the address and the user's credentials
    region_variables: tuple[str, ...] = ()


def _vendor(name: str, url: str | None, *owners: str, wire: Wire = "chat") -> Provider:
    """Return a provider whose variables have the usual names, such as `OWNER_API_KEY`."""
    keys = tuple(f"{owner}_API_KEY" for owner in owners)
    urls = tuple(f"{owner}_{end}" for owner in owners for end in ("BASE_URL", "API_BASE"))
    return Provider(name, wire, url, keys, urls)


_GOOGLE = Provider(
    "google",
    "google",
    url="https://generativelanguage.googleapis.com",
    key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    url_variables=("GOOGLE_GEMINI_BASE_URL", "GEMINI_API_BASE"),
)
_OLLAMA = Provider("ollama", url="http://localhost:11434/v1", needs_key=False)
COMPATIBLE = Provider("openai")
PROVIDERS = {
    "anthropic": _vendor("anthropic", "https://api.anthropic.com", "ANTHROPIC", wire="anthropic"),
    "openai": _vendor("openai", "https://api.openai.com/v1", "OPENAI", wire="responses"),
    "gemini": _GOOGLE,
    "google": _GOOGLE,
    "openhands": Provider("litellm", url="https://llm-proxy.app.all-hands.dev"),
    "litellm_proxy": _vendor("litellm", None, "LITELLM_PROXY"),
    "openrouter": _vendor("openrouter", "https://openrouter.ai/api/v1", "OPENROUTER"),
    "deepseek": _vendor("deepseek", "https://api.deepseek.com", "DEEPSEEK"),
    "mistral": _vendor("mistral", "https://api.mistral.ai/v1", "MISTRAL"),
    "groq": _vendor("groq", "https://api.groq.com/openai/v1", "GROQ"),
    "xai": _vendor("xai", "https://api.x.ai/v1", "XAI"),
    "moonshot": _vendor("moonshotai", "https://api.moonshot.ai/v1", "MOONSHOT"),
    "zai": _vendor("zai", "https://api.z.ai/api/paas/v4", "ZAI"),
    "minimax": _vendor("minimax", "https://api.minimax.io/v1", "MINIMAX"),
    "dashscope": _vendor(
        "alibaba", "https://dashscope.aliyuncs.com/compatible-mode/v1", "DASHSCOPE"
    ),
    "cerebras": _vendor("cerebras", "https://api.cerebras.ai/v1", "CEREBRAS"),
    "together_ai": _vendor("together", "https://api.together.xyz/v1", "TOGETHERAI", "TOGETHER"),
    "fireworks_ai": _vendor(
        "fireworks", "https://api.fireworks.ai/inference/v1", "FIREWORKS_AI", "FIREWORKS"
    ),
    "azure": Provider(
        "azure",
        key_variables=("AZURE_API_KEY", "AZURE_OPENAI_API_KEY"),
        url_variables=("AZURE_API_BASE", "AZURE_OPENAI_ENDPOINT"),
    ),
    "bedrock": Provider(
        "bedrock",
        "bedrock",
        key_variables=("AWS_BEARER_TOKEN_BEDROCK",),
        url_variables=("AWS_BEDROCK_RUNTIME_ENDPOINT",),
        is_cloud=True,
        region_variables=("AWS_REGION_NAME", "AWS_REGION", "AWS_DEFAULT_REGION"),
    ),
    "vertex_ai": Provider(
        "google-cloud",
        "google",
        url_variables=("VERTEXAI_API_BASE",),
        is_cloud=True,
        region_variables=("VERTEXAI_LOCATION", "VERTEX_LOCATION", "GOOGLE_CLOUD_LOCATION"),
    ),
    "ollama": _OLLAMA,
    "ollama_chat": _OLLAMA,
    "hosted_vllm": COMPATIBLE,
    "vllm": COMPATIBLE,
    "lm_studio": COMPATIBLE,
}
