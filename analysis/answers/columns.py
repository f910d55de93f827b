"""Which of a table's columns holds what. A column is taken for its own name or shape, never for being left over."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from numeral_arith.errors import InputError
from numeral_arith.tables.names import column_named, key, leaf, listed, named_like

# The usual names of each role, without case, spaces or punctuation. An earlier one wins.
_USUAL = {
    role: names.split()
    for role, names in {
        "prediction": """prediction predictions pred preds predicted predictedanswer modelanswer modelprediction
            modeloutput modelresponse modelcompletion llmanswer llmoutput llmresponse generatedanswer generation
            generations generated generatedtext resps filteredresps response responses rawresponse rawoutput guess
            reply replies output outputs completions completion""",
        "reference": """reference references ref target targets groundtruth gold goldanswer truth correctanswer
            trueanswer expected expectedanswer expectedoutput expectedresult referenceanswer groundtruthanswer gt
            gtanswer label labels answer answers solution result""",
        "a": "a num1 operand1 number1 operanda n1 x left lhs first",
        "b": "b num2 operand2 number2 operandb n2 y right rhs second",
        "operands": "operands numbers nums",
        "operation": "operation operator op",
        "problem": "problem expression question prompt input query instruction",
    }.items()
}
# Datasets keep their true answers under these names too.
TRUTHS_TOO = ("output", "outputs", "completion", "assistant")
# These say nothing of whose answer they hold, if they hold one at all.
VAGUE = ("label", "labels", "answer", "answers", "solution", "result")
# The ends of the paths at which chat, completion and batch interfaces return their text.
_REPLIES = [
    re.compile(rf"(?:^|\.)(?:{end})$")
    for end in (
        r"choices\.text|message\.content(?:\.text)?|candidates\.content\.parts\.text",
        "assistant",
        r"(?:response|reply|output|completion|generation|prediction|sample)s?(?:\.body)?\.(?:text|content(?:\.text)?)",
    )
]
# Objects that describe what was asked. Nothing inside one is the model's.
_ASKED = {
    *("doc", "problem", "question", "example", "item", "instance", "task", "input", "inputs", "prompt", "request"),
    *("arguments", "source", "original", "dataset", "fewshot", "shots", "examples", *_USUAL["reference"][:-1]),
}
_FLAGS = {"a": "--a_column and --b_column", "problem": "--prompt_column"}


def find_columns(names: Sequence[str], given: Mapping[str, str], skipped: Collection[str] = ()) -> dict[str, str]:
    """Each role's column, where there is one. `given` names some of them, and may add roles.

    >>> find_columns(["Num 1", "num2", "Model_Output"], {})
    {'prediction': 'Model_Output', 'a': 'Num 1', 'b': 'num2'}
    """
    found = {role: column_named(name, names) for role, name in given.items()}
    taken = {*skipped, *(name for role, name in found.items() if role in _USUAL)}
    for role in _USUAL:
        if role not in found:
            free = [name for name in names if name not in taken]
            if name := next(candidates(role, free, names), None):
                found[role] = name
                taken.add(name)
    if not {"a", "b"} <= found.keys():
        if given.keys() & {"a", "b"}:
            raise InputError(f"it needs both operands; name them with {_FLAGS['a']}. {listed(names)}")
        return {role: name for role, name in found.items() if role not in ("a", "b")}
    unused = ("a", "b", "operands") if "problem" in given and "a" not in given else ("operands",)
    found = {role: name for role, name in found.items() if role not in unused}
    return found | (
        _further_operands(found["b"], [name for name in names if name not in taken]) if "b" in found else {}
    )


def _further_operands(second: str, free: Sequence[str]) -> dict[str, str]:
    """The columns that go on counting, as num3 and num4 do after num2."""
    by_key, found = {key(name): name for name in free}, dict[str, str]()
    while key(second).endswith("2") and (name := by_key.get(f"{key(second)[:-1]}{len(found) + 3}")):
        found[f"operand {len(found) + 3}"] = name
    return found


def check_roles(found: Mapping[str, str], names: Sequence[str]) -> None:
    if "prediction" not in found:
        vague = [name for name in names if key(name) in VAGUE and name not in found.values()]
        hint = f"if {vague[0]!r} holds the model's answers, say so" if vague else "name one"
        raise InputError(f"no column looks like predictions; {hint} with --prediction_column. {listed(names)}")
    if not states_a_truth(found):
        join = "give the problems' file with --problems, or " * ("customid" in map(key, names))
        raise InputError(
            f"no column looks like references, operands or problems; {join}name one with --reference_column, "
            f"{_FLAGS['problem']}, or {_FLAGS['a']}. {listed(names)}"
        )


def states_a_truth(found: Mapping[str, str]) -> bool:
    return bool(found.keys() & {"reference", "a", "operands", "problem"})


def candidates(role: str, free: Sequence[str], names: Sequence[str]) -> Iterator[str]:
    """The `free` columns that could hold a role, best first: by whole name, by shape, and by a path's last part."""
    yield from named_like(_USUAL[role], free, nested=False)
    nested = [name for name in free if "." in name]
    if role == "prediction":
        # Where one object wraps the whole record, its name says nothing.
        wrapped = len({name.split(".")[0] for name in names}) == 1
        nested = [
            name for name in nested if _ASKED.isdisjoint(_parents(name)) or (wrapped and leaf(name) not in TRUTHS_TOO)
        ]
        yield from (name for reply in _REPLIES for name in nested if reply.search(name))
        yield from ["content"] * ("content" in free and "role" in names and "stop_reason" in names)
    elif role == "reference":
        # `response.answer` is the model's own.
        own = set(_USUAL["prediction"]) | {"choices", "samples"}
        nested = [name for name in nested if leaf(name) not in VAGUE or own.isdisjoint(_parents(name))]
    yield from named_like(_USUAL[role], nested)
    if role == "problem":
        yield from (name for name in nested if name.endswith(".user"))


def _parents(name: str) -> list[str]:
    return list(map(key, name.split(".")[:-1]))
