"""How a number becomes tokens."""
