"""Moved to `handrail.config.reader`."""

from handrail.config.reader import find_nested as find_nested
