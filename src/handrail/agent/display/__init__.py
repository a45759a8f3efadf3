"""What the front ends share for showing a conversation."""
