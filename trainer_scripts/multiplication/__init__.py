"""Extra losses and curricula for long multiplication."""
