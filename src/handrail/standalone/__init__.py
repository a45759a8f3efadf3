"""Scripts that are copied into users' repositories, and run there without Handrail."""
