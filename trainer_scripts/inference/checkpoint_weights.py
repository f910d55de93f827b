"""A checkpoint holds a model as it trains. These turn it into the model that the run would have saved at that step."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from transformers import GenerationConfig, PreTrainedModel

from numeral_arith.errors import InputError
from numeral_arith.files import read_json
from numeral_arith.trainer_scripts.models.building import build_model, prepare, with_lora
from numeral_arith.trainer_scripts.models.number_features import number_features
from numeral_arith.trainer_scripts.runs.checkpoints import Checkpoint
from numeral_arith.trainer_scripts.runs.stored_corpus import StoredCorpus
from numeral_arith.trainer_scripts.settings.own_parts import Part

# The names that `losses/catalog.py` gives them.
_OF_A_LOSS = re.compile(r"(number_token_loss|column_losses|own_loss_[0-9]+)\.")
_TABLE, _MAP, _CENTRE = (f"parametrizations.weight.{name}" for name in ("original", "0.map", "0.centre"))


def training_state(checkpoint: Checkpoint, part: Part | None) -> dict[str, Tensor]:
    """With the heads of any losses, and the maps of any number embeddings."""
    state = {name: own for file in checkpoint.path.glob("model*.safetensors") for name, own in load_file(file).items()}
    if lacking := [end for end in _tied_ends(state) if end + _CENTRE not in state]:
        state |= _first_centres(checkpoint, part, {end + _CENTRE: state[end + _TABLE] for end in lacking})
    return state


@contextmanager
def as_saved(checkpoint: Checkpoint, part: Part | None) -> Iterator[Path]:
    """A folder with the model alone."""
    settings = checkpoint.run_settings()
    has_losses = settings.steps.loss or settings.steps.number_token_loss or settings.multiplication.losses
    if not (has_losses or settings.model.ties_number_rows):
        yield checkpoint.path
        return
    state = {name: own for name, own in training_state(checkpoint, part).items() if not _OF_A_LOSS.match(name)}
    for end in _tied_ends(state):
        ids, features = _features(checkpoint)
        rows = torch.addmm(state.pop(end + _CENTRE), features, state.pop(end + _MAP))
        state[f"{end}weight"] = state.pop(end + _TABLE).index_copy(0, ids, rows)
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        save_file(state, Path(scratch, "model.safetensors"), {"format": "pt"})
        for name in ("config.json", "generation_config.json"):
            shutil.copyfile(checkpoint.path / name, Path(scratch, name))
        yield Path(scratch)


def with_adapter(base: PreTrainedModel, checkpoint: Checkpoint) -> PreTrainedModel:
    """LoRA saves its own matrices, and the whole of the embeddings and the head if they train."""
    settings, numerals = checkpoint.run_settings().model, StoredCorpus.of(checkpoint).corpus.numerals
    with torch.random.fork_rng(devices=[]):
        if not numerals.is_whole:
            base.get_input_embeddings().padding_idx = None
            base.resize_token_embeddings(len(numerals.vocabulary), mean_resizing=False)
        prepare(base, numerals, bool(settings.code))
        wrapped = with_lora(base, settings)
        wrapped.load_adapter(checkpoint.path, wrapped.active_adapter, torch_device="cpu")
    model: PreTrainedModel = wrapped.merge_and_unload().requires_grad_().eval()
    if (checkpoint.home / "generation_config.json").exists():
        model.generation_config = GenerationConfig.from_pretrained(checkpoint.home)
    return model


def _tied_ends(state: dict[str, Tensor]) -> list[str]:
    return [name.removesuffix(_TABLE) for name in state if name.endswith(_TABLE)]


def _features(checkpoint: Checkpoint) -> tuple[Tensor, Tensor]:
    numerals = StoredCorpus.of(checkpoint).corpus.numerals
    return number_features(numerals.vocabulary, checkpoint.run_settings().model.number_embedding, numerals.radix)


def _first_centres(checkpoint: Checkpoint, part: Part | None, tables: dict[str, Tensor]) -> dict[str, Tensor]:
    """Format 2 did not save the mean of the first rows, so the model is made again from its seed.

    Only weight decay has touched the numbers' rows in `tables`, so they still point as the first ones did.
    """
    settings, config = checkpoint.run_settings(), read_json(checkpoint.path / "config.json")
    positions = config.get("n_positions") or config.get("max_position_embeddings", 0)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(checkpoint.record()["training_arguments"]["seed"])
        model = build_model(settings.model, StoredCorpus.of(checkpoint).corpus.numerals, positions, part)[0]
    ids, centres = _features(checkpoint)[0], {}
    firsts = [end.weight.detach()[ids] for end in (model.get_input_embeddings(), model.get_output_embeddings())]
    for name, table in tables.items():
        alike = [own for own in firsts if torch.cosine_similarity(own.flatten(), table[ids].flatten(), 0) > 0.9999]
        if not alike:
            raise InputError(f"{checkpoint.path} needs its run's first weights, which these libraries draw differently")
        centres[name] = alike[0].mean(dim=0)
    return centres
