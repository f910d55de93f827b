"""Prompts for a model that has not learnt our notation, in which `72+338=` may hide a modulus and `7/2=` is 3."""

from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.tasks.task import Task


def common_prompts(task: Task, problems: Problems) -> list[str]:
    """Each prompt, with whatever its task leaves unsaid.

    >>> from numeral_arith.dataset_builder.tasks.catalog import built_in
    >>> [common_prompts(built_in(name), Problems.of([(7, 2)], 2))[0] for name in ("add", "modadd5", "div", "cmp")]
    ['7+2=', '(7+2)%5=', 'floor(7/2)=', 'sign(7-2)=']
    """
    names = [task.name] * len(problems)
    if task.parts and problems.groups is not None:
        by_group = {part.group: part.name for part in task.parts}
        names = [by_group.get(group, "") for group in problems.groups]
    return list(map(_spelt_out, names, task.prompts(problems)))


def _spelt_out(task_name: str, prompt: str) -> str:
    problem = prompt.removesuffix("=")
    if task_name.startswith(("modadd", "modsub", "modmul")):
        return f"({problem})%{task_name[len('modadd') :]}="
    if task_name == "div":
        return f"floor({problem})="
    if task_name == "cmp":
        return f"sign({problem.replace('?', '-')})="
    if task_name == "reduce":
        return f"Write {problem} in lowest terms.="
    return prompt
