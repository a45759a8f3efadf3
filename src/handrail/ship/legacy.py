"""Moved to `handrail.ship.convert`."""

from handrail.ship.convert import convert_legacy

__all__ = ["convert_legacy"]
