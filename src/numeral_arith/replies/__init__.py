"""Reading the answer out of what a language model wrote."""
