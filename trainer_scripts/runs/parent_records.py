"""What a child keeps of its parent, so that it knows which rows its ancestors trained on when their folders are gone.

The subfolder has no `results.json` and no weights, so nothing takes it for a run. It holds its own parent in turn.
"""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from numeral_arith.errors import InputError
from numeral_arith.files import write_json
from numeral_arith.trainer_scripts.runs.opening import is_run, open_run
from numeral_arith.trainer_scripts.runs.run_folder import SETTINGS, TASK, TRAINED, RunFolder, write_table
from numeral_arith.trainer_scripts.runs.stored_corpus import PARENT, SEEN_ROWS, StoredCorpus, has_own_text

_FILES = (SETTINGS, TASK, "numeral_format.json", "mix*_rows.parquet")
_OF_TRAINING = ("format_version", "train", "drawn", "checkpoint", "stop_at", "parent")


def totals_in(home: Path) -> dict[str, Any]:
    """The steps, rows, tokens and seconds of all of a child's ancestors together."""
    if not (kept := RunFolder(home / PARENT)).trained:
        return {}
    trained = kept.training()
    earlier = trained.get("parent") or totals_in(kept.path)
    return {name: value + earlier.get(name, 0) for name, value in trained["train"].items()}


def keep_records(parent: StoredCorpus, home: Path) -> None:
    folder, kept = parent.folder, home / PARENT
    write_json(kept / TRAINED, {name: value for name, value in folder.training().items() if name in _OF_TRAINING})
    for path in (path for pattern in _FILES for path in folder.home.glob(pattern)):
        shutil.copyfile(path, kept / path.name)
    if has_own_text(folder) and parent.knows_own_rows:
        parts = map(parent.corpus.task.written, parent.training.training_set())
        tables = [pa.table({"prompt": part.prompts, "answer": part.answers}) for part in parts]
        write_table(kept / SEEN_ROWS, pa.concat_tables(tables))

    settings = folder.run_settings()
    if settings.parent.continue_from:
        if (folder.home / PARENT).is_dir():
            shutil.copytree(folder.home / PARENT, kept / PARENT)
    elif settings.model.init == "pretrained" and is_run(Path(settings.model.model_name_or_path)):
        # Formats 1 and 2 kept only the name of a run that they started from.
        with suppress(InputError):
            if (source := open_run(settings.model.model_name_or_path, quietly=True)).home != folder.home:
                keep_records(StoredCorpus.of(source), kept)
