"""The `datasets` builder class, which generates any config in memory-mapped Arrow without an earlier `build`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import datasets
import pyarrow as pa

from numeral_arith.dataset_builder.assembling import corpus_for
from numeral_arith.dataset_builder.exports import fingerprint_of, schema_of, tables
from numeral_arith.dataset_builder.tasks.user_functions import TaskName
from numeral_arith.dataset_builder.worded_exports import export_of


@dataclass
class NumeralArithConfig(datasets.BuilderConfig):
    seed: int = 0
    format: str | None = None


class NumeralArith(datasets.ArrowBasedBuilder):
    """The `datasets` builder behind `load_corpus`, for code that wants a builder.

    >>> builder = NumeralArith(config_name="base10_add_2p7_d2", seed=0)
    >>> builder.download_and_prepare()
    >>> len(builder.as_dataset("train"))
    128
    """

    VERSION = datasets.Version("1.0.0")
    BUILDER_CONFIG_CLASS = NumeralArithConfig
    DEFAULT_CONFIG_NAME = "base10_add_2p13"

    def __init__(self, *args: Any, task: TaskName | None = None, **kwargs: Any) -> None:
        name = kwargs.setdefault("config_name", self.DEFAULT_CONFIG_NAME)
        self._corpus = corpus_for(name, kwargs.get("seed", 0), task)
        self._export = None if kwargs.get("format") is None else export_of(self._corpus, kwargs["format"])
        if task:
            kwargs["config_name"] = self._corpus.config.name
        # Without a hash, the cache would serve rows that older code made.
        kwargs.setdefault("hash", fingerprint_of(self._corpus))
        super().__init__(*args, **kwargs)

    def _info(self) -> datasets.DatasetInfo:
        return datasets.DatasetInfo(
            description="Arithmetic problems written in base 10, 100 or 1000 tokens.",
            features=datasets.Features.from_arrow_schema(
                self._export.schema if self._export else schema_of(self._corpus)
            ),
            license="apache-2.0",
        )

    def _split_generators(self, dl_manager: datasets.DownloadManager) -> list[datasets.SplitGenerator]:
        return [datasets.SplitGenerator(split, {"split": split}) for split in self._corpus.splits]

    def _generate_tables(self, split: str) -> Iterator[tuple[int, pa.Table]]:
        corpus, export = self._corpus, self._export
        yield from enumerate(export.tables(split) if export else tables(corpus, corpus.problems(split)))


def load_corpus(
    config: str, *, seed: int = 0, task: TaskName | None = None, format: str | None = None
) -> datasets.DatasetDict:
    """Generate a config's splits, or take them from the `datasets` cache. A stream has only its held-out splits.

    `task` replaces the config's own: a built-in name, `"FILE.py:NAME"`, or a function from a module.
    `input_ids` and `labels` are those of `load_tokenizer(config)`. To train a model with another tokenizer, ask for
    `format="messages"` or `"prompt_completion"`, which word the problems and have neither.

    >>> splits = load_corpus("base100_mul_2p7_d2")
    >>> list(splits), len(splits["train"])
    (['train', 'validation', 'test', 'extrapolation'], 128)
    """
    builder = NumeralArith(config_name=config, seed=seed, task=task, format=format)
    builder.download_and_prepare()
    return builder.as_dataset()
