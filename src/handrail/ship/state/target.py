"""Moved to `handrail.ship.parts`."""

from handrail.ship.parts import Target

__all__ = ["Target"]
