"""Track what Handrail has installed, so that it can be updated or removed."""
