"""Each shortcut of `fast/`, on and off, on work that it is meant for. One that gains under a tenth should be deleted.

The product has no switches for this, so each is patched out here. Both sides take many short turns on one thread.
"""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any
from unittest.mock import patch

import torch

from benchmarks import decoding as trained
from benchmarks import long_sums as adder
from benchmarks.harness import WORK, Row, Side, in_turns, isolated, rates
from numeral_arith.allocator import keep_freed_memory
from numeral_arith.trainer_scripts.fast import decoding, forward, packed_pass
from numeral_arith.trainer_scripts.fast.tree import products, tree_model
from numeral_arith.trainer_scripts.fast.tree.token_tree import Nodes, TokenTree
from numeral_arith.trainer_scripts.fast.tree.tree_model import TreeModel
from numeral_arith.trainer_scripts.inference.decoding import Decoder
from numeral_arith.trainer_scripts.inference.evaluation import problems_of_length
from numeral_arith.trainer_scripts.inference.saved_models import SavedModel
from numeral_arith.trainer_scripts.models.building import build_model
from numeral_arith.trainer_scripts.plain.passes import Outputs
from numeral_arith.trainer_scripts.settings.sources import resolve
from numeral_arith.trainer_scripts.training.arguments import training_arguments
from numeral_arith.trainer_scripts.training.trainer import ArithmeticTrainer

Work = Callable[[], object]
# Each has a name for its work, what makes that work and counts its rows, and the patch that turns it off.
Shortcuts = dict[str, tuple[str, Callable[[], tuple[Work, int]], Any]]
DEMO, LONG_PRODUCTS = {"recipe": "demo"}, {"recipe": "mul5x5-fast"}
# The shape of Pythia-14m.
PYTHIA = {"model_name_or_path": "EleutherAI/pythia-70m", "init": "scratch", "dataset_config": "base10_mul_2p13"} | {
    "hidden_size": 128,
    "num_attention_heads": 4,
    "intermediate_size": 512,
}
TURNS_A_REPEAT = 5


def training_step(values: dict[str, Any], vocabulary: int | None = None) -> tuple[Work, int]:
    settings = resolve(values, {"use_cpu": True, "learning_rate": 1e-5, "output_dir": tempfile.gettempdir()})
    corpus = settings.corpus()
    model = build_model(settings.model, corpus.numerals)[0].train()
    model.resize_token_embeddings(vocabulary, mean_resizing=False)
    trainer = ArithmeticTrainer(model, corpus, settings, training_arguments(settings))
    optimizer, rows = trainer.create_optimizer(), trainer.plan.rows(0)

    def step() -> None:
        trainer.compute_loss(model, trainer.collate(rows) | {"weight": 1 / len(rows), "groups": None}).backward()
        optimizer.step()
        optimizer.zero_grad()

    return step, len(rows)


def evaluation(name: str, rows: int) -> tuple[Work, int]:
    saved = SavedModel.open(WORK / name, device="cpu")
    return partial(saved.table, saved.corpus.problems("test", rows)), rows


def chat_evaluation() -> tuple[Work, int]:
    settings = resolve({"recipe": "chat-sums"})
    corpus = settings.corpus()
    rows = corpus.encode(corpus.problems("validation", 8))
    return partial(Decoder(build_model(settings.model, corpus.numerals)[0]), rows), len(rows)


def long_sums() -> tuple[Work, int]:
    """Step by step, as where the answers are not known."""
    saved = SavedModel.open(adder.MODEL, device="cpu")
    rows = saved.corpus.encode(problems_of_length(saved.corpus, 100, 16))
    return partial(saved.decode.stepwise_rate, rows), 2 * len(rows)


def _embed_every_token(self: TreeModel, tree: TokenTree) -> tuple[torch.Tensor, None, None]:
    return self._model.get_input_embeddings()(tree.ids), None, None


def _ask_every_token(
    self: TreeModel, tree: TokenTree, queries: Nodes, run: Any = TreeModel.__call__, **steps: Any
) -> Any:
    if steps:
        return run(self, tree, queries, **steps)
    return Outputs(run(self, tree, tree.nodes).logits[tree.indices(queries)], {})


