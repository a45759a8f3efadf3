"""Run detection rules, in the `threat-rules/v1` format, over the recorded log."""
