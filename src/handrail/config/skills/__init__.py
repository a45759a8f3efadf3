"""Instruction files, skills and microagents: finding, reading and activating them."""
