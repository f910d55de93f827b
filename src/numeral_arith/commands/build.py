"""Write the dataset and the metric modules where `load_dataset` and `evaluate.load` look for bare names."""

import logging
import shutil
from collections.abc import Iterable
from dataclasses import asdict
from os import PathLike
from pathlib import Path

from numeral_arith.analysis.answers.harness import write_tasks
from numeral_arith.dataset_builder.assembling import corpus_for
from numeral_arith.dataset_builder.config_names import PAPER_CONFIGS
from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.description import described, idle_parts
from numeral_arith.dataset_builder.parquet_store import StoredConfig, store
from numeral_arith.dataset_builder.tasks.catalog import is_built_in
from numeral_arith.dataset_builder.tasks.user_functions import TaskName
from numeral_arith.dataset_builder.worded_exports import export_of
from numeral_arith.errors import InputError
from numeral_arith.files import (
    check_ours,
    claim,
    in_turn,
    read_json,
    replacing,
    staged,
    user_path,
    write_json,
    write_text,
)
from numeral_arith.hub_cards.cards import dataset_card
from numeral_arith.metrics.modules import NAMES, module_files

logger = logging.getLogger(__name__)

DATASET = "numeral-arith"
_SMALL_CONFIG = "base10_add_2p13_d5"
# Marks a folder as ours. In the dataset's folder it also lists the configs, and the hash of each file.
_MANIFEST = ".numeral-arith-build"


def build(
    configs: Iterable[str] = (),
    *,
    output_dir: str | PathLike[str] = ".",
    seed: int = 0,
    task: TaskName | None = None,
    format: str | None = None,
) -> Path:
    """Write `numeral-arith/` and one folder for each metric into `output_dir`. Return the dataset's folder.

    Without `configs`, build the paper's 42. Configs from an earlier build are kept, and rebuilt if out of date.
    `task` replaces the configs' own: a built-in name, `"FILE.py:NAME"`, or a function from a module.

    `format` is for a model with another tokenizer: `"messages"`, `"prompt_completion"` or `"lm_eval"`. It writes worded
    problems without our ids into `numeral-arith-FORMAT/CONFIG/` instead, by default those of `base10_add_2p13_d5`.

    >>> folder = build(["base10_add_2p7_d2"])
    >>> folder.name, (folder / "README.md").exists()
    ('numeral-arith', True)
    """
    root = user_path(output_dir)
    if format is not None:
        return _export(root, stored_corpora(configs or _SMALL_CONFIG, seed, task), format)
    asked = stored_corpora(configs, seed, task)
    for name in (DATASET, *NAMES):
        check_ours(root / name, _MANIFEST)
    # The lock is beside the folders, since a first build makes them elsewhere and then renames them.
    with in_turn(root / f"{_MANIFEST}.lock"):
        with staged(root / DATASET) as folder:
            _write_dataset(folder, asked, seed)
        for name in NAMES:
            with staged(root / name) as folder:
                for file, text in ({_MANIFEST: ""} | module_files(name)).items():
                    write_text(folder / file, text)
    return root / DATASET


def _export(root: Path, corpora: list[Corpus], format: str) -> Path:
    exports = [export_of(corpus, format) for corpus in corpora]
    folder = root / f"{DATASET}-{format}"
    claim(folder, _MANIFEST)
    for export in exports:
        name = export.corpus.config.name
        # Splits of two seeds overlap, so an interrupted build must not leave some of each.
        with replacing(folder / name) as scratch:
            export.write(scratch)
            if format == "lm_eval":
                write_tasks(scratch, name, export.corpus.splits)
            shutil.rmtree(folder / name, ignore_errors=True)
    return folder


def _write_dataset(folder: Path, asked: list[Corpus], seed: int) -> None:
    earlier = read_json(folder / _MANIFEST) if (folder / _MANIFEST).exists() else {"configs": [], "files": {}}
    corpora = {corpus.config.name: corpus for corpus in asked}
    # A user's code runs only when it is named, so what it made before is kept as it is.
    kept = {name: StoredConfig(**own) for name, own in earlier.get("own_tasks", {}).items() if name not in corpora}
    if kept and earlier["seed"] != seed:
        raise InputError(
            f"{folder} holds {min(kept)} with seed {earlier['seed']}; keep that, or choose another --output_dir"
        )
    names = dict.fromkeys([*earlier["configs"], *corpora])
    write_json(folder / _MANIFEST, earlier)
    made, hashes = store(
        folder, [corpora.get(name) or corpus_for(name, seed) for name in names if name not in kept], earlier["files"]
    )
    hashes |= {path: earlier["files"][path] for own in kept.values() for paths in own.files.values() for path in paths}
    stored = [*made, *kept.values()]
    # The card switches readers to the new files in one step. Only then may the old ones go.
    write_text(folder / "README.md", dataset_card(stored, seed))
    for path in earlier["files"].keys() - hashes.keys():
        _remove(folder / path)
    own_tasks = {own.name: asdict(own) for own in stored if not is_built_in(described(own.name).task_name)}
    manifest = {"format_version": 1, "seed": seed, "configs": list(names), "files": hashes, "own_tasks": own_tasks}
    write_json(folder / _MANIFEST, manifest)


def stored_corpora(configs: Iterable[str], seed: int, task: TaskName | None) -> list[Corpus]:
    """The configs by name. The default is the paper's, or for another task the demo's."""
    names = [configs] if isinstance(configs, str) else list(configs) or ([_SMALL_CONFIG] if task else PAPER_CONFIGS)
    corpora = [corpus_for(name, seed, task) for name in names]
    for name in (corpus.config.name for corpus in corpora if corpus.config.is_stream):
        raise InputError(f"{name} has no end, so it cannot be stored; try {name.replace('stream', '2p13')}")
    for warning in dict.fromkeys(text for corpus in corpora for text in idle_parts(corpus.config)):
        logger.warning("%s", warning)
    return list({corpus.config.name: corpus for corpus in corpora}.values())


def _remove(file: Path) -> None:
    file.unlink(missing_ok=True)
    if file.parent.is_dir() and not any(file.parent.iterdir()):
        file.parent.rmdir()
