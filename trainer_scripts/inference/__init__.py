"""Decoding and scoring with a model."""
