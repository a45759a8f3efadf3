"""The `check`, `inspect`, `test` and `explain` commands: what each file does in OpenHands."""
