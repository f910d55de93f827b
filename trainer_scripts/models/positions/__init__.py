"""Position schemes: what a model is told about the order of its tokens."""
