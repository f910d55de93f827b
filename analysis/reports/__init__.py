"""Tables, figures and pages, made from plain data and run folders. Nothing here loads a model."""
