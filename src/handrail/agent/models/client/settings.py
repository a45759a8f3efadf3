"""The settings of a request: reasoning, the longest reply, caching and storage."""

import re
from typing import Any

from pydantic_ai.models import Model
from pydantic_ai.profiles.anthropic import anthropic_model_profile

from handrail.agent.models.base import Effort

_DEFAULT_EFFORT: Effort = "high"  # as in OpenHands
_CLAUDE = re.compile(r"claude-.*")
# Where the profiles are silent about the longest reply, and the default would cut an edit short.
_OLDER_CLAUDE = 32_000
_BEFORE_THINKING = re.compile(r"claude-3-(?!7)")
_VENDORS_LONGEST = {"moonshotai": 16_384, "deepseek": 8192}
_TAKE_A_CACHE_KEY = ("openai", "azure", "moonshotai")


def takes_effort(model: Model, name: str) -> bool:
    thinks = model.profile.get("supports_thinking") or model.profile.get("thinking_always_enabled")
    return bool(thinks) and not _BEFORE_THINKING.search(name)


def request_settings(
    model: Model, name: str, effort: Effort | None, session: str
) -> dict[str, Any]:
    """Return the settings for the model that its vendor calls `name`. Each API reads its own."""
    settings: dict[str, Any] = {}
    level = effort or _DEFAULT_EFFORT
    if claude := _CLAUDE.search(name):
        profile: Any = anthropic_model_profile(claude[0].replace(".", "-"))
        if longest := profile["anthropic_max_output_tokens"]:
            settings["max_tokens"] = longest
            if not profile.get("anthropic_supports_adaptive_thinking"):
                settings["anthropic_betas"] = ["interleaved-thinking-2025-05-14"]
        elif _BEFORE_THINKING.search(name):
            settings["max_tokens"] = 8192 if "3-5" in name else 4096
        else:
            settings["max_tokens"] = _OLDER_CLAUDE
            level = "high" if level == "xhigh" else level  # whose budget would not fit
    elif model.system in _VENDORS_LONGEST and not model.profile.get("thinking_enabled_by_default"):
        settings["max_tokens"] = _VENDORS_LONGEST[model.system]
    if model.system in ("anthropic", "bedrock", "openrouter"):
        settings["cache"] = True
    if takes_effort(model, name):
        settings["thinking"] = level != "none" and level
    is_responses = type(model).__name__ == "OpenAIResponsesModel"
    if is_responses:
        settings["openai_store"] = False
    if is_responses or (model.system in _TAKE_A_CACHE_KEY and model.context_window):
        settings["openai_prompt_cache_key"] = session
    return settings
