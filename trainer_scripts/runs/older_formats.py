"""The one reader of formats 1 and 2. Everything else sees their settings as today's."""

from collections.abc import Mapping
from typing import Any

from numeral_arith.dataset_builder.description import described


def is_older(record: Mapping[str, Any]) -> bool:
    return bool(record["format_version"] < 3)


def upgraded(record: Mapping[str, Any]) -> dict[str, Any]:
    """The settings in a `run_settings.json`. Older ones describe their data by its config name alone."""
    settings = dict(record["settings"])
    if not is_older(record):
        return settings
    # It changed no result.
    settings.pop("pack_length", None)
    stated = {name: value for name, value in settings.items() if value is not None}
    has_own_prompts = "train_file" in stated or ":" in stated.get("task", "")
    return vars(described(settings["dataset_config"])) | stated | {"drops_spaces": has_own_prompts}
