"""Read an OpenHands, Claude Code or Cursor project or plugin into a `Bundle`."""
