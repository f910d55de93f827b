"""Send the dataset, tokenizers, metrics, runs and sweeps to the Hub."""

import logging
import shutil
from collections import Counter
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from numeral_arith.commands import staging
from numeral_arith.commands.build import stored_corpora
from numeral_arith.commands.staging import Parcel
from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.tasks.user_functions import TaskName
from numeral_arith.errors import InputError, suggestion
from numeral_arith.files import claim, replacing, user_path
from numeral_arith.hub_cards.publishing import Publisher, is_up_to_date
from numeral_arith.trainer_scripts.runs.run_folder import SETTINGS, STAGING_MARKER, RunFolder, find_runs

logger = logging.getLogger(__name__)

_NAMED = ("dataset", "tokenizers", "metrics")


def publish(
    targets: str | PathLike[str] | Iterable[str | PathLike[str]],
    *,
    namespace: str | None = None,
    name: str | None = None,
    configs: Sequence[str] = (),
    seed: int = 0,
    task: TaskName | None = None,
    public: bool = False,
    overwrite: bool = False,
    dry_run: bool = False,
    output_dir: str | PathLike[str] = "runs/publish",
) -> list[str]:
    """Publish each target: `"dataset"`, `"tokenizers"`, `"metrics"`, a run folder, or a folder of runs.

    Returns the repos' URLs. `dry_run` needs no token or network: it writes what would be sent below `output_dir`, and
    returns those folders. `namespace` defaults to the token's user, `name` to the folder's, and `configs` to the
    paper's 42. `task` is that of the dataset, as for `build`.

    >>> (folder,) = publish("results/mul5x5", namespace="my-lab", dry_run=True)
    >>> Path(folder).parts[-3:]
    ('models', 'my-lab', 'mul5x5')
    """
    wanted = [targets] if isinstance(targets, str | PathLike) else list(targets)
    if name and sum(target not in _NAMED for target in wanted) != 1:
        raise InputError("--name is for one run folder or one folder of runs")
    if (configs or seed or task) and "dataset" not in wanted:
        raise InputError("--dataset_config, --seed and --task describe the dataset, so add `dataset` to the targets")

    corpora = stored_corpora(configs, seed, task) if "dataset" in wanted else []

    def parcels_for(owner: str) -> list[Parcel]:
        return [parcel for target in dict.fromkeys(wanted) for parcel in _parcels(target, owner, name, corpora)]

    parcels = parcels_for(namespace or "OWNER")
    for path, count in Counter(parcel.repo.path for parcel in parcels).items():
        if count > 1:
            raise InputError(f"two targets would go to {path}; publish them one at a time, with --name")
    if dry_run:
        root = user_path(output_dir)
        claim(root, STAGING_MARKER)
        return [str(_keep(parcel, root)) for parcel in parcels]
    publisher = Publisher(public=public, overwrite=overwrite)
    if namespace is None:
        parcels = parcels_for(publisher.user())
    due = [parcel for parcel in parcels if not _is_published(publisher, parcel)]
    for parcel in due:
        publisher.prepare(parcel.repo)
    for parcel in due:
        send(publisher, parcel)
    return [publisher.url(parcel.repo) for parcel in parcels]


def _is_published(publisher: Publisher, parcel: Parcel) -> bool:
    if not (published := publisher.published(parcel.repo)):
        return False
    with TemporaryDirectory(prefix="numeral-arith-") as scratch:
        parcel.stage(Path(scratch))
        if same := is_up_to_date(published, Path(scratch)):
            logger.info("%s is up to date", publisher.url(parcel.repo))
    return same


def send(publisher: Publisher, parcel: Parcel) -> str:
    with TemporaryDirectory(prefix="numeral-arith-") as scratch:
        parcel.stage(Path(scratch))
        url = publisher.upload(parcel.repo, Path(scratch))
    logger.info("Published %s", url)
    return url


def _parcels(target: str | PathLike[str], namespace: str, name: str | None, corpora: Sequence[Corpus]) -> list[Parcel]:
    if target == "dataset":
        return [staging.dataset_parcel(namespace, corpora)]
    if target in _NAMED:
        return staging.tokenizer_parcels(namespace) if target == "tokenizers" else staging.metric_parcels(namespace)
    root = user_path(target)
    if not root.is_dir():
        raise InputError(f"{root} is neither a folder nor one of {', '.join(_NAMED)}{suggestion(str(root), _NAMED)}")
    runs, repo_id = find_runs(root), f"{namespace}/{name or staging.repo_name(root.resolve().name)}"
    if not runs:
        raise InputError(f"{root} holds no finished run")
    return (
        [staging.run_parcel(repo_id, RunFolder(root))]
        if (root / SETTINGS).exists()
        else staging.sweep_parcels(repo_id, root, runs)
    )


def _keep(parcel: Parcel, root: Path) -> Path:
    folder = root / f"{parcel.repo.type}s" / parcel.repo.id
    with replacing(folder) as scratch:
        parcel.stage(scratch)
        shutil.rmtree(folder, ignore_errors=True)
    return folder
