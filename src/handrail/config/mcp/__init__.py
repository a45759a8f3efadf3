"""MCP server definitions, in each of their file formats."""
