"""Starting, limiting and killing child processes, and the environment that they get."""
