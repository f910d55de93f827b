"""What each repo holds. Files are written afresh or copied by name, so nothing else in a folder can be sent."""

import hashlib
import json
import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from numeral_arith.analysis.reports.report import report
from numeral_arith.commands.build import DATASET
from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.numerals.grouped import BASES, NumeralFormat
from numeral_arith.dataset_builder.numerals.tokenization import build_tokenizer
from numeral_arith.dataset_builder.parquet_store import store
from numeral_arith.errors import InputError
from numeral_arith.files import write_json, write_text
from numeral_arith.hub_cards import cards
from numeral_arith.hub_cards.publishing import MARKER, Repo
from numeral_arith.metrics.modules import NAMES, module_files
from numeral_arith.trainer_scripts.runs.run_folder import (
    LENGTHS,
    LOG,
    MODEL_FILES,
    RESULTS,
    SETTINGS,
    TASK,
    RunFolder,
    fingerprint,
)
from numeral_arith.trainer_scripts.runs.sharing import run_card, shareable_record, without_paths
from numeral_arith.trainer_scripts.runs.verdicts import COUNTEREXAMPLES, VERDICTS, verdicts_of

_OPTIONAL_RUN_FILES = (
    *("model*.safetensors", "model.safetensors.index.json", "vocabulary_mapping.json", "chat_template.jinja"),
    *(TASK, LENGTHS),
)


@dataclass(frozen=True)
class Parcel:
    repo: Repo
    write: Callable[[Path], None]

    def stage(self, folder: Path) -> None:
        self.write(folder)
        write_text(folder / MARKER, f"{self.repo.content}\n")


def dataset_parcel(namespace: str, corpora: Sequence[Corpus]) -> Parcel:
    seed = corpora[0].config.dataset_seed
    names = hashlib.sha256(json.dumps(sorted(corpus.config.name for corpus in corpora)).encode()).hexdigest()[:10]
    repo = Repo(f"{namespace}/{DATASET}", "dataset", f"{len(corpora)} configs ({names}) of seed {seed}")

    def write(folder: Path) -> None:
        write_text(folder / "README.md", cards.dataset_card(store(folder, corpora, {})[0], seed, repo.id))

    return Parcel(repo, write)


def tokenizer_parcels(namespace: str) -> list[Parcel]:
    def write(base: int, repo: Repo, folder: Path) -> None:
        tokenizer, example = build_tokenizer(NumeralFormat(base)), "100004+7="
        tokenizer.save_pretrained(folder)
        write_text(folder / "README.md", cards.tokenizer_card(base, repo.id, example, tokenizer(example)["input_ids"]))

    repos = {base: Repo(f"{namespace}/{DATASET}-base{base}", "model", f"the base-{base} tokenizer") for base in BASES}
    return [Parcel(repo, partial(write, base, repo)) for base, repo in repos.items()]


def metric_parcels(namespace: str) -> list[Parcel]:
    def write(name: str, repo: Repo, folder: Path) -> None:
        files = module_files(name)
        for file, text in (files | cards.metric_space(name, files["README.md"], repo.id)).items():
            write_text(folder / file, text)

    repos = {name: Repo(f"{namespace}/{name}", "space", f"the metric {name}") for name in NAMES}
    return [Parcel(repo, partial(write, name, repo)) for name, repo in repos.items()]


def run_repo(repo_id: str, settings: dict[str, object]) -> Repo:
    return Repo(repo_id, "model", f"the run {settings['dataset_config']}-{fingerprint(settings)}")


def run_parcel(repo_id: str, run: RunFolder) -> Parcel:
    results = run.results()
    run.check_model()
    splits = [f"predictions/{split}.parquet" for split in results["metrics"] if run.predictions(split) is not None]
    verified = [name for name in (VERDICTS, COUNTEREXAMPLES) if (run.path / name).exists()] if verdicts_of(run) else []

    def write(folder: Path) -> None:
        optional = [path.name for pattern in _OPTIONAL_RUN_FILES for path in run.path.glob(pattern)]
        for name in (*MODEL_FILES, *optional, *splits, *verified, RESULTS):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(run.path / name, folder / name)
        write_json(folder / SETTINGS, shareable_record(run))
        write_json(folder / LOG, without_paths(run.log()))
        write_text(folder / "README.md", run_card(run, results, repo_id))

    return Parcel(run_repo(repo_id, run.settings()), write)


def sweep_parcels(repo_id: str, root: Path, runs: Sequence[RunFolder]) -> list[Parcel]:
    """A model repo for each run, and a dataset repo with the report on all of them."""
    members = {f"{repo_id}-{repo_name(run.path.relative_to(root).as_posix())}": run for run in runs}
    if len(members) < len(runs):
        raise InputError(f"two runs in {root} would get the same repo name; rename one of their folders")

    def write(folder: Path) -> None:
        # The report is made from the published records, so that it cannot show a path either.
        with TemporaryDirectory() as scratch:
            public = Path(scratch) / repo_id.split("/")[1]
            for member, run in members.items():
                copy = public / member.split("/")[1]
                write_json(copy / SETTINGS, shareable_record(run))
                write_json(copy / RESULTS, run.results())
                for name in (name for name in (TASK, LENGTHS) if (run.path / name).exists()):
                    shutil.copyfile(run.path / name, copy / name)
                if (run.path / "predictions").is_dir():
                    shutil.copytree(run.path / "predictions", copy / "predictions")
            shutil.copytree(report(public).parent, folder, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
        figures = ["comparison.png", *sorted(path.name for path in folder.glob("scaling-*.png"))]
        results = {member: run.results() for member, run in members.items()}
        write_text(folder / "README.md", cards.results_card(repo_id.split("/")[1], results, figures))

    summary = Parcel(Repo(f"{repo_id}-results", "dataset", "the results of a sweep"), write)
    return [*(run_parcel(member, run) for member, run in members.items()), summary]


def repo_name(text: str) -> str:
    """A folder's name in the characters that the Hub allows.

    >>> repo_name("my runs/base10_add (2)")
    'my-runs-base10_add-2'
    """
    return re.sub(r"\.{2,}", ".", re.sub(r"[^\w.]+", "-", text, flags=re.ASCII)).strip("-.")
