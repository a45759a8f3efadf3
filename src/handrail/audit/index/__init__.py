"""A SQLite index of the log, for searches and totals. It can be deleted and is then rebuilt."""
