"""The model of a run or a checkpoint."""

import logging
from contextlib import nullcontext
from pathlib import Path

from safetensors import SafetensorError
from transformers import PreTrainedModel

from numeral_arith.dataset_builder.tasks.references import Reference
from numeral_arith.errors import InputError, first_line, shortened
from numeral_arith.trainer_scripts.inference.checkpoint_weights import as_saved, with_adapter
from numeral_arith.trainer_scripts.machine import without_weight_bars
from numeral_arith.trainer_scripts.models.loading import load_weights, loading
from numeral_arith.trainer_scripts.models.own_models import gives_its_sample, keep_sample, load_own_model
from numeral_arith.trainer_scripts.runs.checkpoints import Checkpoint
from numeral_arith.trainer_scripts.runs.continuing import parent_of
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from numeral_arith.trainer_scripts.settings.groups import RunSettings
from numeral_arith.trainer_scripts.settings.own_parts import Part, source_hash

logger = logging.getLogger(__name__)


@without_weight_bars()
def weights_of(folder: RunFolder, attention: str | None = None, code: str | Part | None = None) -> PreTrainedModel:
    """`code` is the request to import the user's class or position scheme, if the model has one."""
    settings = folder.run_settings()
    part = _part(settings, code)
    try:
        if isinstance(folder, Checkpoint) and settings.model.use_peft:
            return with_adapter(_base_of(folder, attention, part), folder)
        with as_saved(folder, part) if isinstance(folder, Checkpoint) else nullcontext(folder.path) as path:
            if part:
                return _with_code(folder, path, part, attention)
            model = load_weights(path, attention=attention)
    except InputError:
        raise
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(f"cannot load the weights in {folder.path}: {first_line(error)}") from None
    # Trainer turns it off.
    model.config.use_cache = True
    return model


def _part(settings: RunSettings, code: str | Part | None) -> Part | None:
    if not settings.model.code:
        return None
    if not code:
        raise InputError(
            f"this model needs {shortened(settings.model.code, 200)!r}, and opening a run never imports code; "
            "if you trust it, pass --trust_code"
        )
    if isinstance(code, Part):
        return code
    reference = Reference.parse(code)
    return Part("model_name_or_path" if settings.model.own_class else "positions", reference, reference.load().function)


def _base_of(checkpoint: Checkpoint, attention: str | None, part: Part | None) -> PreTrainedModel:
    settings = checkpoint.run_settings()
    if not settings.parent.continue_from:
        with loading(settings.model.model_name_or_path):
            return load_weights(settings.model.model_name_or_path, attention=attention)
    try:
        return weights_of(parent_of(settings), attention, part)
    except InputError as error:
        raise InputError(f"{checkpoint.path} holds only what LoRA adds to its parent: {error}") from None


def _with_code(folder: RunFolder, path: Path, part: Part, attention: str | None) -> PreTrainedModel:
    hashes = folder.run_settings().data.content_hashes or {}
    has_changed = source_hash([str(part.reference)]) != hashes.get(part.setting)
    model = load_own_model(part, path, attention)
    if isinstance(folder, Checkpoint):
        # The logits in its config are from before training.
        if has_changed:
            raise part.fault("has changed since this checkpoint, which has no logits to hold it to")
        as_trained = load_own_model(part, path) if attention else model
        keep_sample(as_trained, model.config.sample["ids"])
        model.config.sample = as_trained.config.sample
    if not gives_its_sample(model):
        cause = (
            "has changed since training, and " if has_changed else f"with {attention} attention " if attention else ""
        )
        raise part.fault(f"{cause}does not give the logits that the trained model gave")
    if has_changed:
        logger.warning("%s has changed since training; on one stored problem it still gives the same logits", part)
    return model
