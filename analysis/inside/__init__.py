"""`dissect`: attention, ablations and subtasks."""
