"""The result of a comparison as plain data, from the rows of its study."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from numeral_arith.analysis.comparing.candidates import TextSplit
from numeral_arith.analysis.comparing.gaps import Scores
from numeral_arith.analysis.comparing.on_text import text_in_words
from numeral_arith.analysis.comparing.verdict import EXACT, SIMILARITY, in_words, judge, listed
from numeral_arith.analysis.results import BITS
from numeral_arith.dataset_builder.corpus import Corpus

Rows = Sequence[Mapping[str, Any]]


def problems_in_words(corpus: Corpus) -> str:
    size = f"{corpus.train_rows:,} training problems" if corpus.train_rows else "fresh problems at every step"
    return f"{corpus.task.noun}, up to {corpus.longest} digits, {size}"


def ranking(rows: Rows, trials: Rows, trained_as: Mapping[str, str], texts: Mapping[str, TextSplit]) -> dict[str, Any]:
    """For one set of problems. `trained_as` gives each name the first candidate that splits as it does.

    `texts` is empty if the runs had no text.
    """
    metrics = (EXACT, SIMILARITY, BITS) if texts else (EXACT, SIMILARITY)
    rows = list(map(_without_mirrors, rows))
    runs = {name: [row for row in rows if row["tokenizer"] == name] for name in dict.fromkeys(trained_as.values())}
    scores = [
        Scores(
            name,
            {metric: [run[metric] for run in own] for metric in metrics},
            own[0]["rows"],
            fmean((run["train_tokens"] - run.get("text_tokens", 0)) / run["train_rows"] for run in own),
        )
        for name, own in runs.items()
    ]
    verdict = judge(scores)
    table = [
        {"name": name, "rank": rank, "same_as": None if name == own.name else own.name}
        | dict(zip(("rank_min", "rank_max"), verdict.ranks(own.name), strict=True))
        | _columns(own, runs[own.name], trials)
        for rank, own in enumerate(verdict.candidates, 1)
        for name in trained_as
        if trained_as[name] == own.name
    ]
    alike = [[name for name in trained_as if trained_as[name] == first] for first in runs]
    what = "these problems and this text" if texts else "these problems"
    sentences = [f"{listed(names)} split {what} alike, so they trained once." for names in alike if names[1:]]
    if len(scores) > 1:
        sentences.append(in_words(verdict))
    if len(scores) > 1 and texts:
        words, rates = {split.words for split in texts.values()}, {row["learning_rate"] for row in table}
        sentences.append(text_in_words(scores, words_alike=len(words) == 1, rates_alike=len(rates) == 1))
    return {
        "steps": rows[0]["train_steps"],
        "test_rows": rows[0]["rows"],
        "tokenizers": table,
        "verdict": " ".join(sentences),
        "recommended": verdict.recommended,
    }


def _without_mirrors(row: Mapping[str, Any]) -> dict[str, Any]:
    """A config that the user names keeps its mirrors in training, and its runs give a second score."""
    return {**row, **{name: row.get(f"test_nomirror_split_{name}", row[name]) for name in (EXACT, SIMILARITY, "rows")}}


def _columns(scores: Scores, runs: Rows, trials: Rows) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for metric, values in scores.by_seed.items():
        columns |= {metric: scores.mean(metric), f"{metric}_min": min(values), f"{metric}_max": max(values)}
    if BITS in scores.by_seed:
        columns["text_token_share"] = fmean(run["text_token_share"] for run in runs)
    return columns | {
        "seeds": len(runs),
        "tokens_per_problem": scores.tokens_per_problem,
        "parameters": runs[0]["parameters"],
        "learning_rate": runs[0].get("learning_rate"),
        "rate_at_edge": any(trial["at_edge"] for trial in trials if trial["tokenizer"] == scores.name),
        "runs": [run["run"] for run in runs],
    }


def audit_columns(audit: Mapping[str, Any]) -> dict[str, Any]:
    """The figures of `describe_tokenizer` that fit in a table."""
    coverage = audit["coverage"]
    return {
        "number_tokens": audit["number_tokens"],
        "split": audit["summary"],
        "example": " ".join(audit["example"]),
        "example_after_space": " ".join(audit["example_after_space"]),
        "single_tokens": [own["single_tokens"] for own in coverage],
        "single_tokens_after_space": [own["single_tokens_after_space"] for own in coverage],
    }
