"""`numeral-arith dissect`: measure what happens inside a trained model, and hand the numbers to the page."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import product
from os import PathLike
from pathlib import Path

import numpy as np

from numeral_arith.analysis.inside.ablation import ablation_table, role
from numeral_arith.analysis.inside.accuracy import (
    chain_accuracy,
    column_sum_accuracy,
    error_kinds,
    overlap,
    token_accuracy,
)
from numeral_arith.analysis.inside.attention import Layout, mean_attention, staircase
from numeral_arith.analysis.inside.columns import (
    FEWEST_PROBED_ROWS,
    READS_ABOVE,
    column_probes,
    digits_read,
    pairs_read,
)
from numeral_arith.analysis.inside.examples import (
    check_length,
    check_steps,
    example_problems,
    example_title,
    task_writing,
)
from numeral_arith.analysis.inside.patching import closest_pair, patch_pair
from numeral_arith.analysis.inside.spectrum import embedding_spectrum
from numeral_arith.analysis.inside.subtasks import AnswerLabels
from numeral_arith.analysis.reports.dissection_page import MARKER, AttentionView, Findings, write_dissection
from numeral_arith.analysis.results import Dissection
from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.tasks.user_functions import TaskName
from numeral_arith.errors import InputError
from numeral_arith.files import check_ours, user_path
from numeral_arith.trainer_scripts.inference.saved_models import SavedModel
from numeral_arith.trainer_scripts.models.families import attention_output

_EXAMPLES = 5
# Every head costs two passes over these.
_ABLATION_ROWS = 256
_PROBED_ROWS = 2000

logger = logging.getLogger(__name__)


def dissect(
    model: str | PathLike[str],
    problems: Iterable[str] = (),
    *,
    output_dir: str | PathLike[str] | None = None,
    split: str = "validation",
    max_eval_samples: int = 2000,
    patch: Sequence[str] | None = None,
    task: TaskName | None = None,
    device: str | None = None,
    trust_code: bool = False,
) -> Dissection:
    """Write attention maps, head ablations and accuracy by subtask as one page, with CSV files. Return the page.

    `problems`, such as `47134*9`, are the examples whose attention the page shows. The output goes to `output_dir`, by
    default `runs/dissect/NAME`; the run folder is not changed. The result has the weights in `attention`, and each CSV
    file, such as `ablations`, in `tables`. A run of your own task uses the rows that it stored, unless you give `task`.
    `patch` is a source and a target problem for activation patching; by default, the two most alike in the split.
    `device` is PyTorch's name for where the model runs, and `trust_code` lets it import the code that the run names.

    >>> inside = dissect("results/add-long", ["12+99"], max_eval_samples=100)
    >>> inside.attention["12 + 99 = 111"].shape, inside.tables["ablations"]["head"].max().item()
    ((1, 4, 9, 9), 3)
    """
    if max_eval_samples < 1:
        raise InputError(f"max_eval_samples must be above 0, not {max_eval_samples}")
    if patch is not None and (isinstance(patch, str) or len(patch) != 2):
        raise InputError(f"patch takes two problems, a source and a target, not {patch!r}")
    name = user_path(model).resolve().name
    target = user_path(output_dir or Path("runs/dissect") / name)
    check_ours(target, MARKER)
    saved = SavedModel.open(model, task, attention="eager", device=device, trust_code=trust_code)
    corpus, network = saved.corpus, saved.model
    check_steps(saved)
    splits = corpus.given if saved.stored.lacking else corpus.splits
    if split == "validation" and split not in splits and "test" in splits:
        logger.warning("The run has no validation rows, so the page shows its test rows")
        split = "test"
    asked = example_problems(saved, [problems] if isinstance(problems, str) else list(problems))
    patching = None if patch is None else patch_pair(saved, example_problems(saved, list(patch)))
    sample = saved.stored.problems(split, max_eval_samples)

    candidates, of_task = saved.stored.problems(split, 100_000), ""
    if corpus.task.parts:
        candidates, of_task = _of_one_task(corpus, candidates, asked)
    probed = _of_one_shape(corpus, candidates)[:_PROBED_ROWS]
    alike = probed[:_ABLATION_ROWS]
    check_length(corpus, alike[:1], "this run's longest have")
    attention_output(network, 0)
    labels = AnswerLabels.of(corpus, alike)
    layout, average = Layout.of(labels, corpus.numerals), mean_attention(network, labels.rows)
    views = [AttentionView(f"Average of {len(alike)} problems{of_task}", layout.names, average)]
    examples = asked if len(asked) else alike[:_EXAMPLES]
    for example in (examples[index : index + 1] for index in range(len(examples))):
        rows = corpus.encode(example)
        names = [corpus.numerals.vocabulary[token] for token in rows.ids[0]]
        views.append(AttentionView(example_title(saved, example), names, mean_attention(network, rows)))
    if patching is None and (pair := closest_pair(corpus.encode(probed))) is not None:
        patching = patch_pair(saved, probed[pair])

    ablations = ablation_table(network, labels)
    heads = [
        {"layer": layer, "head": head, "role": role(ablations, layer, head), **staircase(average[layer, head], layout)}
        for layer, head in product(*map(range, average.shape[:2]))
    ]
    # Errors and long chains may be rare, so use every prediction that the run stored, if that is more than the sample.
    answered, predictions = saved.table(sample), saved.folder.predictions(split)
    if predictions is None or len(predictions) < len(sample):
        predictions = answered
    on_paper = corpus.on_paper
    # A place of the answer is then a column, and not a later step's result.
    by_columns = corpus.numerals.digits_by_id.max() == 1 and not corpus.numerals.scratchpad
    reads, probes = digits_read(average, layout), []
    if on_paper and by_columns and len(probed) >= FEWEST_PROBED_ROWS:
        probes = column_probes(network, corpus.encode(probed), layout, on_paper.columns(probed.a, probed.b))
    findings = Findings(
        name=name,
        config=corpus.config,
        split=split,
        rows=len(sample),
        views=views,
        heads=heads,
        ablations=ablations,
        patching=patching,
        spectrum=embedding_spectrum(network, corpus),
        reads=reads,
        reads_above=READS_ABOVE,
        pairs=pairs_read(reads, layout) if on_paper and by_columns and corpus.task.name == "mul" else [],
        probes=probes,
        errors=error_kinds(predictions),
        column_sums=column_sum_accuracy(predictions, on_paper) if on_paper else [],
        chains=chain_accuracy(predictions, on_paper) if on_paper else [],
        overlap=[] if saved.folder.run_settings().data.splitter else overlap(corpus.config),
        log=saved.folder.log(),
        **token_accuracy(saved.decode, AnswerLabels.of(corpus, sample), ~answered["exact_match"].to_numpy()),
    )
    return write_dissection(findings, target)


def _of_one_task(corpus: Corpus, problems: Problems, examples: Problems) -> tuple[Problems, str]:
    """Of a mixture's problems, those of the first example's task or else of the first task, and the words for that."""
    assert problems.groups is not None
    tasks = [task for task in corpus.task.parts if task.group in problems.groups]
    task = task_writing(corpus.task.prompts(examples)[0], tasks) if len(examples) else None
    task = task or tasks[0]
    return problems[problems.groups == task.group], f" of {task.noun}"


def _of_one_shape(corpus: Corpus, problems: Problems) -> Problems:
    """Problems whose tokens line up: those of the commonest layout among the ones with the longest operands."""
    if corpus.numerals.widths is None:
        a_digits, b_digits = problems.digits()
        digits = a_digits * (b_digits.max() + 1) + b_digits
        problems = problems[digits == digits.max()]
    rows = corpus.encode(problems)
    symbols = np.where(corpus.numerals.digits_by_id[rows.ids] > 0, -2, rows.ids)
    commonest = Counter(map(tuple, symbols.tolist())).most_common(1)[0][0]
    return problems[(symbols == commonest).all(axis=1)]
