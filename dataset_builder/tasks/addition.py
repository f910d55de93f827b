"""`add`: a + b."""

import operator
from functools import partial

from numeral_arith.dataset_builder.tasks.columns import OnPaper, signed, sum_columns
from numeral_arith.dataset_builder.tasks.task import Task

_ON_PAPER = OnPaper(lambda a, b: signed(a + b), partial(sum_columns, sign=1), lambda m, n: max(m, n) + 1)
TASK = Task("add", "addition", "{}+{}=", operator.add, _ON_PAPER, may_be_negative=False, commutes=True)
