"""Finding and redacting secrets, and the names and files that hold them."""
