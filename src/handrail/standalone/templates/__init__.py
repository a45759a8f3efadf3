"""The hooks that `handrail new hook` starts from, each with its cases for `handrail test`."""
