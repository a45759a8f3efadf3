"""The terminal front end: a prompt at the bottom, and the conversation in the scrollback."""
