"""Running any causal model as it is. `fast/` gives the same results for less work."""
