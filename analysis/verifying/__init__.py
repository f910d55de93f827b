"""`verify`: a search for wrong answers, and a proof that a local model has none."""
