"""How many rows go through a model at once when it is scored."""

from collections.abc import Callable

import numpy as np
from accelerate.utils.memory import should_reduce_batch_size
from transformers import PreTrainedModel

from numeral_arith.dataset_builder.randomness import Ints
from numeral_arith.errors import InputError

# Numbers that a batch may hold at once: 1 GB in float32, and 4 GB on a GPU.
_CPU_NUMBERS, _GPU_NUMBERS = 2**28, 2**30


def rows_that_fit(model: PreTrainedModel, tokens: int, pairs: int, logits: int) -> int:
    """Each row has this many tokens, pairs of them that attention scores together, and positions that get logits."""
    config = model.config.get_text_config()
    width, heads = model.get_input_embeddings().weight.shape[1], getattr(config, "num_attention_heads", 0)
    # A token has its keys and values in each block, and passes through an MLP.
    numbers = tokens * width * (2 * getattr(config, "num_hidden_layers", 1) + 16)
    # A pair has a score and a bias in each head, and a position scheme works the bias out from several indices.
    numbers += pairs * (2 * heads + 8)
    # Logits are copied when they are picked out, and again for a softmax.
    numbers += logits * config.vocab_size * 3
    return max(1, (_CPU_NUMBERS if model.device.type == "cpu" else _GPU_NUMBERS) // int(numbers))


def in_batches(work: Callable[[Ints], object], indices: Ints, size: int) -> None:
    """Do the work on even batches of at most `size`. When memory runs out, the rest goes in batches half as large."""
    while len(indices):
        batch = indices[: int(np.ceil(len(indices) / np.ceil(len(indices) / size)))]
        try:
            work(batch)
            indices = indices[len(batch) :]
        except RuntimeError as error:
            if not should_reduce_batch_size(error):
                raise
            if len(batch) == 1:
                raise InputError("one problem alone does not fit in the device's memory; use shorter ones") from None
            size = len(batch) // 2
