"""Moved to `handrail.ship.sources`."""

from handrail.ship.sources import DEFAULT_MARKETPLACE, resolve_source

__all__ = ["DEFAULT_MARKETPLACE", "resolve_source"]
