"""Turn a study into runs.

A run's folder is named for a hash of its settings. So changed settings can never pick up an old result, and studies
that share an output folder also share the runs that they have in common.
"""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from numeral_arith.dataset_builder.configs import NAME_PARTS, renamed
from numeral_arith.errors import InputError
from numeral_arith.trainer_scripts.runs.run_folder import SETTINGS, RunFolder, fingerprint, identity
from numeral_arith.trainer_scripts.settings.groups import RunSettings
from numeral_arith.trainer_scripts.settings.sources import merge, resolve
from numeral_arith.trainer_scripts.sweeps.studies import Study
from numeral_arith.trainer_scripts.training.arguments import is_sharded, training_arguments

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    labels: dict[str, Any]
    settings: RunSettings
    # Whether the model is too large for one GPU. That changes how it trains and not what, so its folder keeps its name.
    wants_fsdp: bool = False

    @property
    def folder(self) -> RunFolder:
        return RunFolder(Path(self.settings.training["output_dir"]))

    def without_bars(self) -> "Job":
        """Bars from several processes would overwrite each other."""
        return self._with(disable_tqdm=True)

    def on_ranks(self, ranks: int) -> "Job":
        """With FSDP if the study asks for it and there are ranks to shard over. A run that has begun stays as it is."""
        begun_whole = (self.folder.path / SETTINGS).exists() and not self.folder.settings().get("fsdp")
        if not self.wants_fsdp or ranks == 1 or begun_whole or is_sharded(self.settings):
            return self
        return self._with(fsdp=True)

    def _with(self, **training: Any) -> "Job":
        return replace(self, settings=replace(self.settings, training={**self.settings.training, **training}))


def plan_jobs(study: Study, root: Path, overrides: Mapping[str, Any], elsewhere: bool = False) -> list[Job]:
    """Every run's settings, checked before any is trained. No model is loaded.

    Runs for a cluster are to train `elsewhere`, so they are not checked against this machine's hardware.
    """
    for name in overrides:
        if any(name in point.settings for point in study.points):
            raise InputError(f"the study {study.name} varies {name}, so a flag cannot set it; copy the study instead")
    jobs = []
    for point in study.points:
        sources = [dict(study.settings), dict(point.settings), dict(overrides)]
        parts = {name: source.pop(name) for source in sources for name in NAME_PARTS if name in source}
        if parts:
            # The config must be right before the settings that depend on it are checked.
            sources.append(
                {"dataset_config": renamed(merge(*sources).get("dataset_config", RunSettings.dataset_config), parts)}
            )
        settings = resolve(*sources)
        settings.corpus()
        if settings.training.get("push_to_hub"):
            raise InputError("a sweep is published as a whole; run `numeral-arith publish` on its folder afterwards")
        if study.choose and settings.splits[0] not in ("train", "validation"):
            raise InputError(
                f"{study.name} chooses {study.choose.axis}, so eval_splits must start with validation or train"
            )
        own = {"output_dir": str(root / f"{settings.dataset_config}-{fingerprint(identity(settings))}")}
        jobs.append(Job(point.labels, replace(settings, training={**settings.training, **own}), point.wants_fsdp))
        if not elsewhere:
            training_arguments(jobs[-1].settings)
    for warning in dict.fromkeys(text for job in jobs for text in job.settings.without_effect()):
        logger.warning("In some runs, %s", warning)
    return jobs
