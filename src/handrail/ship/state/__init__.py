"""Moved to `handrail.ship`."""
