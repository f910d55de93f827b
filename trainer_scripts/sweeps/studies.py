"""Studies: a grid of runs, in YAML or as a dictionary. docs/sweeps.md has the format. Reading one needs no torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

from numeral_arith.dataset_builder.description import NAME_PARTS
from numeral_arith.dataset_builder.tasks.references import reference_to
from numeral_arith.errors import InputError, unknown
from numeral_arith.files import user_path
from numeral_arith.trainer_scripts.settings.names import check_names, kind_of
from numeral_arith.trainer_scripts.settings.values import typed
from numeral_arith.trainer_scripts.settings.yaml_files import plain, read_yaml
from numeral_arith.trainer_scripts.sweeps.grids import Point, cells_of, matching, points_of

STUDIES = Path(__file__).parents[1] / "studies"
# What a study that is given as a dictionary is called.
_UNNAMED = Path("study")
_KEYS = {
    "description": str,
    "extends": str,
    "settings": dict,
    "grid": dict,
    "adjust": list,
    "fsdp_for": dict,
    "without": list,
    "search": dict,
    "by_place": bool,
    "also_test_on": dict,
    # `Study.with_target` checks it.
    "target": object,
}


@dataclass(frozen=True)
class Search:
    """Each cell tries `values` of a setting, and up to `widen` more beyond whichever end is best."""

    setting: str
    values: list[float]
    widen: int = 0
    # Whether a value has to win on the mean of all seeds, and not only on the first.
    confirm: bool = False
    # Labels of some axes. Only runs with those labels search, and the rest of each axis takes the nearest one's choice.
    at: dict[str, list[Any]] = field(default_factory=dict)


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
    search: Search | None
    output_dir: str | None
    # The axes whose labels are names for groups of settings.
    named_axes: list[str]
    # The exact match that a run should reach. Without one, each run's `stop_at` counts.
    target: float | None = None

    @property
    def axes(self) -> list[str]:
        return list(self.points[0].labels)

    @property
    def cells(self) -> list[list[Point]]:
        """The points, grouped with those that share a search's choice. The first of each group makes the trials."""
        return cells_of(self.points, self.search.at if self.search else {})

    def with_target(self, target: Any) -> "Study":
        """None changes nothing."""
        if target is None:
            return self
        if isinstance(target, bool) or not isinstance(target, Real) or not 0 < float(target) <= 1:
            raise InputError(f"a target is an exact match above 0 and at most 1, such as 0.99, not {target!r}")
        return replace(self, target=float(target))


def study_names() -> list[str]:
    return sorted(path.stem for path in STUDIES.glob("*.yaml"))


def load_study(study: str | PathLike[str] | Mapping[str, Any]) -> Study:
    if isinstance(study, Mapping):
        return study_from(_extended(_as_in_yaml(study), _UNNAMED), _UNNAMED)
    path = _path_of(str(study))
    return study_from(_extended(read_yaml(path), path), path)


def _as_in_yaml(value: Any) -> Any:
    """With a list for each tuple, range or array, and a reference for each function."""
    if isinstance(value, Mapping):
        return {key: _as_in_yaml(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return list(map(_as_in_yaml, value))
    if hasattr(value, "tolist"):
        return value.tolist()
    return reference_to(value) if callable(value) else str(value) if isinstance(value, PathLike) else value


def study_from(content: Mapping[str, Any], path: Path) -> Study:
    """`path` names the study, and its file in messages."""
    points = points_of(content, path)
    settings = dict(content["settings"])
    output_dir = settings.pop("output_dir", None)
    check_names(chain(settings, *(point.settings for point in points)))
    if any("output_dir" in point.settings for point in points):
        raise InputError(f"the runs of {path} get their folders from their settings; give one output_dir in `settings`")
    extra = content.get("also_test_on", {})
    if not all(isinstance(changes, dict) for changes in extra.values()):
        raise InputError(f"each entry of `also_test_on` in {path} must be like `name: {{mask: 0000d}}`")
    for name in (name for changes in extra.values() for name in changes if name not in NAME_PARTS):
        raise unknown("part of a config name", str(name), NAME_PARTS)
    extra = {
        str(name): {part: typed(part, value) for part, value in changes.items()} for name, changes in extra.items()
    }
    search = _search(content["search"], points, path) if content.get("search") else None
    description, by_place = str(content.get("description", "")), plain(content.get("by_place", False))
    return Study(
        path.stem,
        description,
        settings,
        points,
        by_place,
        extra,
        search,
        output_dir and typed("output_dir", output_dir),
        [str(axis) for axis, values in content["grid"].items() if isinstance(values, dict)],
    ).with_target(plain(content.get("target")))


def _search(content: dict[str, Any], points: Sequence[Point], path: Path) -> Search:
    example = "`{setting: learning_rate, values: [5e-3, 1e-2], widen: 2}`"
    try:
        given = Search(**plain(content))
        search = Search(str(given.setting), sorted(set(map(float, given.values))), int(str(given.widen)))
    except (TypeError, ValueError):
        raise InputError(f"`search` in {path} must be like {example}") from None
    if not isinstance(given.confirm, bool):
        raise InputError(f"`confirm` in the search of {path} must be true or false")
    check_names([search.setting])
    is_decimal = float in kind_of(search.setting).types
    if not is_decimal or len(search.values) < 2 or search.values[0] <= 0 or search.widen < 0:
        raise InputError(f"`search` in {path} needs two or more positive values of a decimal setting, as in {example}")
    if any(search.setting in point.settings for point in points):
        raise InputError(f"{path} searches {search.setting}, so its `grid` and `adjust` cannot set it")
    return replace(search, confirm=given.confirm, at=_searched_labels(content.get("at", {}), points, path))


def _searched_labels(at: Any, points: Sequence[Point], path: Path) -> dict[str, list[Any]]:
    if not isinstance(at, dict) or any(isinstance(own, dict) or own == [] for own in at.values()):
        raise InputError(f"`at` in the search of {path} must be like `{{scale: 16}}` or `{{scale: [14, 16]}}`")
    labels = {
        axis: list(dict.fromkeys(point.labels[axis] for point in matching(points, {axis: own})))
        for axis, own in at.items()
    }
    for axis, own in labels.items():
        if len(own) > 1 and not all(type(point.labels[axis]) in (int, float) for point in points):
            raise InputError(f"`at` in {path} can give only one label for `{axis}`, since its labels are not numbers")
    for first, *_ in cells_of(points, labels):
        if not first.has(labels):
            raise InputError(f"`without` in {path} leaves no run at {labels} to search for {first.labels}")
    return labels


def _path_of(study: str) -> Path:
    return user_path(study) if Path(study).suffix.lower() in (".yaml", ".yml") else _named(study)


def _named(study: str) -> Path:
    if study not in study_names():
        raise unknown("study", study, study_names())
    return STUDIES / f"{study}.yaml"


def _extended(content: dict[str, Any], path: Path) -> dict[str, Any]:
    """A study's keys, over those of the named study that it extends. `settings` are merged; other keys are replaced."""
    for key, value in content.items():
        if key not in _KEYS:
            raise unknown("study key", str(key), _KEYS)
        if not (isinstance(plain(value), _KEYS[key]) or (_KEYS[key] is str and isinstance(value, str))):
            raise InputError(f"`{key}` in {path} must be a {_KEYS[key].__name__}, not {value!r}")
    parent = _extended(read_yaml(named := _named(content["extends"])), named) if "extends" in content else {}
    if "grid" in content:
        # It names labels of the grid that has just been replaced.
        parent.pop("fsdp_for", None)
    return parent | content | {"settings": parent.get("settings", {}) | content.get("settings", {})}
