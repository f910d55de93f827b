"""What explains results."""
