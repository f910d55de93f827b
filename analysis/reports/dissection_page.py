"""The page and tables of `numeral-arith dissect`."""

import base64
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from numeral_arith.analysis.reports.curves import LEARNT_BELOW, curve_rows, curves_figure, learning_order
from numeral_arith.analysis.reports.dissection_figures import (
    heads_figure,
    places_figure,
    probes_figure,
    reads_figure,
    spectrum_figure,
)
from numeral_arith.analysis.reports.output import Output
from numeral_arith.analysis.reports.patching_figure import Patching, patching_figure
from numeral_arith.analysis.reports.words import SUBTASKS, corpus_words, seed_words
from numeral_arith.analysis.results import Dissection, Table
from numeral_arith.dataset_builder.description import DataSettings
from numeral_arith.files import claim

MARKER = ".numeral-arith-dissect"


@dataclass(frozen=True)
class AttentionView:
    """Weights by layer, head, query and key. `tokens` has one entry more: what the last query should write."""

    title: str
    tokens: list[str]
    weights: np.ndarray


@dataclass(frozen=True)
class Findings:
    name: str
    config: DataSettings
    split: str
    rows: int
    # The average comes first.
    views: list[AttentionView]
    heads: Table
    ablations: Table
    patching: Patching | None
    spectrum: Table
    reads: Table
    reads_above: float
    pairs: Table
    probes: Table
    errors: Table
    column_sums: Table
    places: Table
    subtasks: Table
    chains: Table
    overlap: Table
    log: list[dict[str, Any]]


def write_dissection(findings: Findings, target: Path) -> Dissection:
    claim(target, MARKER)
    output, curves, average = Output(target), curve_rows(findings.log), findings.views[0]
    for name in ("ablations", "subtasks", "chains", "column_sums", "errors", "pairs"):
        output.table(name, getattr(findings, name))
    output.table("learning_order", order := learning_order(curves))
    ablations: dict[tuple[int, int, str], list[Any]] = {}
    for row in findings.ablations:
        ablations.setdefault((row["layer"], row["head"], row["ablation"]), []).append(row)

    averaged = f"{average.title.replace('problems', f'{findings.split} problems')}, with one seed."
    places = sum(bool(re.fullmatch("A[0-9]+", name)) for name in average.tokens)
    drawings = {
        "heads": (findings.heads, lambda: heads_figure(average.tokens, average.weights, findings.heads, averaged)),
        "reads": (findings.reads, lambda: reads_figure(findings.reads, places, averaged)),
        "probes": (findings.probes, lambda: probes_figure(findings.probes, findings.split)),
        "places": (
            findings.places,
            lambda: places_figure(
                findings.places, findings.overlap, seed_words(f"{findings.rows:,} {findings.split}", [1])
            ),
        ),
        "curves": (curves, lambda: curves_figure(curves)),
        "spectrum": (findings.spectrum, lambda: spectrum_figure(findings.spectrum)),
    }
    if patching := findings.patching:
        drawings["patching"] = (patching.rows, lambda: patching_figure(patching))
    page = output.page(
        "dissection.html.jinja",
        title=findings.name,
        corpus=corpus_words(findings.config),
        findings=findings,
        ablations=ablations,
        # One byte for each weight keeps the page small.
        views=[
            {"title": view.title, "tokens": view.tokens}
            | {"weights": base64.b64encode((view.weights * 255).round().astype(np.uint8).tobytes()).decode()}
            for view in findings.views
        ],
        shape=average.weights.shape[:2],
        figures={name: output.figure(name, draw(), rows) for name, (rows, draw) in drawings.items() if rows},
        order=order,
        learnt_below=LEARNT_BELOW,
        subtask_words=SUBTASKS,
        roles={head["role"]: SUBTASKS.get(head["role"], head["role"]) for head in findings.heads},
    )
    result = output.shown_in(Dissection(page), "heads")
    result.attention = {view.title: view.weights for view in findings.views}
    result.tokens = {view.title: view.tokens for view in findings.views}
    return result
