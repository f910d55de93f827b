"""Scoring within a device's memory. A hook that raises stands in for a GPU that is full."""

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, GPTNeoXConfig

from numeral_arith import InputError
from numeral_arith.dataset_builder.assembling import corpus_for
from numeral_arith.dataset_builder.numerals.rows import Rows
from numeral_arith.trainer_scripts.fast import decoding
from numeral_arith.trainer_scripts.inference.decoding import Decoder
from numeral_arith.trainer_scripts.plain.batching import in_batches
from numeral_arith.trainer_scripts.plain.teacher_forcing import evaluating, teacher_forced
from numeral_arith.trainer_scripts.settings.sources import resolve
from tests.helpers import random_model

FULL = "CUDA out of memory. Tried to allocate 2.00 GiB."


@pytest.mark.parametrize(("positions", "shortcuts"), [("rotary", True), ("rotary", False), ("window", True)])
def test_running_out_of_memory_changes_no_result(tmp_path, monkeypatch, shortcuts, positions):
    monkeypatch.setattr(decoding, "_LONGEST_CHECKED_WITH_WINDOW", 0)
    corpus = resolve({"positions": positions, "longest": 2, "scale": 7}).corpus()
    model, rows = random_model("tiny-neox", corpus, tmp_path, scheme=positions), corpus.encode(corpus.problems("train"))
    expected, calls, refused = (Decoder(model, shortcuts)(rows), teacher_forced(model, rows)), [], []

    def fill_up(_, inputs):
        # Large batches fail at once, and middling ones part of the way through their steps.
        calls.append(count := len(inputs[0]))
        if count > 20 or (count > 4 and len(calls) % 3 == 0):
            refused.append(count)
            raise torch.OutOfMemoryError(FULL)

    model.get_input_embeddings().register_forward_pre_hook(fill_up)
    assert np.array_equal(Decoder(model, shortcuts)(rows), expected[0]) and min(refused) <= 20 < max(refused)
    np.testing.assert_allclose(teacher_forced(model, rows).losses, expected[1].losses, rtol=1e-4, atol=1e-5)


def test_a_problem_that_cannot_fit_is_refused_and_other_errors_pass():
    def fail(error):
        raise error

    with pytest.raises(InputError, match="one problem alone"):
        in_batches(lambda _: fail(torch.OutOfMemoryError(FULL)), np.arange(9), 9)
    with pytest.raises(RuntimeError, match="shapes"):
        in_batches(lambda _: fail(RuntimeError("shapes differ")), np.arange(9), 9)


def sizes_on_a_gpu(monkeypatch, model, rows):
    """Of the batches that check, and of those that take steps."""
    sizes = []
    for module in ("fast.decoding", "plain.generating"):
        name = f"numeral_arith.trainer_scripts.{module}.in_batches"
        monkeypatch.setattr(name, lambda _, __, size: sizes.append(size))
    decoding.CheckingDecoder(model.to("meta"), rows, rows.lengths + 2, None, int).run()
    return sizes


def test_a_batch_of_long_rows_has_room_for_the_bias_on_every_pair(tmp_path, monkeypatch):
    corpus = resolve({"positions": "place_bias"}).corpus()
    model = random_model("tiny-neox", corpus, tmp_path, scheme="place_bias")
    checking, stepping = sizes_on_a_gpu(monkeypatch, model, Rows.of([[1] * 2000] * 99, [[2] * 1000] * 99))
    assert 4 * model.config.num_attention_heads * max(checking * 3000**2, stepping * 2000**2) < 2e9


def test_a_batch_has_room_for_the_logits_of_a_real_vocabulary(monkeypatch):
    with torch.device("meta"):
        config = GPTNeoXConfig(vocab_size=150_000, hidden_size=128, num_attention_heads=4, num_hidden_layers=2)
        model = AutoModelForCausalLM.from_config(config)
    checking, stepping = sizes_on_a_gpu(monkeypatch, model, Rows.of([[1] * 8] * 99, [[2] * 6] * 99))
    assert 4 * 150_000 * max(6 * checking, stepping) < 2e9


def test_scoring_never_takes_the_attention_that_plans_each_shape(tmp_path):
    with evaluating(random_model("tiny-neox", corpus_for("base10_add_2p5"), tmp_path)):
        assert not torch.backends.cuda.cudnn_sdp_enabled() and torch.backends.cuda.flash_sdp_enabled()
    assert torch.backends.cuda.cudnn_sdp_enabled()
