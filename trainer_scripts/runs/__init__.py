"""Run folders, checkpoints and interruptions."""
