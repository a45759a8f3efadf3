"""Sub-agent files: finding and reading them."""
