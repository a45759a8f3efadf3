"""What tools are called, and what a call to one does."""
