"""The web front end: a local server with Chat, Configuration, Activity and Overview pages."""
