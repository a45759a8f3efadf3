"""`handrail test`: unit tests for a project's hooks and skills."""
