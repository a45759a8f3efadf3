"""The menus that `/` and `@` open at the prompt."""

import asyncio
import re
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

_MENTION = re.compile(r"""(?<![^\s(\["'])@("[^"]*|\S*)$""")
_LONGEST_MENTION = 500


class Menu(Completer):
    """Completes commands and paths. Both are empty until a conversation is open."""

    def __init__(self) -> None:
        self.commands: Callable[[], Mapping[str, str]] = dict  # the description of each `/name`
        self.mentions: Callable[[str], list[str]] = lambda _: []  # for what follows an `@`

    def matches(self, typed: str) -> list[str]:
        """Return the names that start with `typed`, then those that contain it."""
        if not typed.startswith("/"):
            return []
        found = [name for name in self.commands() if typed[1:].lower() in name.lower()]
        return sorted(found, key=lambda name: (name != typed, not name.startswith(typed)))

    def get_completions(self, document: Document, _: CompleteEvent) -> Iterator[Completion]:
        if document.is_cursor_at_the_end and (names := self.matches(document.text)):
            described = self.commands()
            for name in names:
                yield Completion(f"{name} ", -len(document.text), name, described[name])

    async def get_completions_async(
        self, document: Document, event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        for completion in self.get_completions(document, event):
            yield completion
        if typed := _MENTION.search(document.current_line_before_cursor[-_LONGEST_MENTION:]):
            # In a thread, since a large tree takes a while to list.
            for mention in await asyncio.to_thread(self.mentions, typed[1]):
                text = mention if mention.endswith("/") else f"{mention} "
                yield Completion(text, -len(typed[0]), mention)
