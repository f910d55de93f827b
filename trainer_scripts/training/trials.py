"""Try a user's model and losses out before the run's folder is claimed."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import Tensor
from transformers import PreTrainedModel

from numeral_arith.dataset_builder.numerals.rows import Rows
from numeral_arith.trainer_scripts.models.own_models import gives_its_sample, keep_sample, load_own_model
from numeral_arith.trainer_scripts.plain.generating import generated
from numeral_arith.trainer_scripts.plain.teacher_forcing import evaluating
from numeral_arith.trainer_scripts.settings.own_parts import Part

_TRIED_TOKENS = 8


def try_model(part: Part, model: PreTrainedModel, row: Rows) -> None:
    """It must not see ahead, must decode, and must be the same model once it has been saved and loaded."""
    ids, prompt = torch.from_numpy(row.ids[:, : row.lengths[0]]).long(), int(row.prompt_lengths[0])
    with part.blamed(), evaluating(model):
        if model.get_input_embeddings() is None or model.get_output_embeddings() is None:
            raise part.fault("needs get_input_embeddings and get_output_embeddings")
        whole, shape = model(input_ids=ids, use_cache=False).logits, (*ids.shape, model.config.vocab_size)
        if whole.shape != shape:
            raise part.fault(f"must give logits of (rows, tokens, vocabulary), here {shape}, not {tuple(whole.shape)}")
        if not whole.isfinite().all():
            raise part.fault("gives logits that are not numbers")
        if not _agree(model(input_ids=ids, use_cache=False).logits, whole):
            raise part.fault("gives other logits each time; draw at random only while `self.training`")
        for end in range(prompt, ids.shape[1])[:_TRIED_TOKENS]:
            if not _agree(model(input_ids=ids[:, :end], use_cache=False).logits[:, -1], whole[:, end - 1]):
                raise part.fault("is not causal: what it predicts depends on later tokens")
        generated(model, row, row.prompt_lengths + 2, None, int)
    with part.blamed(), TemporaryDirectory() as folder:
        keep_sample(model, ids[0].tolist())
        model.save_pretrained(folder)
        if not gives_its_sample(load_own_model(part, Path(folder))):
            raise part.fault(
                "is another model once it is saved and loaded; keep what it draws in a parameter or buffer"
            )
    model.train()


def try_gradient(part: Part, loss: Tensor, weights: Iterable[Tensor]) -> None:
    if not loss.requires_grad:
        raise part.fault("has no gradient, so it would change nothing")
    if not loss.isfinite():
        raise part.fault(f"gives a loss of {loss.item()} on the first batch")
    with part.blamed():
        torch.autograd.grad(loss, [own for own in weights if own.requires_grad], allow_unused=True, retain_graph=True)


def _agree(first: Tensor, second: Tensor) -> bool:
    return torch.allclose(first, second, rtol=1e-4, atol=1e-4)
