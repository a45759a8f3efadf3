"""A SQLite index of the log, for searches and totals. It can be deleted and is then rebuilt."""

from handrail.audit.index.search import Filter, Hit, conversation_id, horizon, search
from handrail.audit.index.store import open_index, refresh
from handrail.audit.index.totals import (
    Conversation,
    Scope,
    Totals,
    conversations,
    most_edited,
    repositories,
    totals,
)

__all__ = [
    "Conversation",
    "Filter",
    "Hit",
    "Scope",
    "Totals",
    "conversation_id",
    "conversations",
    "horizon",
    "most_edited",
    "open_index",
    "refresh",
    "repositories",
    "search",
    "totals",
]
