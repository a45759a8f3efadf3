"""Moved to `events`."""

from handrail.agent.events import Usage

__all__ = ["Usage"]
