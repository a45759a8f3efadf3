"""Moved to `handrail.ship.sources`."""

from handrail.ship.sources import Fetcher

__all__ = ["Fetcher"]
