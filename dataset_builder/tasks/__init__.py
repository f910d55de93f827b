"""What is asked, and how it is solved and written out."""
