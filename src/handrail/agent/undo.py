"""Taking back a conversation's last turn: its changes to files, and its place in the history."""

from handrail.agent.events import Cleared, Prompted, Result, ToolFinished, ToolStarted, Undone
from handrail.agent.history import without_undone
from handrail.agent.state import AgentState
from handrail.errors import HandrailError

_CUT_OFF = "Handrail was killed in that turn, so its last changes have no checkpoint, and stay."


def undo_last_turn(state: AgentState) -> Undone:
    events = without_undone(state.services.store.events)
    prompts: dict[int, str] = {}  # what began each turn
    for event in events:
        if isinstance(event, Prompted) and event.source == "user":
            prompts.setdefault(event.turn, event.text)
        elif isinstance(event, Cleared):
            prompts[event.turn] = "/clear"
    if not prompts:
        raise HandrailError("There is no turn to undo.")
    turn, changes = max(prompts), state.services.changes
    events = [event for event in events if event.turn >= turn]
    turns = {event.turn for event in events}
    results = [event for event in events if isinstance(event, ToolFinished)]
    if any(e.diffs or e.exit_code is not None for e in results) and not changes.spans(turns):
        raise HandrailError("The last turn has no checkpoint, so it cannot be undone.")
    reverted = changes.revert(turns)
    marks = [e for e in events if isinstance(e, ToolStarted | Result) and not e.agent]
    was_killed = bool(marks) and isinstance(marks[-1], ToolStarted)
    undone = Undone(
        undone_turn=turn,
        prompt=prompts[turn],
        restored=reverted.restored,
        kept=reverted.kept,
        notes=(*reverted.notes, *[_CUT_OFF] * was_killed),
    )
    undone = state.emit(undone)
    state.rebuild_history()
    return undone
