"""`modadd97`, `modsub97` and `modmul97`, with any modulus. The modulus is not written in the prompt."""

from numeral_arith.dataset_builder.tasks.task import Task


def modulo(task: Task, modulus: int) -> Task:
    solve = task.solve
    assert solve is not None
    name, noun = f"mod{task.name}{modulus}", f"{task.noun} modulo {modulus}"
    return Task(
        name, noun, task.prompt, lambda a, b: solve(a, b) % modulus, may_be_negative=False, commutes=task.commutes
    )
