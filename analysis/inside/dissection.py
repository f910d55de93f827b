"""`numeral-arith dissect`: measure what happens inside a trained model, and hand the numbers to the page."""

from collections import Counter
from collections.abc import Iterable
from itertools import product
from os import PathLike
from pathlib import Path

import numpy as np

from numeral_arith.analysis.inside.ablation import ablation_table, role
from numeral_arith.analysis.inside.accuracy import chain_accuracy, overlap, token_accuracy
from numeral_arith.analysis.inside.attention import Layout, mean_attention, staircase
from numeral_arith.analysis.inside.subtasks import AnswerLabels
from numeral_arith.analysis.reports.dissection_page import MARKER, AttentionView, Findings, write_dissection
from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.digits import digit_counts
from numeral_arith.dataset_builder.problems import Problems, parse_problems
from numeral_arith.errors import InputError
from numeral_arith.files import check_ours, user_path
from numeral_arith.trainer_scripts.inference.evaluation import predictions_table
from numeral_arith.trainer_scripts.inference.saved_models import SavedModel

_EXAMPLES = 5
# Every head costs two passes over these.
_ABLATION_ROWS = 256


def dissect(
    model: str | PathLike[str],
    problems: Iterable[str] = (),
    *,
    output_dir: str | PathLike[str] | None = None,
    split: str = "validation",
    max_eval_samples: int = 2000,
) -> Path:
    """Write attention maps, head ablations and accuracy by subtask as one page, with CSV files. Return the page.

    `problems`, such as `47134*9`, are the examples whose attention the page shows. The output goes to `output_dir`, by
    default `runs/dissect/NAME`; the run folder is not changed.
    """
    if max_eval_samples < 1:
        raise InputError(f"max_eval_samples must be above 0, not {max_eval_samples}")
    name = user_path(model).resolve().name
    target = user_path(output_dir or Path("runs/dissect") / name)
    check_ours(target, MARKER)
    saved = SavedModel.open(model, attention="eager")
    corpus, network = saved.corpus, saved.model
    operation = corpus.config.operation
    asked = parse_problems([problems] if isinstance(problems, str) else problems, operation)
    sample = corpus.problems(split, max_eval_samples)

    alike = _of_one_shape(corpus, corpus.problems(split, 100_000))[:_ABLATION_ROWS]
    labels = AnswerLabels.of(corpus, alike)
    layout, average = Layout.of(labels, corpus.numerals), mean_attention(network, labels.rows)
    views = [AttentionView(f"Average of {len(alike)} problems", layout.names, average)]
    examples = asked if len(asked) else alike[:_EXAMPLES]
    for index, row in enumerate(predictions_table(network, corpus, examples).to_pylist()):
        rows = corpus.encode(examples[index : index + 1])
        title = f"{row['a']} {operation.symbol} {row['b']} = {row['answer']}"
        title += "" if row["exact_match"] else f" (the model says {row['prediction'] or 'no number'})"
        tokens = [corpus.numerals.vocabulary[token] for token in rows.ids[0]]
        views.append(AttentionView(title, tokens, mean_attention(network, rows)))

    ablations = ablation_table(network, labels)
    heads = [
        {"layer": layer, "head": head, "role": role(ablations, layer, head), **staircase(average[layer, head], layout)}
        for layer, head in product(*map(range, average.shape[:2]))
    ]
    # Long chains are rare, so use every prediction that the run stored, if that is more than the sample.
    predictions = saved.folder.predictions(split)
    if predictions is None or len(predictions) < len(sample):
        predictions = predictions_table(network, corpus, sample, progress=True)
    findings = Findings(
        name=name,
        config=corpus.config.name,
        split=split,
        rows=len(sample),
        views=views,
        heads=heads,
        ablations=ablations,
        chains=chain_accuracy(predictions, operation),
        overlap=overlap(corpus.config),
        log=saved.folder.log(),
        **token_accuracy(network, AnswerLabels.of(corpus, sample)),
    )
    return write_dissection(findings, target)


def _of_one_shape(corpus: Corpus, problems: Problems) -> Problems:
    """Problems whose tokens line up: those of the commonest layout among the ones with the longest operands."""
    if corpus.numerals.widths is None:
        digits = digit_counts(problems.a) * 100 + digit_counts(problems.b)
        problems = problems[digits == digits.max()]
    rows = corpus.encode(problems)
    symbols = np.where(rows.ids >= corpus.numerals.numeric_ids, rows.ids, 0)
    commonest = Counter(map(tuple, symbols.tolist())).most_common(1)[0][0]
    return problems[(symbols == commonest).all(axis=1)]
