"""`gcd`: the greatest common divisor."""

import math

from numeral_arith.dataset_builder.tasks.task import Task

TASK = Task("gcd", "gcd", "gcd({},{})=", math.gcd, may_be_negative=False, commutes=True)
