"""What `score` returns, as tables for a terminal."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from numeral_arith.cli.printing import TITLES, elided, print_table, score_text
from numeral_arith.metrics.percentages import percent

_WIDEST_GRID = 20


def columns_used(scores: Mapping[str, Any]) -> str:
    return ", ".join(f"{role} from {name!r}" for role, name in scores["columns"].items())


def print_pair(found: Mapping[str, Any]) -> None:
    first, second = models = found["models"]
    for name, own in models.items():
        print(f"Columns of {name}: {columns_used(own)}")
    print(f"Problems are paired by their {found['paired_by']}.\n")
    _print_metrics(list(models.items()))
    for name, own in models.items():
        _print_grid(own, f"{name}: ")
    print()
    print_table(
        [
            {
                "": label,
                "problems": test["problems"],
                f"{first} better": test["first_better"],
                f"{second} better": test["second_better"],
                f"{first}'s lead in points": "{} ({} to {})".format(
                    *(percent(test[name], signed=True) for name in ("difference", "low", "high"))
                ),
                "p": f"{test['p_value']:.2g}",
            }
            for label, test in [*found["groups"].items(), ("all rows", found["paired"])]
        ]
    )
    print(f"\n{found['verdict']}")


def _print_metrics(rows: Sequence[tuple[str, Mapping[str, Any]]]) -> None:
    def with_interval(own: Mapping[str, Any], metric: str) -> str:
        if own[metric] is None:
            return "-"
        interval = "-".join(score_text(metric, end) for end in own["intervals"][metric] or ())
        return score_text(metric, own[metric]) + (f" ({interval})" if interval else "")

    print_table(
        [
            {"": label, "rows": own["rows"]}
            | {title: with_interval(own, metric) for metric, title in TITLES.items()}
            | {outcome.replace("_", " "): count for outcome, count in own["outcomes"].items()}
            for label, own in rows
        ]
    )
    print("Brackets are 95 % intervals.")


def print_details(scores: Mapping[str, Any]) -> None:
    """What `score` returns: the metrics and the breakdowns of each group."""
    _print_metrics([*scores["groups"].items(), ("all rows", scores)])
    if scores["samples"]:
        _print_samples(scores)
    if (marks := scores["marks"]) and not marks["disagreements"]:
        print(f"Its own {marks['column']!r} agrees with ours on all {marks['rows']:,} rows that it marks.")
    print("\nSome rows, and what was read from them")
    print_table(
        [
            {
                "row": str(row["row"]),
                "outcome": row["outcome"].replace("_", " "),
                "truth": elided(row["answer"], 24),
                "read as": elided(row["prediction"] or "", 24),
                "the model wrote": elided(repr(row["output"])[1:-1], 72),
            }
            for row in scores["examples"]
        ]
    )
    for label, own in (scores["groups"] or {"": scores}).items():
        _print_breakdowns(own, label and f"{label}: ")


def _print_grid(scores: Mapping[str, Any], label: str) -> None:
    from numeral_arith.analysis.answers.tally import breaking_words

    grid = {(cell["a_digits"], cell["b_digits"]): percent(cell["exact_match_accuracy"], 0) for cell in scores["cells"]}
    a_lengths, b_lengths = (sorted({key[side] for key in grid}) for side in (0, 1))
    if 0 < len(b_lengths) <= _WIDEST_GRID:
        print(f"\n{label}Exact match in % by the operands' digits")
        print_table([{"a \\ b": a} | {str(b): grid.get((a, b), "") for b in b_lengths} for a in a_lengths])
    if scores["breaking_length"]:
        length = breaking_words(scores["breaking_length"])
        print(f"{label}Digits at which it breaks, with under half right: {length}")


def _print_breakdowns(scores: Mapping[str, Any], label: str) -> None:
    _print_grid(scores, label)
    for kind, key, title in (
        ("places", "place", "Digit right by place, from the units"),
        ("carries", "carries", "Exact match by carries"),
    ):
        if scores[kind]:
            print(
                f"\n{label}{title}\n"
                + textwrap.fill("  ".join(f"{row[key]}:{percent(row['accuracy'], 0)}%" for row in scores[kind]), 100)
            )
    if scores["patterns"]:
        print(f"\n{label}Operands longer than in training, as shares")
        print_table([{name: row.get(name) for name in scores["patterns"][0]} for row in scores["patterns"]])


def _print_samples(scores: Mapping[str, Any]) -> None:
    samples = scores["samples"]
    each = f"{samples['fewest']}" + f" to {samples['most']}" * (samples["most"] > samples["fewest"])
    print(
        f"\nEach row is a sample: {samples['problems']:,} problems have {each} each. The chance that one of k is right:"
    )
    chances = {
        label: own["samples"]["pass_at_k"]
        for label, own in [*scores["groups"].items(), ("all rows", scores)]
        if own["samples"]
    }
    sizes = sorted({k for own in chances.values() for k in own}, key=int)
    print_table(
        [
            {"": label} | {f"pass@{k}": f"{percent(own[k], 2)}%" if k in own else "" for k in sizes}
            for label, own in chances.items()
        ]
    )
