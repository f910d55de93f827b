"""Studies: a grid of runs, described in YAML. docs/sweeps.md has the format. Reading one needs no torch."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

from numeral_arith.errors import InputError, unknown
from numeral_arith.files import read_yaml

STUDIES = Path(__file__).parents[1] / "studies"
MAX_RUNS = 10_000
_KEYS = {
    "description": str,
    "extends": str,
    "settings": dict,
    "grid": dict,
    "adjust": list,
    "fsdp_for": dict,
    "choose": dict,
    "by_place": bool,
    "also_test_on": dict,
}


@dataclass
class Point:
    """One run of a grid: its label on each axis, and the settings that those stand for."""

    labels: dict[str, Any]
    settings: dict[str, Any]
    wants_fsdp: bool = False


@dataclass(frozen=True)
class Choice:
    """A search: take the first label on `axis` whose mean edit similarity is `within` this much of the best."""

    axis: str
    within: float = 0.0


@dataclass(frozen=True)
class Study:
    name: str
    description: str
    settings: dict[str, Any]
    points: list[Point]
    # Add each answer place's accuracy to the table.
    by_place: bool
    # Further test sets, by name: each is a change to the run's config name.
    also_test_on: dict[str, dict[str, Any]]
    choose: Choice | None

    @property
    def axes(self) -> list[str]:
        return list(self.points[0].labels)


def study_names() -> list[str]:
    return sorted(path.stem for path in STUDIES.glob("*.yaml"))


def load_study(study: str | PathLike[str]) -> Study:
    path = _path_of(str(study))
    content = _content(path)
    axes = {str(axis): _choices(str(axis), values) for axis, values in content.get("grid", {}).items()}
    runs = math.prod(map(len, axes.values()))
    if not axes or runs > MAX_RUNS:
        raise InputError(f"{path} needs a `grid` with at least one axis and at most {MAX_RUNS:,} runs")
    points = [
        Point(
            {axis: label for axis, (label, _) in zip(axes, choice, strict=True)},
            {name: value for _, settings in choice for name, value in settings.items()},
        )
        for choice in product(*axes.values())
    ]
    for rule in content.get("adjust", []):
        _adjust(points, rule, path)
    for point in _matching(points, content["fsdp_for"]) if content.get("fsdp_for") else ():
        point.wants_fsdp = True
    extra = content.get("also_test_on", {})
    if not all(isinstance(changes, dict) for changes in extra.values()):
        raise InputError(f"each entry of `also_test_on` in {path} must be like `name: {{mask: 0000d}}`")
    choice = _choice(content["choose"], list(axes), path) if content.get("choose") else None
    description, by_place = content.get("description", ""), content.get("by_place", False)
    return Study(path.stem, description, content["settings"], points, by_place, extra, choice)


def _adjust(points: Sequence[Point], rule: Any, path: Path) -> None:
    """Give further settings to the runs that have certain labels."""
    if not (
        isinstance(rule, dict)
        and rule.keys() == {"when", "set"}
        and all(isinstance(part, dict) for part in rule.values())
    ):
        raise InputError(f"each entry of `adjust` in {path} must be like `{{when: {{base: 10}}, set: {{seed: 1}}}}`")
    for point in _matching(points, rule["when"]):
        point.settings.update(rule["set"])


def _matching(points: Sequence[Point], when: Mapping[str, Any]) -> list[Point]:
    wanted = {axis: labels if isinstance(labels, list) else [labels] for axis, labels in when.items()}
    for axis, labels in wanted.items():
        if axis not in points[0].labels:
            raise unknown("axis", str(axis), points[0].labels)
        present = [point.labels[axis] for point in points]
        for label in labels:
            if label not in present:
                raise unknown(f"label of {axis}", str(label), dict.fromkeys(map(str, present)))
    return [point for point in points if all(point.labels[axis] in labels for axis, labels in wanted.items())]


def _choice(content: dict[str, Any], axes: Sequence[str], path: Path) -> Choice:
    try:
        choice = Choice(**content)
        within = abs(float(choice.within))
    except (TypeError, ValueError):
        raise InputError(f"`choose` in {path} must be like `{{axis: learning_rate, within: 0.01}}`") from None
    if choice.axis not in axes:
        raise unknown("axis", str(choice.axis), axes)
    return Choice(choice.axis, within)


def _path_of(study: str) -> Path:
    if study.endswith((".yaml", ".yml")):
        return Path(study)
    if study not in study_names():
        raise unknown("study", study, study_names())
    return STUDIES / f"{study}.yaml"


def _content(path: Path) -> dict[str, Any]:
    """A study's keys, over those of the named study that it extends. `settings` are merged; other keys are replaced."""
    content = read_yaml(path)
    for key, value in content.items():
        if key not in _KEYS:
            raise unknown("study key", str(key), _KEYS)
        if not isinstance(value, _KEYS[key]):
            raise InputError(f"`{key}` in {path} must be a {_KEYS[key].__name__}, not {value!r}")
    if "extends" in content and content["extends"] not in study_names():
        raise unknown("study", content["extends"], study_names())
    parent = _content(_path_of(content["extends"])) if "extends" in content else {}
    if "grid" in content:
        # It names labels of the grid that has just been replaced.
        parent.pop("fsdp_for", None)
    return parent | content | {"settings": parent.get("settings", {}) | content.get("settings", {})}


def _choices(axis: str, values: Any) -> list[tuple[Any, Mapping[str, Any]]]:
    if values and isinstance(values, list):
        return [(value, {axis: value}) for value in values]
    if values and isinstance(values, dict) and all(isinstance(settings, dict) for settings in values.values()):
        return list(values.items())
    raise InputError(f"the axis `{axis}` must be a list of values, or labels that each hold some settings")
