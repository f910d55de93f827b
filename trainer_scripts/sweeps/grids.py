"""A study's grid: its axes, and the runs that their labels stand for."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from numeral_arith.errors import InputError, unknown
from numeral_arith.metrics.summary import GREATER_IS_BETTER
from numeral_arith.trainer_scripts.settings.names import check_names, kind_of
from numeral_arith.trainer_scripts.settings.sources import RIVALS
from numeral_arith.trainer_scripts.settings.yaml_files import plain

MAX_RUNS = 10_000


@dataclass
class Point:
    """One run of a grid: its label on each axis, and the settings that those stand for."""

    labels: dict[str, Any]
    settings: dict[str, Any]
    wants_fsdp: bool = False

    def with_setting(self, name: str, value: Any) -> "Point":
        return Point(self.labels | {name: value}, self.settings | {name: value}, self.wants_fsdp)

    def has(self, labels: Mapping[str, Sequence[Any]]) -> bool:
        """On each of those axes, one of the labels given."""
        return all(self.labels[axis] in own for axis, own in labels.items())


def points_of(content: Mapping[str, Any], path: Path) -> list[Point]:
    """From a study's `grid`, `without`, `adjust` and `fsdp_for`."""
    axes = {str(axis): _choices(str(axis), values) for axis, values in content.get("grid", {}).items()}
    runs = math.prod(map(len, axes.values()))
    if not axes or runs > MAX_RUNS:
        raise InputError(f"{path} needs a `grid` with at least one axis and at most {MAX_RUNS:,} runs")
    points = [_point(dict(zip(axes, choice, strict=True))) for choice in product(*axes.values())]
    for rule in content.get("adjust", []):
        _adjust(points, rule, path)
    for point in matching(points, content["fsdp_for"]) if content.get("fsdp_for") else ():
        point.wants_fsdp = True
    # Last, so that every rule may name any label of the grid.
    return _without(points, content.get("without", []), path)


def spellings_of(name: str) -> tuple[str, ...]:
    """The settings that say what `name` says, itself included."""
    return next((pair for pair in RIVALS if name in pair), (name,))


def matching(points: Sequence[Point], when: Mapping[str, Any]) -> list[Point]:
    listed = {axis: labels if isinstance(labels, list) else [labels] for axis, labels in when.items()}
    wanted = {axis: [*labels, *plain(labels)] for axis, labels in listed.items()}
    for axis, labels in listed.items():
        if axis not in points[0].labels:
            raise unknown("axis", str(axis), points[0].labels)
        present = [point.labels[axis] for point in points]
        for label in labels:
            if label not in present and plain(label) not in present:
                raise unknown(f"label of {axis}", str(label), dict.fromkeys(map(str, present)))
    return [point for point in points if all(point.labels[axis] in labels for axis, labels in wanted.items())]


def cells_of(points: Sequence[Point], at: Mapping[str, Sequence[Any]]) -> list[list[Point]]:
    """Grouped by their labels but the seed, with the nearest of `at` on its axes. Points that are at it come first."""
    cells: dict[str, list[Point]] = {}
    for point in sorted(points, key=lambda point: not point.has(at)):
        labels = point.labels | {axis: _nearest(point.labels[axis], own) for axis, own in at.items()}
        cells.setdefault(str([label for axis, label in labels.items() if axis != "seed"]), []).append(point)
    return list(cells.values())


def _nearest(label: Any, others: Sequence[Any]) -> Any:
    """Of two that are equally near, the larger. Labels need to be numbers only if there is a choice."""
    return others[0] if len(others) == 1 else min(others, key=lambda other: (abs(other - label), -other))


def _point(choice: Mapping[str, tuple[Any, Mapping[str, Any]]]) -> Point:
    """One label of each axis. Were two axes to set one setting, a row's label would not be what its run had."""
    settings: dict[str, Any] = {}
    owners: dict[str, str] = {}
    for axis, (_, own) in choice.items():
        for name, value in own.items():
            for other in spellings_of(name):
                differs = other in settings and (other, settings[other]) != (name, value)
                if differs and (other == name or (value and settings[other])) and owners[other] != axis:
                    raise InputError(f"the axes `{owners[other]}` and `{axis}` both set {name}; keep it in one of them")
            settings[name], owners[name] = value, axis
    return Point({axis: label for axis, (label, _) in choice.items()}, settings)


def _adjust(points: Sequence[Point], rule: Any, path: Path) -> None:
    """Give further settings to the runs that have certain labels."""
    if not (
        isinstance(rule, dict)
        and rule.keys() == {"when", "set"}
        and all(isinstance(part, dict) for part in rule.values())
    ):
        raise InputError(f"each entry of `adjust` in {path} must be like `{{when: {{base: 10}}, set: {{seed: 1}}}}`")
    for point in matching(points, rule["when"]):
        for name in (name for name in rule["set"] if name in point.labels and name in point.settings):
            raise InputError(f"`adjust` in {path} sets {name}, which would make the labels of that axis untrue")
        point.settings.update(rule["set"])


def _without(points: Sequence[Point], entries: Sequence[Any], path: Path) -> list[Point]:
    if not all(isinstance(labels, dict) for labels in entries):
        raise InputError(f"each entry of `without` in {path} must be like `{{base: 10, reverse: true}}`")
    unwanted = {id(point) for labels in entries for point in matching(points, labels)}
    if len(unwanted) == len(points):
        raise InputError(f"`without` in {path} leaves no run")
    return [point for point in points if id(point) not in unwanted]


def _choices(axis: str, values: Any) -> list[tuple[Any, Mapping[str, Any]]]:
    if axis in GREATER_IS_BETTER:
        raise InputError(f"the axis `{axis}` has the name of a score; rename it")
    if values and isinstance(values, list):
        check_names([axis])
        if float in kind_of(axis).types and any(getattr(value, "may_be_decimals", False) for value in values):
            raise InputError(
                f"the axis `{axis}` seems to have decimal commas; write points, and a space after each comma"
            )
        labels = [_label(value, is_text=kind_of(axis).types[:1] == (str,)) for value in values]
        if repeated := [label for index, label in enumerate(labels) if label in labels[:index]]:
            raise InputError(f"the axis `{axis}` has {repeated[0]} twice")
        return [(label, {axis: value}) for label, value in zip(labels, values, strict=True)]
    if values and isinstance(values, dict) and all(isinstance(settings, dict) for settings in values.values()):
        return [(_label(label, is_text=True), settings) for label, settings in values.items()]
    raise InputError(f"the axis `{axis}` must be a list of values, or labels that each hold some settings")


def _label(value: Any, is_text: bool) -> Any:
    """A name such as 1.10 or 007 stays as it was written."""
    label = plain(value)
    return str(value) if is_text and type(label) in (int, float) and str(label) != value else label
