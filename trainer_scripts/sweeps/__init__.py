"""Studies, their plans, and what runs them."""
