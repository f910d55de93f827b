"""Dataset and model cards, rendered from plain data."""
