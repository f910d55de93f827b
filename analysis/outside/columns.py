"""Which of a file's columns holds what."""

import re
from collections.abc import Mapping, Sequence

from numeral_arith.errors import InputError, nearest

# The usual names of each role, without case, spaces or punctuation. An earlier one wins.
_USUAL = {
    "prediction": """prediction predictions pred preds predicted predictedanswer modelanswer modelprediction modeloutput
        modelresponse response responses output outputs generation generated generatedtext completion guess reply""",
    "reference": """reference references ref target targets groundtruth gold goldanswer truth correctanswer trueanswer
        expected expectedanswer expectedoutput label labels answer answers solution result""",
    "a": "a num1 operand1 number1 operanda n1 x left lhs first",
    "b": "b num2 operand2 number2 operandb n2 y right rhs second",
    "operation": "operation operator op",
    "problem": "problem expression question prompt input",
}


def find_columns(names: Sequence[str], given: Mapping[str, str]) -> dict[str, int]:
    """Each role's column, by index. `given` names some of them, and may add the role `group`.

    >>> find_columns(["Num 1", "num2", "Model_Output"], {})
    {'prediction': 2, 'a': 0, 'b': 1}
    """
    keys, found = [_key(name) for name in names], {}
    for role, name in given.items():
        matches = [index for index, own in enumerate(names) if own.strip() == name]
        matches = matches or [index for index, key in enumerate(keys) if key == _key(name)]
        if not matches:
            raise InputError(
                f"it has no column {name!r}; did you mean {nearest(name, names or [''])!r}? {_listed(names)}"
            )
        found[role] = _only(matches, names)
    taken = {index for role, index in found.items() if role != "group"}
    # `doc.answer` counts as `answer` where there is no column of that very name.
    spellings = (keys, [_key(name.rsplit(".", 1)[-1]) for name in names])

    def look_for(role: str, usual: Sequence[str]) -> None:
        for spelt in spellings:
            for name in usual:
                matches = [index for index, key in enumerate(spelt) if key == name and index not in taken]
                if matches and role not in found:
                    found[role] = _only(matches, names)
                    taken.add(found[role])

    for role, usual in _USUAL.items():
        look_for(role, usual.split())
    if "reference" in found:
        # Beside a column that is surely the truth, "answer" is the model's.
        look_for("prediction", ["answer", "answers", "result"])
    if not {"a", "b"} <= found.keys():
        if given.keys() & {"a", "b"}:
            raise InputError(f"it needs both operands; name them with --a_column and --b_column. {_listed(names)}")
        found = {role: index for role, index in found.items() if role not in ("a", "b")}
    elif "problem" not in given:
        found.pop("problem", None)
    if "prediction" not in found:
        raise InputError(f"no column looks like predictions; name one with --prediction_column. {_listed(names)}")
    if not found.keys() & {"reference", "a", "problem"}:
        raise InputError(
            "no column looks like references or operands; give --reference_column, or --a_column and --b_column. "
            + _listed(names)
        )
    return found


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _only(matches: Sequence[int], names: Sequence[str]) -> int:
    if len(matches) > 1:
        raise InputError(
            f"the columns {' and '.join(repr(names[index]) for index in matches[:2])} could both be meant; rename one"
        )
    return matches[0]


def _listed(names: Sequence[str]) -> str:
    return f"Its columns: {', '.join(repr(name[:40]) for name in names[:20])}"