def _step_without_tree(self: decoding.CheckingDecoder, finish: Any = decoding.CheckingDecoder.finish) -> Any:
    self._tree_model = None
    return finish(self)


def _forward_with(**fixed: bool) -> Any:
    def start(self: forward.Forward, model: Any, *_: Any, own: Any = forward.Forward.__init__, **__: Any) -> None:
        own(self, model, **fixed)

    return patch.object(forward.Forward, "__init__", start)


NO_TREE = patch.object(tree_model, "library", lambda *_: None)
DEMO_STEP, PYTHIA_STEP = (
    ("Train `demo`", partial(training_step, DEMO)),
    ("Train Pythia-14m", partial(training_step, PYTHIA)),
)
RIGHT = "Evaluate a good model", partial(evaluation, "right", 3000)
WRONG = "Evaluate a poor model", partial(evaluation, "wrong", 3000)
WITH_TREE: Shortcuts = {
    "The tree and its kernels": (*DEMO_STEP, NO_TREE),
    "Shared prefixes": (*RIGHT, patch.object(TokenTree, "of", partial(TokenTree.of, share_prefixes=False))),
    "The last block at answers only": (*RIGHT, patch.object(TreeModel, "__call__", _ask_every_token)),
    "The first block by vocabulary": (*PYTHIA_STEP, patch.object(TreeModel, "_embed", _embed_every_token)),
    "Matrix products for AMD": (*RIGHT, patch.object(products, "is_amd_with_avx512", lambda: False)),
    "Those in bfloat16": (
        "Train `mul5x5-fast` with `--bf16`",
        partial(training_step, LONG_PRODUCTS | {"bf16": True}),
        patch.object(products, "_kernel", lambda _, kernel=products._kernel: kernel(False)),
    ),
    "One pass checks an answer": (*RIGHT, patch.object(decoding, "_CHECK_PAYS_ABOVE", 2)),
    "Steps on the tree": (*WRONG, patch.object(decoding.CheckingDecoder, "finish", _step_without_tree)),
}
WITHOUT_TREE: Shortcuts = {
    "Packs": (*DEMO_STEP, patch.object(packed_pass, "LONGEST_PACKED", 0)),
    "The first block by vocabulary": (*PYTHIA_STEP, _forward_with(in_blocks=False)),
    "Logits at answers only": (
        "Train `demo` with 8,192 tokens",
        partial(training_step, DEMO, 8192),
        _forward_with(in_head=False),
    ),
    "A chat template's opening once in a pack": (
        "Train `chat-sums` in full",
        partial(training_step, {"recipe": "chat-sums", "use_peft": False}),
        patch.object(packed_pass, "shared_opening", lambda _: 0),
    ),
    "Prompts of unequal lengths in one batch": (
        "Evaluate an untaught chat model",
        chat_evaluation,
        patch.object(decoding, "takes_padding", lambda _: False),
    ),
    "Packs that share prefixes": (*RIGHT, patch.object(decoding, "LONGEST_PACKED", 0)),
    "A window's steps": (
        "Add 100 digits with `--positions window`, step by step",
        long_sums,
        patch.object(decoding, "_LONGEST_CHECKED_WITH_WINDOW", 10**9),
    ),
}


def _timer(make: Callable[[], tuple[Work, int]], patches: Sequence[Any]) -> Callable[[], Side]:
    """The work is made under the patches too, since a trainer chooses its pass at the start."""

    def patched(action: Callable[[], Any]) -> Any:
        with ExitStack() as stack:
            for own in patches:
                stack.enter_context(own)
            return action()

    work, rows = patched(make)
    patched(work)
    return partial(patched, partial(rates, work, rows, 1))


def run(repeats: int) -> Iterator[Row]:
    for name in trained.MODELS:
        isolated(trained.prepare, name)
    isolated(adder.prepare)
    keep_freed_memory()
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    for shortcuts, setting, note in ((WITH_TREE, [], ""), (WITHOUT_TREE, [NO_TREE], ", without the tree")):
        for name, (work, make, off) in shortcuts.items():
            sides = in_turns([_timer(make, setting), _timer(make, [*setting, off])], TURNS_A_REPEAT * repeats)
            yield Row(f"{name}: {work}{note}", "problems/s", sides[0], "Off", sides[1], is_paired=True)
    torch.set_num_threads(threads)
