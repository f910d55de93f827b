"""Shortcuts, each tested against the plain path. With `--shortcuts false`, nothing here is imported."""
