"""What the problems are and how they are written. Nothing here needs torch."""
