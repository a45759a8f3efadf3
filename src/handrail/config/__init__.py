"""Loading skills, agents, hooks, MCP servers and plugins as data. Nothing here executes them."""
