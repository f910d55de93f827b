"""Open a finished run, from a folder or the Hub, and answer problems with it."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import pyarrow as pa
from huggingface_hub import snapshot_download
from safetensors import SafetensorError
from transformers import PreTrainedModel

from numeral_arith.dataset_builder.assembling import source_of
from numeral_arith.dataset_builder.config_names import FILE
from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.description import DataSettings
from numeral_arith.dataset_builder.own_data import typed_problems
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.sources.fixed_width import TrainingMix
from numeral_arith.dataset_builder.tasks.user_functions import TaskName
from numeral_arith.errors import InputError, first_line, nearest, shortened
from numeral_arith.files import expanded
from numeral_arith.trainer_scripts.inference.decoding import Decoder
from numeral_arith.trainer_scripts.inference.evaluation import predictions_table
from numeral_arith.trainer_scripts.machine import device_named, without_weight_bars
from numeral_arith.trainer_scripts.models.loading import load_weights
from numeral_arith.trainer_scripts.runs.run_folder import SETTINGS, RunFolder, find_runs
from numeral_arith.trainer_scripts.runs.stored_corpus import StoredCorpus

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SavedModel:
    folder: RunFolder
    stored: StoredCorpus
    decode: Decoder

    @classmethod
    def open(
        cls,
        name: str | PathLike[str],
        task: TaskName | None = None,
        attention: str | None = None,
        device: str | None = None,
    ) -> "SavedModel":
        folder = _locate(expanded(name))
        stored = StoredCorpus.of(folder, task)
        model = weights_of(folder, attention).to(device_named(device))
        return cls(folder, stored, Decoder(model, folder.run_settings().steps.shortcuts, progress=True))

    @property
    def model(self) -> PreTrainedModel:
        return self.decode.model

    @property
    def corpus(self) -> Corpus:
        return self.stored.corpus

    def table(self, problems: Problems) -> pa.Table:
        return predictions_table(self.decode, self.corpus, problems)

    def corpus_like(self, other: DataSettings) -> Corpus:
        """Another corpus that this model can read."""
        own = self.corpus
        if (other.numerals, other.task_name) != (own.config.numerals, own.task.name) or other.task_name == FILE:
            raise InputError(
                f"{other.name} has another format or operation than {own.config.name}, which this model "
                "learnt; only the size, the longest operand, the mask and the simple share may differ"
            )
        other = replace(other, dataset_seed=own.config.dataset_seed)
        return replace(own, config=other, source=source_of(other, own.task, TrainingMix()))


def predict(model: str | PathLike[str], problems: Iterable[str], *, device: str | None = None) -> list[str | None]:
    """Answer problems such as `12+23` as people write them, or with None where the model gave no answer.

    >>> predict("results/mul5x5", ["55003*80002"])
    ['4400350006']
    """
    saved = SavedModel.open(model, device=device)
    corpus = saved.corpus
    parsed = typed_problems(corpus, [problems] if isinstance(problems, str) else list(problems))
    if not len(parsed):
        return []
    # Nothing is scored here, so the task's check is not needed.
    table = predictions_table(saved.decode, replace(corpus, task=replace(corpus.task, check=None)), parsed)
    for row in table.filter(table["cut_off"]).to_pylist()[:1]:
        logger.warning(
            "%d of the %d outputs did not end and were cut off, the first after %s characters: %s",
            *(table["cut_off"].to_numpy().sum(), len(table), f"{len(row['output']):,}", shortened(row["output"])),
        )
    if parsed.longest() > corpus.longest:
        logger.warning("This model has seen no operand of more than %d digits", corpus.longest)
    return list(table["prediction"].to_pylist())


def load_model(model: str | PathLike[str]) -> PreTrainedModel:
    """The model of a run folder or Hub id, ready for `generate`. Its tokenizer loads with `AutoTokenizer`.

    A model whose positions know place value needs this function. Any other also loads with `AutoModelForCausalLM`.

    >>> load_model("results/add-long").config.positions
    'window'
    """
    return weights_of(_locate(expanded(model)))


@without_weight_bars()
def weights_of(folder: RunFolder, attention: str | None = None) -> PreTrainedModel:
    # This refuses a format that is newer than ours.
    folder.record()
    try:
        return load_weights(folder.path, attention=attention)
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(f"cannot load the weights in {folder.path}: {first_line(error)}") from None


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
        hint = f"did you mean {nearest(name, runs) or runs[0]!r}?" if runs else "`numeral-arith train` makes one"
        raise InputError(f"{name!r} is not a run folder; {hint}")
    if not folder.finished:
        raise InputError(f"the run in {name} has not finished; start its training command again to resume it")
    # Figures are drawn later, perhaps from another working folder.
    return RunFolder(path.absolute())
