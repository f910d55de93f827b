"""Train the same small model with each of several tokenizers, and say which did best. It is a study with a search."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from numeral_arith.analysis.comparing.candidates import Candidate, TextSplit, split_signature
from numeral_arith.analysis.comparing.findings import audit_columns, problems_in_words, ranking
from numeral_arith.analysis.comparing.verdict import MOST_SEEDS
from numeral_arith.analysis.reports.compare_page import write_comparison
from numeral_arith.analysis.reports.output import PAGE, Output
from numeral_arith.analysis.results import DictResult
from numeral_arith.commands.sweep import check_runner, runner_for, train_study
from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.passages import FOR_OUR_TOKENS
from numeral_arith.errors import InputError, unknown
from numeral_arith.files import claim, user_path
from numeral_arith.trainer_scripts.runs.continuing import resolve_run
from numeral_arith.trainer_scripts.settings.groups import RunSettings
from numeral_arith.trainer_scripts.settings.rules import checked_corpus
from numeral_arith.trainer_scripts.sweeps.plans import plan_jobs
from numeral_arith.trainer_scripts.sweeps.studies import study_from

# Each budget's recipe, its tasks, and how often its search for a rate may widen.
BUDGETS = {"quick": ("compare-quick", ("add",), 1), "large": ("compare-large", ("add", "mul"), 2)}
# One digit a token can learn best at the higher rate in one seed, and stall there in the next.
_SEARCH = {"setting": "learning_rate", "values": [5e-3, 1e-2], "confirm": True}
_CHOOSE_THE_TASK = {"task", "train_file", "dataset_config", "recipe"}
_OURS = {"digit_rule", "tokenizer_name", "base", "left", "reverse", "seed", "eval_splits"}


def compare(
    tokenizers: Iterable[str | PathLike[str]],
    *,
    budget: str = "quick",
    seeds: int = 3,
    output_dir: str | PathLike[str] = "runs/compare",
    jobs: int | None = None,
    executor: str | None = None,
    submitit: Mapping[str, Any] | None = None,
    **settings: Any,
) -> DictResult:
    r"""Train with each digit rule (`\p{N}{1,3}`, `right3`) or tokenizer (a Hub id, a folder or a `tokenizer.json`).

    Returns `tokenizers` (a row for each, highest score first), the `verdict`, the `recommended` name, which is None if
    the evidence does not decide, and the `page`. `problems` has the first three for each task: sums, and with
    `budget="large"` products too. Further keywords are run settings for every run; a `learning_rate` replaces the
    search. It resumes, and takes `jobs`, `executor` and `submitit`, as `sweep` does.

    With a `text_file`, every run also learns that text, and the rows gain `bits_per_byte` on held-out passages. The
    verdict then covers the text too, but ranks and `recommended` still go by arithmetic.

    >>> found = compare([r"\p{N}", "right3"], seeds=2, jobs=1, learning_rate=0.01, max_steps=5, max_eval_samples=50)
    >>> sorted(found.table["example"])
    ['3 1 4 1 5 9 2 6 5 3 5', '31 415 926 535']
    """
    names = list(dict.fromkeys(map(str, [tokenizers] if isinstance(tokenizers, str | PathLike) else tokenizers)))
    _check(names, budget, seeds, settings)
    check_runner(jobs, executor, submitit)
    recipe, tasks, widen = BUDGETS[budget]
    shared = {"recipe": recipe, "eval_splits": "test,validation"}
    problems = [{}] if _CHOOSE_THE_TASK & settings.keys() else [{"task": task} for task in tasks]
    runs = {name: [resolve_run(shared, own, Candidate(name).settings, settings) for own in problems] for name in names}
    corpora = {name: list(map(checked_corpus, own)) for name, own in runs.items()}
    texts = _text_splits(runs, corpora)
    signatures = {name: (split_signature(own), texts.get(name)) for name, own in corpora.items()}
    trained_as = {name: next(first for first in names if signatures[first] == signatures[name]) for name in names}
    audits = {name: audit_columns(Candidate(name).audit()) for name in names}

    labels = list(map(problems_in_words, corpora[names[0]]))
    grid = {
        "problems": dict(zip(labels, problems, strict=True)),
        "tokenizer": {name: Candidate(name).settings for name in trained_as.values()},
        "seed": list(range(seeds)),
    }
    search = None if "learning_rate" in settings else _SEARCH | {"widen": widen}
    study = study_from({"settings": shared, "grid": grid, "search": search}, Path("compare"))
    root = user_path(output_dir)
    planned = plan_jobs(study, root, settings, elsewhere=executor == "slurm")
    runner = runner_for(root, jobs, executor, submitit)
    claim(root, ".numeral-arith-compare")
    trained = train_study(study, root, settings, planned, runner)
    if trained.failure:
        raise trained.failure

    rankings: list[dict[str, Any]] = []
    for label in labels:
        rows, trials = ([row for row in own if row["problems"] == label] for own in (trained.rows, trained.trials))
        rankings.append({"name": label} | ranking(rows, trials, trained_as, texts))
        for row in rankings[-1]["tokenizers"]:
            row |= audits[row["name"]]
    found = {name: rankings[0][name] for name in ("tokenizers", "verdict", "recommended")}
    found |= {"problems": rankings, "help": _help_in(runs[names[0]][0]), "page": str(root / PAGE)}
    output = Output(root)
    output.table("compare-search", trained.trials)
    return write_comparison(found, output)


def _check(names: list[str], budget: str, seeds: int, settings: Mapping[str, Any]) -> None:
    if len(names) < 2:
        raise InputError(r"name two or more rules or tokenizers, as in: compare '\p{N}' right3 openai-community/gpt2")
    if budget not in BUDGETS:
        raise unknown("budget", budget, BUDGETS)
    if not 2 <= seeds <= MOST_SEEDS:
        raise InputError(f"seeds must be from 2 to {MOST_SEEDS}, not {seeds}: one run cannot show what is luck")
    for name in sorted(_OURS & settings.keys()):
        raise InputError(f"compare sets {name} itself" + "; --seeds says how many" * (name == "seed"))


def _text_splits(
    runs: Mapping[str, Sequence[RunSettings]], corpora: Mapping[str, Sequence[Corpus]]
) -> dict[str, TextSplit]:
    """By candidate. There are none without a `text_file`."""
    splits = {}
    for name, (settings, *_) in runs.items():
        if passages := settings.passages(FOR_OUR_TOKENS):
            if settings.keeps_vocabulary:
                raise InputError(
                    f"{name} is the pretrained model's own tokenizer, so it would be scored on longer passages than "
                    "the others; leave out --text_file, or train from scratch"
                )
            splits[name] = TextSplit.of(corpora[name][0], passages.texts())
    return splits


def _help_in(settings: RunSettings) -> str:
    kinds = {
        f"{settings.model.number_embedding} number embeddings": settings.model.number_embedding != "table",
        "the number token loss": settings.steps.number_token_loss,
        "extra losses": settings.multiplication.losses,
        "pretrained weights": settings.model.init == "pretrained",
    }
    return ", ".join(kind for kind, is_used in kinds.items() if is_used)
