"""Open a run or a checkpoint, from a folder or the Hub, and answer problems with it."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from os import PathLike

import pyarrow as pa
from transformers import PreTrainedModel

from numeral_arith.dataset_builder.assembling import source_of
from numeral_arith.dataset_builder.config_names import FILE
from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.description import DataSettings
from numeral_arith.dataset_builder.familiar import typed_problems
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.tasks.references import Reference
from numeral_arith.dataset_builder.tasks.user_functions import TaskName
from numeral_arith.errors import InputError, shortened
from numeral_arith.trainer_scripts.inference.decoding import Decoder
from numeral_arith.trainer_scripts.inference.evaluation import predictions_table
from numeral_arith.trainer_scripts.inference.weights import weights_of
from numeral_arith.trainer_scripts.machine import device_named
from numeral_arith.trainer_scripts.runs.opening import open_run
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from numeral_arith.trainer_scripts.runs.stored_corpus import StoredCorpus, task_if_here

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
        trust_code: bool = False,
        code: str | None = None,
    ) -> "SavedModel":
        """`task` and `code` name the user's task and model part. With `trust_code`, the folder may name them."""
        folder = open_run(name)
        settings = folder.run_settings()
        if trust_code:
            code = code or _found_here(settings.model.code)
            task = task or task_if_here(settings.data)
        model = weights_of(folder, attention, code).to(device_named(device))
        stored, hashes = StoredCorpus.of(folder, task), settings.data.content_hashes or {}
        if trust_code and task and "task_answers" in hashes and stored.corpus.task.source_hash != hashes["task"]:
            logger.warning("%s has changed since training; on a sample it still gives the same answers", task)
        return cls(folder, stored, Decoder(model, settings.steps.shortcuts, progress=True))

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
        return replace(own, config=other, source=source_of(other, own.task))


def predict(
    model: str | PathLike[str], problems: Iterable[str], *, device: str | None = None, trust_code: bool = False
) -> list[str | None]:
    """Answer problems such as `12+23` as people write them, or with None where the model gave no answer.

    `trust_code` lets it import the code that the run names, which a model with your own class or positions needs.

    >>> predict("results/mul5x5", ["55003*80002"])
    ['4400350006']
    """
    saved = SavedModel.open(model, device=device, trust_code=trust_code)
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
    if parsed.longest() > (longest := saved.stored.training.longest):
        logger.warning("This model has seen no operand of more than %d digits", longest)
    return list(table["prediction"].to_pylist())


def load_model(model: str | PathLike[str], *, trust_code: bool = False) -> PreTrainedModel:
    """The model of a run, checkpoint or Hub id, ready for `generate`. Its tokenizer loads with `AutoTokenizer`.

    A model whose positions know place value needs this function, and one with your own class or positions needs
    `trust_code` too, which imports the code that the run names. Any other also loads with `AutoModelForCausalLM`.

    >>> load_model("results/add-long").config.positions
    'local'
    """
    folder = open_run(model)
    return weights_of(folder, code=_found_here(folder.run_settings().model.code) if trust_code else None)


def _found_here(text: str | None) -> str | None:
    return text and str(Reference.parse(text).found_here())
