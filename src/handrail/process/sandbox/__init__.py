"""Confining commands with the operating system: one policy, and a backend for each system."""
