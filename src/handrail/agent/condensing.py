"""Condensing a long history: a summary replaces its oldest messages."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from handrail.agent.events import Condensed, Message, Prompted, Replied, ToolFinished, model_text
from handrail.agent.history import CHARACTERS_PER_TOKEN, History, estimate_tokens
from handrail.agent.models.base import ContextWindowError, ModelError
from handrail.text import clip

DEFAULT_THRESHOLD = 100_000  # tokens; past this, requests cost more and answers get no better
_SHARE_OF_WINDOW = 0.75
_INSTRUCTIONS = """\
You will read the earlier part of a coding agent's work. Write the notes from which it carries on, \
since it will see nothing else of that part. Give: what the user asked for and ruled out, in their \
words where that matters; what was learned; which files were changed and how; what failed or was \
refused; the state of the tests; the plan and what remains of it. Keep exact paths, names and \
commands. Write only the notes, and do not carry on the work."""

Ask = Callable[[str, str], Awaitable[str]]


def threshold(context_window: int | None) -> int:
    return min(DEFAULT_THRESHOLD, int((context_window or 128_000) * _SHARE_OF_WINDOW))


async def condense(history: History, ask: Ask, focus: str = "") -> Condensed | None:
    """Summarise all but about the last quarter, or return None if there is nothing to drop.

    `focus` is what the user wants the summary to keep or to leave out.
    """
    messages = history.messages
    size = sum(map(estimate_tokens, messages))
    cut = _first_kept(messages, size // 4)
    if all(isinstance(m, Prompted) and m.source != "user" for m in messages[:cut]):
        return None
    instructions = _INSTRUCTIONS + (f"\n\nThe user adds, about the notes: {focus}" if focus else "")
    budget = size * CHARACTERS_PER_TOKEN * 3 // 4
    summary = await _summarise(messages[:cut], budget, partial(ask, instructions))
    kept = "\n".join(model_text(m) for m in messages[cut:] if not isinstance(m, Replied))
    sections = [f"Earlier work in this conversation was condensed into these notes.\n\n{summary}"]
    standing = (history.session_context, *history.skills.values())
    sections += [text for text in standing if text not in kept]
    if history.request not in kept:
        sections.append(f"The user's latest request, word for word:\n\n{history.request}")
    return Condensed(forgotten=cut, text="\n\n".join(sections))


def _first_kept(messages: Sequence[Message], budget: int) -> int:
    """Return where the kept part starts: never between a call and its result."""
    cut = len(messages)
    if messages and isinstance(messages[-1], Prompted):  # a new prompt is always kept
        cut -= 1
    for index in reversed(range(cut)):
        budget -= estimate_tokens(messages[index])
        if budget < 0:
            break
        if not isinstance(messages[index], ToolFinished):
            cut = index
    return cut


async def _summarise(
    messages: Sequence[Message], budget: int, ask: Callable[[str], Awaitable[str]]
) -> str:
    transcript = "\n\n".join(map(_as_transcript, messages))
    budget = min(max(budget, 8000), len(transcript))
    for _ in range(4):
        try:
            summary = await ask(clip(transcript, budget))
        except ContextWindowError:
            budget //= 2
            continue
        if not summary.strip():
            raise ModelError("The model's summary of the conversation was empty.")
        return summary
    raise ModelError("The model's context window is too small even to summarise the conversation.")


def _as_transcript(message: Message) -> str:
    if isinstance(message, Prompted):
        return f"USER: {message.text}"
    if isinstance(message, ToolFinished):
        return f"RESULT ({message.outcome}): {clip(message.text, 3000)}"
    calls = (f"CALL {call.tool}: {clip(call.arguments, 2000)}" for call in message.calls)
    return "\n".join([f"AGENT: {message.text}", *calls])
