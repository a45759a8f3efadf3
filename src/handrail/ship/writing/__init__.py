"""Turn a `Bundle` into files: one plugin folder, or merged into a project's own folders."""
