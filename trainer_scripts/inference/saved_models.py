"""Open a finished run, from a folder or the Hub, to score it or to answer problems."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from safetensors import SafetensorError
from transformers import PreTrainedModel

from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.digits import digit_counts
from numeral_arith.dataset_builder.problems import parse_problems
from numeral_arith.errors import InputError, first_line, nearest
from numeral_arith.files import expanded
from numeral_arith.metrics.summary import summarize, summarize_cells
from numeral_arith.trainer_scripts.inference.evaluation import predictions_table
from numeral_arith.trainer_scripts.machine import default_device, without_weight_bars
from numeral_arith.trainer_scripts.models.building import load_weights
from numeral_arith.trainer_scripts.models.families import check_family
from numeral_arith.trainer_scripts.runs.run_folder import SETTINGS, RunFolder, find_runs

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SavedModel:
    folder: RunFolder
    corpus: Corpus
    model: PreTrainedModel

    @classmethod
    @without_weight_bars()
    def open(cls, name: str | PathLike[str], attention: str | None = None) -> "SavedModel":
        folder = _locate(expanded(name))
        corpus = folder.trained_corpus()
        try:
            model = load_weights(folder.path, attention=attention)
        except (OSError, ValueError, SafetensorError) as error:
            raise InputError(f"cannot load the weights in {name}: {first_line(error)}") from None
        check_family(model.config, str(name))
        return cls(folder, corpus, model.to(default_device()))

    def corpus_named(self, dataset_config: str | None) -> Corpus:
        """Another corpus that this model can read, or by default its own."""
        if dataset_config is None:
            return self.corpus
        other = Corpus(dataset_config, self.corpus.seed)
        if (other.numerals, other.config.operation) != (self.corpus.numerals, self.corpus.config.operation):
            raise InputError(
                f"{dataset_config} has another format or operation than {self.corpus.config.name}, which this model "
                "learnt; only the size, the longest operand, the mask and the simple share may differ"
            )
        return other


def evaluate(
    model: str | PathLike[str],
    *,
    split: str = "test",
    dataset_config: str | None = None,
    max_eval_samples: int | None = None,
) -> dict[str, Any]:
    """Score a run folder or Hub id on a split of its own corpus, or of another in the same format.

    Returns the keys of a split's metrics in `results.json`, and `cells`. The run folder is not changed.
    """
    if max_eval_samples is not None and max_eval_samples < 1:
        raise InputError(f"max_eval_samples must be above 0, not {max_eval_samples}")
    saved = SavedModel.open(model)
    corpus = saved.corpus_named(dataset_config)
    table = predictions_table(saved.model, corpus, corpus.problems(split, max_eval_samples), progress=True)
    return summarize(table) | {"cells": summarize_cells(table)}


def predict(model: str | PathLike[str], problems: Iterable[str]) -> list[str | None]:
    """Answer problems such as `12+23` with plain decimal strings, or None where the model wrote no number."""
    saved = SavedModel.open(model)
    config = saved.corpus.config
    parsed = parse_problems([problems] if isinstance(problems, str) else problems, config.operation)
    if not len(parsed):
        return []
    answers = predictions_table(saved.model, saved.corpus, parsed, progress=True)["prediction"].to_pylist()
    if max(digit_counts(parsed.a).max(), digit_counts(parsed.b).max()) > config.longest:
        logger.warning("This model has seen no operand of more than %d digits", config.longest)
    return answers


def _locate(name: str) -> RunFolder:
    path = Path(name)
    # `runs/dmeo` looks like a Hub id, but `runs` is here.
    if name.count("/") == 1 and not path.parent.exists():
        try:
            path = Path(snapshot_download(name, allow_patterns=["*.json", "*.safetensors"], ignore_patterns="*/*"))
        except Exception as error:  # The client raises its HTTP library's errors too.
            raise InputError(f"{name!r} is no folder, and the Hub did not supply it: {first_line(error)}") from None
    folder = RunFolder(path)
    if not (path / SETTINGS).is_file():
        near = next((place for place in (path, path.parent) if place.is_dir() and place.name), Path("runs"))
        runs = [str(run.path) for run in find_runs(near)]
        hint = f"did you mean {nearest(name, runs)!r}?" if runs else "`numeral-arith train` makes one"
        raise InputError(f"{name!r} is not a run folder; {hint}")
    if not folder.finished:
        raise InputError(f"the run in {name} has not finished; start its training command again to resume it")
    return folder
