"""Parsers for JSON, YAML, frontmatter and globs. None of them knows a runtime."""
