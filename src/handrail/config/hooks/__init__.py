"""Hook definitions: finding and reading hooks.json, and matching tools."""
