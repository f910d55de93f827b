"""A run's settings, and the one reader of flags, YAML, keywords and study axes. None of it loads torch."""
