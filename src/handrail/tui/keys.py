"""The key bindings that are added to prompt_toolkit's Emacs editing."""

from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, has_completions, has_focus, is_searching
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys

from handrail.tui.screen import Screen

HELP = {
    "Enter": "Send. While the agent works, it reads the message after its current call.",
    "@, then Tab": "Attach a file, a folder or an image.",
    "!": "Run a command in the agent's shell. The agent sees its output.",
    "Alt-Enter, Ctrl-J": "Start a new line. So does \\ before Enter.",
    "Up, Ctrl-R": "Recall or search your earlier messages.",
    "Ctrl-X Ctrl-E": "Write the message in $EDITOR.",
    "Ctrl-O": "Show the whole of the last output that was shortened.",
    "Ctrl-C, Esc": "Interrupt the turn. The conversation goes on.",
    "Ctrl-D": "Leave.",
}
_PRESS_AGAIN = "Press Ctrl-C again to leave."


def bindings(screen: Screen) -> KeyBindings:
    keys = KeyBindings()
    _bind_draft_keys(keys, screen)
    _bind_dialog_keys(keys, screen)

    @keys.add("c-c", filter=~is_searching)
    @keys.add(Keys.SIGINT)
    def stop(_: KeyPressEvent) -> None:
        if screen.controller.interrupt():
            return
        if screen.draft.text:
            screen.draft.reset(append_to_history=True)
        elif screen.hint == _PRESS_AGAIN:
            screen.leave()
        else:
            screen.hint = _PRESS_AGAIN

    no_menu = ~is_searching & ~has_completions
    keys.add("escape", filter=no_menu)(lambda _: screen.controller.interrupt())
    keys.add("c-o")(lambda _: screen.controller.expand())
    empty = Condition(lambda: not screen.app.current_buffer.text)
    keys.add("c-d", filter=empty & ~is_searching)(lambda _: screen.leave())
    keys.add("c-z")(lambda event: event.app.suspend_to_background())
    return keys


def _bind_draft_keys(keys: KeyBindings, screen: Screen) -> None:
    draft = screen.draft
    focused = has_focus(draft)

    @keys.add("enter", filter=focused)
    def send(_: KeyPressEvent) -> None:
        text = draft.text
        names = screen.menu.matches(text)
        chosen = draft.complete_state.current_completion if draft.complete_state else None
        if draft.document.char_before_cursor == "\\" and draft.cursor_position:
            draft.delete_before_cursor()
            draft.newline(copy_margin=False)
        elif names and text not in names:
            draft.delete_before_cursor(len(text))
            draft.insert_text(f"{names[0]} ", fire_event=False)
        elif chosen and not text.startswith("/"):
            draft.apply_completion(chosen)
        elif text.strip():
            draft.reset(append_to_history=True)
            screen.submit(text.rstrip())

    @keys.add("tab", filter=focused)
    def complete(event: KeyPressEvent) -> None:
        if not draft.text:
            draft.insert_text(screen.suggestion, fire_event=False)
        elif (menu := draft.complete_state) and menu.completions:
            draft.apply_completion(menu.current_completion or menu.completions[0])
        else:
            event.app.create_background_task(complete_when_listed(draft.document))

    async def complete_when_listed(typed: Document) -> None:
        found = [each async for each in screen.menu.get_completions_async(typed, CompleteEvent())]
        if found and draft.document == typed:
            draft.apply_completion(found[0])

    @keys.add("escape", "enter", filter=focused)
    @keys.add("c-j", filter=focused)
    def new_line(_: KeyPressEvent) -> None:
        draft.newline(copy_margin=False)

    @keys.add("backspace", filter=focused & has_completions)
    def widen_menu(_: KeyPressEvent) -> None:
        draft.delete_before_cursor()
        draft.start_completion()

    @keys.add("c-x", "c-e", filter=focused)
    def edit(_: KeyPressEvent) -> None:
        draft.open_in_editor()

    keys.add("escape", filter=has_completions)(lambda _: draft.cancel_completion())


def _bind_dialog_keys(keys: KeyBindings, screen: Screen) -> None:
    focused = has_focus(screen.reply)

    @keys.add("enter", filter=focused)
    def answer(_: KeyPressEvent) -> None:
        typed, dialog = screen.reply.text, screen.dialog
        screen.reply.reset()
        if dialog and (dialog.secret or not screen.controller.run_immediate(typed.rstrip())):
            dialog.submit(typed)

    @keys.add("up", filter=focused)
    @keys.add("down", filter=focused)
    def move(event: KeyPressEvent) -> None:
        if screen.dialog and screen.dialog.options:
            screen.dialog.move(-1 if event.key_sequence[0].key == Keys.Up else 1)
