"""Working out a project's sandbox policy: what is hidden, what is protected, and the caches."""
