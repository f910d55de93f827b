"""From a wrong answer to a smaller one, with fewer digits or lower ones."""

from collections.abc import Iterator
from random import Random

from numeral_arith.analysis.verifying.causes import by_cause, size_of
from numeral_arith.analysis.verifying.examiner import Examiner
from numeral_arith.analysis.verifying.patterns import digit_at, length_in, with_digit, without_digits
from numeral_arith.analysis.verifying.scope import Operands, Scope

# Several finds of a cause are shrunk, since one alone is soon stuck.
_FINDS_A_CAUSE = 4
# Of a find's smaller neighbours, so many are measured, and so many of the suspects among them are decoded.
_MEASURED, _DECODED = 128, 4


def shrink(examiner: Examiner, scope: Scope, budget: int, rng: Random) -> None:
    """Add smaller finds, until the smallest of each cause have all been tried or `budget` problems have been met."""
    task, done = examiner.corpus.task, set[Operands]()

    def size(operands: Operands) -> tuple[int, int, str]:
        return size_of(task.write(operands))

    while examiner.met < budget:
        groups = by_cause(examiner.finds).values()
        due = [find.example.operands for own in groups for find in own[:_FINDS_A_CAUSE]]
        if not (due := [operands for operands in due if operands not in done]):
            return
        suspects: list[Operands] = []
        for operands in due:
            limit = size(operands)
            near = [own for own in dict.fromkeys(_neighbours(operands, scope.radix)) if own in scope]
            near = [own for own in near if own in examiner.suspects or own not in examiner]
            near = rng.sample(near, len(near))[:_MEASURED]
            near = sorted((own for own in near if size(own) < limit), key=size)
            examiner.measure([own for own in near if own not in examiner][: budget - examiner.met])
            suspects += [own for own in near if own in examiner.suspects][:_DECODED]
            if examiner.met >= budget:
                break
        done.update(due)
        examiner.confirm(list(dict.fromkeys(suspects)))


def _neighbours(operands: Operands, radix: int) -> Iterator[Operands]:
    """With some places cut out, of one operand or of all, or with one digit lowered."""
    longest = length_in(max(operands), radix)
    for width in (2**power for power in range(longest.bit_length())):
        for place in range(0, longest, width):
            cut = [without_digits(value, radix**place, radix**width) for value in operands]
            yield tuple(cut)
            yield from ((*operands[:index], own, *operands[index + 1 :]) for index, own in enumerate(cut))
    for index, value in enumerate(operands):
        for unit in (radix**place for place in range(length_in(value, radix))):
            digit = digit_at(value, unit, radix)
            for lower in sorted(own for own in {0, 1, digit // 2, digit - 1} if 0 <= own < digit):
                yield (*operands[:index], with_digit(value, unit, lower, radix), *operands[index + 1 :])
