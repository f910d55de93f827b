"""What training adds to the cross-entropy."""
