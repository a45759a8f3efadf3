"""Claude behind a LiteLLM proxy, whose chat completions carry cache marks and signed thinking."""

from collections.abc import Iterable
from typing import Any

from openai.types.chat.chat_completion_chunk import ChatCompletionChunk, Choice
from pydantic_ai.messages import ModelResponse, ModelResponseStreamEvent, ThinkingPart
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIStreamedResponse
from pydantic_ai.usage import RequestUsage

_MARK = {"cache_control": {"type": "ephemeral"}}
_REDACTED = "redacted_thinking"


class ProxiedClaude(OpenAIChatModel):
    @property
    def streamed_response_cls(self) -> type[OpenAIStreamedResponse]:
        return _Stream

    def _finalize_cache_breakpoints(self, tools: list[Any], openai_messages: list[Any]) -> None:
        """Mark the end of the system prompt and of the history, as OpenHands does."""
        for message in (openai_messages[0], openai_messages[-1]):
            if message["role"] == "tool":
                message |= _MARK
            elif isinstance(text := message["content"], str):
                message["content"] = [{"type": "text", "text": text, **_MARK}]
            else:
                message["content"][-1] |= _MARK

    def _map_model_response(self, message: ModelResponse) -> Any:
        thoughts = [part for part in message.parts if isinstance(part, ThinkingPart)]
        rest = [part for part in message.parts if not isinstance(part, ThinkingPart)]
        mapped: Any = super()._map_model_response(ModelResponse(rest))
        if mapped and (blocks := [_block(part) for part in thoughts if part.signature]):
            mapped["thinking_blocks"] = blocks
        return mapped

    def _map_carried_thinking(self, message: ModelResponse) -> None:
        """Thinking goes back signed or not at all."""


def _block(part: ThinkingPart) -> dict[str, Any]:
    if part.id == _REDACTED:
        return {"type": _REDACTED, "data": part.signature}
    return {"type": "thinking", "thinking": part.content, "signature": part.signature}


class _Stream(OpenAIStreamedResponse):
    _blocks_ended = 0

    def _map_thinking_delta(self, choice: Choice) -> Iterable[ModelResponseStreamEvent]:
        """Read a block's pieces, and then its signature, with which LiteLLM may repeat the text."""
        if piece := getattr(choice.delta, "reasoning_content", None):
            yield from self._add(content=piece)
        for block in getattr(choice.delta, "thinking_blocks", None) or ():
            if signature := block.get("signature") or block.get("data"):
                is_new = not self._parts_manager.get_part_by_vendor_id(self._block_id)
                text = block.get("thinking") if is_new else None
                yield from self._add(id=block.get("type"), content=text, signature=signature)
                self._blocks_ended += 1

    @property
    def _block_id(self) -> tuple[str, int]:
        return "thinking", self._blocks_ended

    def _add(self, **fields: Any) -> Iterable[ModelResponseStreamEvent]:
        return self._parts_manager.handle_thinking_delta(
            vendor_part_id=self._block_id, provider_name=self.provider_name, **fields
        )

    def _map_usage(self, response: ChatCompletionChunk) -> RequestUsage:
        usage = super()._map_usage(response)
        if written := usage.details.get("cache_creation_input_tokens"):
            usage.cache_write_tokens = written
        return usage
