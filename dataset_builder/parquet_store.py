"""The Parquet files of a dataset folder.

Training rows are cut at powers of two, so a config is a list of files that every larger scale of its family reuses.
A file's folder is named for the code and seed that made it, and the manifest holds its SHA-256. A file is reused only
if it is current and intact, and new files never overwrite the ones that the existing card points to.
"""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from tqdm.auto import tqdm

from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.exports import fingerprint_of, schema_of, tables
from numeral_arith.dataset_builder.problems import Problems, in_any_order
from numeral_arith.dataset_builder.randomness import hashed
from numeral_arith.files import replacing

_SMALLEST_SHARED_SCALE = 13
_MAX_THREADS = 4


@dataclass(frozen=True)
class StoredConfig:
    """What the dataset card says of one config."""

    name: str
    files: dict[str, list[str]]
    rows: dict[str, int]
    mirrors: int
    content_hash: str


def store(folder: Path, corpora: Sequence[Corpus], known: dict[str, str]) -> tuple[list[StoredConfig], dict[str, str]]:
    """Write the files that `known` (path to SHA-256) does not vouch for. Return the configs and every file's hash."""
    hashes: dict[str, str] = {}
    stored = {}
    by_family = sorted(corpora, key=lambda corpus: (corpus.config.family, corpus.config.log_rows or 0))
    with (
        tqdm(total=len(corpora), desc="Building", unit="config", disable=None) as progress,
        ThreadPoolExecutor(min(_MAX_THREADS, pa.cpu_count())) as pool,
    ):
        for _, members in groupby(by_family, key=lambda corpus: corpus.config.family):
            family = list(members)
            largest = family[-1]
            splits = {split: largest.problems(split) for split in largest.splits}
            for corpus in family:
                own = splits | {"train": splits["train"][: corpus.train_rows]}
                shards = {split: _shards(corpus, split, problems) for split, problems in own.items()}
                jobs = {
                    path: pool.submit(_ensure, folder / path, known.get(path), corpus, problems)
                    for paths in shards.values()
                    for path, problems in paths.items()
                    if path not in hashes
                }
                hashes |= {path: job.result() for path, job in jobs.items()}
                content = "".join(hashes[path] for paths in shards.values() for path in paths)
                stored[corpus.config.name] = StoredConfig(
                    corpus.config.name,
                    files={split: list(paths) for split, paths in shards.items()},
                    rows={split: len(problems) for split, problems in own.items()},
                    mirrors=count_mirrors(own["test"], own["train"]),
                    content_hash=hashlib.sha256(content.encode()).hexdigest()[:16],
                )
                progress.update()
    return [stored[corpus.config.name] for corpus in corpora], hashes


def count_mirrors(test: Problems, train: Problems) -> int:
    """How many test problems have their operands in `train` in reverse order, as far as a 64-bit hash tells."""
    if test.prompts is not None and train.prompts is not None:
        trained = set(map(in_any_order, train.prompts))
        return sum(in_any_order(prompt) in trained for prompt in test.prompts)
    return int(np.isin(hashed(0, *test.operands[::-1]), hashed(0, *train.operands)).sum())


def _shards(corpus: Corpus, split: str, problems: Problems) -> dict[str, Problems]:
    stem = f"data/{corpus.config.family}/seed{corpus.config.dataset_seed}-{fingerprint_of(corpus)[:8]}/{split}"
    if split != "train":
        return {f"{stem}.parquet": problems}
    cuts = [0, *(2**scale for scale in range(_SMALLEST_SHARED_SCALE, len(problems).bit_length() - 1)), len(problems)]
    return {f"{stem}-{start:08d}-{stop:08d}.parquet": problems[start:stop] for start, stop in pairwise(cuts)}


def _ensure(path: Path, expected: str | None, corpus: Corpus, problems: Problems) -> str:
    if expected and path.is_file() and _sha256(path) == expected:
        return expected
    # Operands and answers hardly repeat, so a dictionary would only slow their columns down.
    repetitive = ["a_digits", "b_digits", "input_ids.list.element", "labels.list.element"]
    with replacing(path) as scratch, pq.ParquetWriter(scratch, schema_of(corpus), use_dictionary=repetitive) as writer:
        for table in tables(corpus, problems):
            writer.write_table(table)
    return _sha256(path)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
