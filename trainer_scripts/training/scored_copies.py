"""The scores that a run would have had, had it ended at a checkpoint. The run's own folder is only read."""

import shutil
from os import PathLike
from pathlib import Path

from numeral_arith.errors import InputError
from numeral_arith.files import write_json
from numeral_arith.trainer_scripts.inference.saved_models import SavedModel
from numeral_arith.trainer_scripts.runs.parent_records import totals_in
from numeral_arith.trainer_scripts.runs.run_folder import LENGTHS, LOG, RESULTS, SETTINGS, TASK, RunFolder
from numeral_arith.trainer_scripts.training.scoring import about_model, score_run


def scored_copy(run: str | PathLike[str], root: Path, trust_code: bool) -> RunFolder:
    """A finished run below `root`, without its model. Its name has the step."""
    saved = SavedModel.open(run, trust_code=trust_code)
    folder, settings, trained = saved.folder, saved.folder.run_settings(), saved.folder.training()
    if saved.stored.lacking:
        raise InputError(f"{run} has no scores yet; for those, {saved.stored.lacking}")
    copy = RunFolder(root / f"{folder.home.name}-at-step-{trained['train']['steps']}")
    write_json(copy.path / LOG, folder.log())
    records = [*(folder.home / name for name in (SETTINGS, TASK, "numeral_format.json")), folder.path / LENGTHS]
    for path in filter(Path.exists, records):
        shutil.copyfile(path, copy.path / path.name)
    results = about_model(saved.model, settings) | trained
    if settings.parent.continue_from:
        results["parent"] = totals_in(folder.home)
    write_json(copy.path / RESULTS, results | score_run(saved.decode, saved.stored.training, settings.evaluation, copy))
    return copy
