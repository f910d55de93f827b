"""How often each token occurs in training answers (Fig. 1 of the numeral-systems paper)."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from numeral_arith.analysis.reports.runs import Run
from numeral_arith.analysis.reports.style import BASE_COLOURS, finished, panels
from numeral_arith.analysis.reports.words import corpus_words
from numeral_arith.dataset_builder.assembling import corpus_of

ROWS = 2**13
_PANELS = 4


def answer_token_figure(runs: Sequence[Run]) -> tuple[Figure, list[dict[str, Any]]] | None:
    """A panel for each built-in corpus, from the first ROWS of its largest training set."""
    runs = [run for run in runs if not (run.config.runs_users_code or run.config.train_file or run.encoding.splitter)]
    runs = [run for run in runs if run.task.prompt and not run.config.operands]
    if not runs:
        return None
    corpora: dict[str, dict[int, Run]] = {}
    for run in sorted(
        runs, key=lambda run: (run.config.numerals.left, run.config.numerals.reverse, run.config.log_rows or 0)
    ):
        corpora.setdefault(run.config.family.split("_", 1)[1], {})[run.config.numerals.base] = run
    shown = sorted(corpora, key=lambda name: -len(corpora[name]))[:_PANELS]
    figure, axes = panels(1, len(shown), max(3.3, 6 / len(shown)), 3.3, sharey=True)
    rows = []
    for axis, name in zip(axes[0], shown, strict=True):
        for base, run in sorted(corpora[name].items()):
            corpus = corpus_of(replace(run.config, validation_file=None, test_file=None, mix_file=None))
            answers = corpus.encode(corpus.problems("train", corpus.rows_at_once(ROWS))).answers
            size = run.config.numerals.numeric_ids
            counts = np.bincount(answers[(answers >= 0) & (answers < size)], minlength=size)
            shares = counts / counts.sum()
            axis.stairs(
                100 * shares, np.linspace(0, 1, size + 1), baseline=None, color=BASE_COLOURS[base], label=f"base {base}"
            )
            rows += [
                {"corpus": name, "base": base, "token": token, "count": int(count), "share": float(share)}
                for token, count, share in zip(corpus.numerals.vocabulary, counts, shares, strict=False)
            ]
        title = textwrap.fill(corpus_words(run.config, with_size=False), 38)
        axis.set(title=title, xlabel="The token's value, divided by the base", yscale="log")
        axis.yaxis.set_major_formatter("{x:g}")
    axes[0, 0].set_ylabel("Share of the answers' tokens, %")
    return finished(figure, f"In the answers of up to {ROWS:,} training problems.", legend_columns=3), rows
