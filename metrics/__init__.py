"""Answers in, numbers out. Nothing here knows of bases, tokens or torch."""
