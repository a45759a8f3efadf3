"""Plugins: finding them, and reading their manifests and contents."""
