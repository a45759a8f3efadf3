"""Tool names, and the classification of tool calls that the log and the guard share."""
