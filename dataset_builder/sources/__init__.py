"""Which problems a split holds."""
