"""The coding agent: its loop, tools and models, and the events that it emits."""
