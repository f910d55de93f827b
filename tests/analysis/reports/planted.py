import json
import shutil

from tests.helpers import ROOT


def plant(root, config, score=0.5, log=(), groups=None, **settings):
    """A run folder with a chosen score, so that what a report must say is known."""
    folder = root / str(len(list(root.iterdir())))
    folder.mkdir()
    for name in ("run_settings.json", "results.json"):
        shutil.copy(ROOT / "tests/fixtures/format1" / name, folder)
    stored, results = (json.loads((folder / name).read_text()) for name in ("run_settings.json", "results.json"))
    stored["settings"] |= {"dataset_config": config} | settings
    results["dataset_config"] = config
    results["metrics"]["test"] |= {"exact_match_accuracy": score, "rows": 10_000}
    if groups:
        test = results["metrics"]["test"]
        results["groups"] = {"test": {name: test | {"exact_match_accuracy": own} for name, own in groups.items()}}
    if log:
        (folder / "training_log.json").write_text(json.dumps(log))
    (folder / "run_settings.json").write_text(json.dumps(stored))
    (folder / "results.json").write_text(json.dumps(results))
    return folder
