"""Moved to `handrail.ship.lock`."""

from handrail.ship.lock import Recipe

__all__ = ["Recipe"]
