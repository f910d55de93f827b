"""`probe`: a pretrained language model and its tokenizer."""
