"""The answers of models that were not trained here: reading them, scoring them, and asking for them."""
