"""Taking back a conversation's last turn: its changes to files, and its place in the history."""

from handrail.agent.events import Cleared, Prompted, ToolFinished, Undone
from handrail.agent.history import without_undone
from handrail.agent.state import AgentState
from handrail.errors import HandrailError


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
    results = [e for e in events if isinstance(e, ToolFinished) and e.turn == turn]
    if any(e.diffs or e.exit_code is not None for e in results) and not changes.spans([turn]):
        raise HandrailError("The last turn has no checkpoint, so it cannot be undone.")
    reverted = changes.revert(turn)
    undone = Undone(
        undone_turn=turn,
        prompt=prompts[turn],
        restored=reverted.restored,
        kept=reverted.kept,
        notes=reverted.notes,
    )
    undone = state.emit(undone)
    state.rebuild_history()
    return undone
