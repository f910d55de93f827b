"""Write the dataset and the metric modules where `load_dataset` and `evaluate.load` look for bare names."""

import logging
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from numeral_arith.dataset_builder.configs import PAPER_CONFIGS
from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.parquet_store import store
from numeral_arith.errors import InputError
from numeral_arith.files import check_ours, in_turn, read_json, staged, user_path, write_json, write_text
from numeral_arith.hub_cards.cards import dataset_card
from numeral_arith.metrics.modules import NAMES, module_files

logger = logging.getLogger(__name__)

DATASET = "numeral-arith"
# Marks a folder as ours. In the dataset's folder it also lists the configs, and the hash of each file.
_MANIFEST = ".numeral-arith-build"


def build(configs: Iterable[str] = (), *, output_dir: str | PathLike[str] = ".", seed: int = 0) -> Path:
    """Write `numeral-arith/` and one folder for each metric into `output_dir`. Return the dataset's folder.

    Without `configs`, build the paper's 42. Configs from an earlier build are kept, and rebuilt if out of date.
    """
    root = user_path(output_dir)
    asked = stored_corpora(configs, seed)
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


def _write_dataset(folder: Path, asked: list[Corpus], seed: int) -> None:
    earlier = read_json(folder / _MANIFEST) if (folder / _MANIFEST).exists() else {"configs": [], "files": {}}
    names = dict.fromkeys([*earlier["configs"], *(corpus.config.name for corpus in asked)])
    write_json(folder / _MANIFEST, earlier)
    stored, hashes = store(folder, [Corpus(name, seed) for name in names], earlier["files"])
    # The card switches readers to the new files in one step. Only then may the old ones go.
    write_text(folder / "README.md", dataset_card(stored, seed))
    for path in earlier["files"].keys() - hashes.keys():
        _remove(folder / path)
    write_json(folder / _MANIFEST, {"format_version": 1, "seed": seed, "configs": list(names), "files": hashes})


def stored_corpora(configs: Iterable[str], seed: int) -> list[Corpus]:
    """The configs by name, or by default the paper's."""
    corpora = [
        Corpus(name, seed) for name in ([configs] if isinstance(configs, str) else list(configs) or PAPER_CONFIGS)
    ]
    for name in (corpus.config.name for corpus in corpora if corpus.config.scale is None):
        raise InputError(f"{name} has no end, so it cannot be stored; try {name.replace('stream', '2p13')}")
    for warning in dict.fromkeys(text for corpus in corpora for text in corpus.config.without_effect()):
        logger.warning("%s", warning)
    return list({corpus.config.name: corpus for corpus in corpora}.values())


def _remove(file: Path) -> None:
    file.unlink(missing_ok=True)
    if file.parent.is_dir() and not any(file.parent.iterdir()):
        file.parent.rmdir()
