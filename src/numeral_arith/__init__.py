"""Study how transformers learn arithmetic.

The names in `__all__` are the public interface; submodules are internal. Each loads on first use, so importing this
package does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numeral_arith.analysis.answers.rewards import reward as reward
    from numeral_arith.analysis.answers.scoring import score as score
    from numeral_arith.analysis.inside.dissection import dissect as dissect
    from numeral_arith.analysis.inside.patching import patch as patch
    from numeral_arith.analysis.pretrained.probing import probe as probe
    from numeral_arith.commands.build import build as build
    from numeral_arith.commands.compare import compare as compare
    from numeral_arith.commands.demo import demo as demo
    from numeral_arith.commands.evaluate import evaluate as evaluate
    from numeral_arith.commands.publish import publish as publish
    from numeral_arith.commands.report import report as report
    from numeral_arith.commands.sweep import sweep as sweep
    from numeral_arith.commands.train import train as train
    from numeral_arith.commands.verify import verify as verify
    from numeral_arith.dataset_builder.builder import NumeralArith as NumeralArith
    from numeral_arith.dataset_builder.builder import load_corpus as load_corpus
    from numeral_arith.dataset_builder.numerals.right_to_left import group_digits_from_right as group_digits_from_right
    from numeral_arith.dataset_builder.numerals.tokenization import load_tokenizer as load_tokenizer
    from numeral_arith.errors import InputError as InputError
    from numeral_arith.metrics.summary import score_predictions as score_predictions
    from numeral_arith.trainer_scripts.inference.saved_models import load_model as load_model
    from numeral_arith.trainer_scripts.inference.saved_models import predict as predict
    from numeral_arith.trainer_scripts.models.number_embeddings import init_number_embeddings as init_number_embeddings

_HOMES = {
    "InputError": "errors",
    "NumeralArith": "dataset_builder.builder",
    "build": "commands.build",
    "compare": "commands.compare",
    "demo": "commands.demo",
    "dissect": "analysis.inside.dissection",
    "evaluate": "commands.evaluate",
    "group_digits_from_right": "dataset_builder.numerals.right_to_left",
    "init_number_embeddings": "trainer_scripts.models.number_embeddings",
    "load_corpus": "dataset_builder.builder",
    "load_model": "trainer_scripts.inference.saved_models",
    "load_tokenizer": "dataset_builder.numerals.tokenization",
    "patch": "analysis.inside.patching",
    "predict": "trainer_scripts.inference.saved_models",
    "probe": "analysis.pretrained.probing",
    "publish": "commands.publish",
    "report": "commands.report",
    "reward": "analysis.answers.rewards",
    "score": "analysis.answers.scoring",
    "score_predictions": "metrics.summary",
    "sweep": "commands.sweep",
    "train": "commands.train",
    "verify": "commands.verify",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
