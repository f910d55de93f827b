"""`score`: any model's saved answers."""
