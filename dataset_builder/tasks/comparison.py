"""`cmp`: 1 if a is the larger, -1 if b is, and 0 if they are equal."""

from numeral_arith.dataset_builder.tasks.task import Task

TASK = Task("cmp", "comparison", "{}?{}=", lambda a, b: (a > b) - (a < b))
