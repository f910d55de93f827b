"""The trainer, its batches and its optimizer."""
