"""The commands that join several packages. The others live with the code that does their work."""
