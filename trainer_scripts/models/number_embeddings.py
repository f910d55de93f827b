"""Input and output rows of numeric tokens that are a learnt linear map of fixed features.

A plain table must learn each of 1,000 tokens from the few rows that hold it. Here, what is learnt for 417 also serves
418. The map is a parametrization of the table while the model trains, and is then folded in, so what is saved is stock.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from numeral_arith.errors import InputError
from numeral_arith.trainer_scripts.models.number_features import number_features


class NumberRows(nn.Module):
    """Replaces the numeric rows of a table. They start with the mean and the spread of the rows that were there."""

    ids: Tensor
    features: Tensor
    centre: Tensor

    def __init__(self, table: Tensor, ids: Tensor, features: Tensor) -> None:
        super().__init__()
        rows = table.detach()[ids].float()
        self.register_buffer("ids", ids.to(table.device), persistent=False)
        self.register_buffer("features", features.to(table.device), persistent=False)
        self.register_buffer("centre", rows.mean(dim=0))
        scale = (rows - self.centre).std() / features.square().sum(dim=1).mean().sqrt()
        self.map = nn.Parameter(scale * torch.randn(features.shape[1], table.shape[1], device=table.device))

    def forward(self, table: Tensor) -> Tensor:
        return table.index_copy(0, self.ids, torch.addmm(self.centre, self.features, self.map).to(table.dtype))


def init_number_embeddings(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, kind: str = "fourier"
) -> list[int]:
    """Overwrite the input and output rows of a model's numeric tokens with a random linear map of their features.

    `kind` is "fourier" or "digits". The model stays a stock one, and every row trains freely from there. Other tokens'
    rows are not touched. The draw follows `torch.manual_seed`. Returns the ids of the tokens that were changed.

    >>> from transformers import GPT2Config, GPT2LMHeadModel
    >>> from numeral_arith import load_tokenizer
    >>> model = GPT2LMHeadModel(GPT2Config(n_layer=1, n_embd=48))
    >>> len(init_number_embeddings(model, load_tokenizer("base1000_add_2p13")))
    1000
    """
    by_id = {id_: token for token, id_ in tokenizer.get_vocab().items()}
    return start_from_features(model, [by_id.get(id_, "") for id_ in range(max(by_id) + 1)], kind)


@torch.no_grad()
def start_from_features(
    model: PreTrainedModel, tokens: Sequence[str], kind: str, radix: int | None = None
) -> list[int]:
    ids, features = number_features(tokens, kind, radix)
    # Tied weights are one table.
    tables = list(dict.fromkeys(end.weight for end in _ends(model)))
    if ids.max() >= len(tables[0]):
        raise InputError(f"the tokenizer has ids up to {ids.max()}, but the model has only {len(tables[0])} rows")
    for table in tables:
        table.copy_(NumberRows(table, ids, features)(table))
    return ids.tolist()


def tie_to_features(model: PreTrainedModel, tokens: Sequence[str], kind: str, radix: int | None = None) -> None:
    """Until `fold`. The input and the output get a map each."""
    ids, features = number_features(tokens, kind, radix)
    untie(model)
    for end in _ends(model):
        parametrize.register_parametrization(end, "weight", NumberRows(end.weight, ids, features))


@torch.no_grad()
def fit_maps(model: PreTrainedModel) -> None:
    """After `tie_to_features` on a trained model: the maps that come nearest to the rows that it had."""
    for end in (end for end in _ends(model) if parametrize.is_parametrized(end, "weight")):
        tied: Any = end.parametrizations["weight"]  # type: ignore[index]
        own = tied[0]
        inputs = nn.functional.pad(own.features, (0, 1), value=1).double().cpu()
        wanted = (tied.original[own.ids] - own.centre).double().cpu()
        solution = torch.linalg.lstsq(inputs, wanted, rcond=1e-6, driver="gelsd").solution
        own.map.copy_(solution[:-1])
        own.centre.add_(solution[-1].to(own.centre))


def fold(model: PreTrainedModel) -> None:
    for end in _ends(model):
        if parametrize.is_parametrized(end, "weight"):
            parametrize.remove_parametrizations(end, "weight", leave_parametrized=True)


def untie(model: PreTrainedModel) -> None:
    """Give the head weights of its own."""
    head = model.get_output_embeddings()
    head.weight = nn.Parameter(head.weight.detach().clone())
    model.config.tie_word_embeddings = False


def _ends(model: PreTrainedModel) -> list[nn.Embedding | nn.Linear]:
    return [end for end in (model.get_input_embeddings(), model.get_output_embeddings()) if end is not None]
