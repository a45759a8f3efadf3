"""Install the recorder in OpenHands' hooks.json, and check that it works."""
