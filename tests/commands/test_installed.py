"""The product as users start it: from a wheel or a git URL, and through `accelerate launch`."""

import json
import shutil
import subprocess
import zipfile

import pytest

from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from tests.helpers import ROOT, python

pytestmark = pytest.mark.slow
FOLDERS = ("analysis", "dataset_builder", "hub_cards", "metrics", "trainer_scripts")
TINY = ["--max_steps", 3, "--max_eval_samples", 20, "--learning_rate", 0.01]


def as_installed(files):
    """Where the files of the source's folders lie once they are installed."""
    return {name.removeprefix("src/") if name.startswith("src/") else f"numeral_arith/{name}" for name in files}


def installed(requirement, folder):
    """Install into `folder/site`, beside this environment's dependencies. Return a runner of its command."""
    site = folder / "site"
    python("-m", "pip", "install", "--no-deps", "--no-compile", "--target", site, requirement, cwd=folder)
    outside = {"cwd": folder, "PYTHONPATH": str(site), "HF_HUB_OFFLINE": "1"}
    assert python("-c", "import numeral_arith.metrics as m; print(m.__file__)", **outside).startswith(str(site))
    return lambda *words, code=0: python(site / "bin/numeral-arith", *words, code=code, **outside)


def test_the_wheel_is_whole_and_runs_the_demo_verify_a_user_s_task_and_a_comparison(tmp_path):
    source = tmp_path / "source"
    for folder in (*FOLDERS, "src"):
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, source)
    files = [path.relative_to(source).as_posix() for path in source.glob("*/**/*") if path.is_file()]
    python("-m", "build", "--outdir", tmp_path, source, cwd=tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name} == as_installed(files)

    command = installed(wheel, tmp_path)
    command("demo")
    results = json.loads((tmp_path / "runs/demo/base10/results.json").read_text())
    assert results["metrics"]["test"]["exact_match_accuracy"] >= 0.75
    results = json.loads((tmp_path / "runs/demo/base1000-fourier/results.json").read_text())
    assert results["metrics"]["test"]["exact_match_accuracy"] >= 0.9
    assert (tmp_path / "runs/demo/report/index.html").exists()
    # The wheel has no trained model, so this one comes as from a colleague.
    shutil.copytree(ROOT / "results/add-long", tmp_path / "given")
    assert json.loads(command("verify", "given", "--json"))["status"] == "proved"

    (tmp_path / "mine.py").write_text("def twice(a): return 2 * a")
    command("train", "--task", "mine.py:twice", "--output_dir", "run", *TINY)
    assert RunFolder(tmp_path / "run").finished
    printed = command("compare", "right1", "right3", "--json", *TINY)
    assert {row["name"] for row in json.loads(printed)["tokenizers"]} == {"right1", "right3"}


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this copy is no git repository")
def test_an_install_from_a_git_url_is_whole_and_runs_the_demo_and_verify(tmp_path):
    """pip clones the last commit, so this tests what was committed and not the working tree."""
    command = installed(f"git+{ROOT.as_uri()}", tmp_path)
    listing = ["git", "ls-tree", "-r", "--name-only", "HEAD", *FOLDERS, "src"]
    committed = subprocess.check_output(listing, cwd=ROOT, text=True).splitlines()
    assert not [name for name in as_installed(committed) if not (tmp_path / "site" / name).is_file()]

    command("demo", *TINY)
    assert (tmp_path / "runs/demo/report/index.html").exists()
    verdict = json.loads(command("verify", "runs/demo/base10", "--max_problems", 200, "--json", code=1))
    assert verdict["status"] == "falsified" and verdict["counterexamples"]


def test_accelerate_launch_needs_no_arguments(tmp_path):
    python("-m", "accelerate.commands.launch", ROOT / "trainer_scripts/run.py", cwd=tmp_path)
    assert RunFolder(tmp_path / "runs/base10_add_2p13_d5").finished
