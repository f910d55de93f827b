"""One training run, with the analysis callbacks that its settings ask for."""

from os import PathLike
from pathlib import Path
from typing import Any

from numeral_arith.analysis.learning_curves import LearningCurves
from numeral_arith.files import read_yaml
from numeral_arith.trainer_scripts.setting_sources import resolve
from numeral_arith.trainer_scripts.settings import RunSettings
from numeral_arith.trainer_scripts.training import run


def train(settings_file: str | PathLike[str] | None = None, /, **settings: Any) -> dict[str, Any]:
    """Train a model, score it and write its run folder. Return the contents of `results.json`.

    Keywords are the flags of `numeral-arith train`, and win over the YAML file. The same call on the same `output_dir`
    resumes a broken run and does nothing to a finished one.
    """
    return train_resolved(resolve(read_yaml(Path(settings_file)) if settings_file else {}, settings))


def train_resolved(settings: RunSettings) -> dict[str, Any]:
    return run(settings, [LearningCurves(settings.corpus(), settings.curve_steps)] if settings.curve_steps else [])
