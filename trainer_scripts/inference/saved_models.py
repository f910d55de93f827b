"""Open a finished run, from a folder or the Hub, and answer problems with it."""

import logging
from collections.abc import Iterable
from contextlib import suppress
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
from numeral_arith.dataset_builder.familiar import typed_problems
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.tasks.references import Reference, is_reference
from numeral_arith.dataset_builder.tasks.user_functions import TaskName, with_references
from numeral_arith.errors import InputError, first_line, nearest, shortened
from numeral_arith.files import expanded
from numeral_arith.trainer_scripts.inference.decoding import Decoder
from numeral_arith.trainer_scripts.inference.evaluation import predictions_table
from numeral_arith.trainer_scripts.machine import device_named, without_weight_bars
from numeral_arith.trainer_scripts.models.loading import load_weights
from numeral_arith.trainer_scripts.models.own_models import gives_its_sample, load_own_model
from numeral_arith.trainer_scripts.runs.run_folder import SETTINGS, RunFolder, find_runs
from numeral_arith.trainer_scripts.runs.stored_corpus import StoredCorpus
from numeral_arith.trainer_scripts.settings.groups import RunSettings
from numeral_arith.trainer_scripts.settings.own_parts import Part, source_hash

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
        folder = _locate(expanded(name))
        settings = folder.run_settings()
        if trust_code:
            code = code or _found_here(settings.model.code)
            task = task or _task_if_here(settings.data)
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
    if parsed.longest() > corpus.longest:
        logger.warning("This model has seen no operand of more than %d digits", corpus.longest)
    return list(table["prediction"].to_pylist())


def load_model(model: str | PathLike[str], *, trust_code: bool = False) -> PreTrainedModel:
    """The model of a run folder or Hub id, ready for `generate`. Its tokenizer loads with `AutoTokenizer`.

    A model whose positions know place value needs this function, and one with your own class or positions needs
    `trust_code` too, which imports the code that the run names. Any other also loads with `AutoModelForCausalLM`.

    >>> load_model("results/add-long").config.positions
    'window'
    """
    folder = _locate(expanded(model))
    return weights_of(folder, code=_found_here(folder.run_settings().model.code) if trust_code else None)


@without_weight_bars()
def weights_of(folder: RunFolder, attention: str | None = None, code: str | None = None) -> PreTrainedModel:
    """`code` is the request to import the user's class or position scheme, if the model has one."""
    settings = folder.run_settings()
    if settings.model.code and not code:
        raise InputError(
            f"this model needs {shortened(settings.model.code, 200)!r}, and opening a run never imports code; "
            "if you trust it, pass --trust_code"
        )
    try:
        if settings.model.code and code:
            return _with_code(folder, settings, Reference.parse(code), attention)
        return load_weights(folder.path, attention=attention)
    except InputError:
        raise
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(f"cannot load the weights in {folder.path}: {first_line(error)}") from None


def _with_code(
    folder: RunFolder, settings: RunSettings, reference: Reference, attention: str | None
) -> PreTrainedModel:
    part = Part("model_name_or_path" if settings.model.own_class else "positions", reference, reference.load().function)
    has_changed = source_hash([str(reference)]) != (settings.data.content_hashes or {}).get(part.setting)
    model = load_own_model(part, folder.path, attention)
    if not gives_its_sample(model):
        cause = (
            "has changed since training, and " if has_changed else f"with {attention} attention " if attention else ""
        )
        raise part.fault(f"{cause}does not give the logits that the trained model gave")
    if has_changed:
        logger.warning("%s has changed since training; on one stored problem it still gives the same logits", part)
    return model


def _found_here(text: str | None) -> str | None:
    return text and str(Reference.parse(text).found_here())


def _task_if_here(data: DataSettings) -> str | None:
    """Without it, the rows that the run stored stand in, and what needs more says so."""
    with suppress(InputError):
        references = [Reference.parse(task).found_here() for task in data.tasks if is_reference(task)]
        if data.task and references and all(reference.file().is_file() for reference in references):
            return with_references(data.task, Reference.found_here)
    return None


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
