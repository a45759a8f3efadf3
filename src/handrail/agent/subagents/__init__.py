"""Sub-agents: starting them, and the tools that delegate to them."""
