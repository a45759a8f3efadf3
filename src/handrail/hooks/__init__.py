"""Run the user's hooks, and remember which projects are trusted to run their own."""
