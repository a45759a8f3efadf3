"""`handrail serve`: OpenHands' agent server protocol, over the conversation manager."""
