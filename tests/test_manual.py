"""The manual's code blocks and the notebooks run as they are written, with tiny runs. CONTRIBUTING.md has the rules."""

import functools
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import numeral_arith
from tests.helpers import ROOT, flags

pytestmark = pytest.mark.slow
BLOCK = re.compile(r"(<!-- Not run: .+? -->\s*)?^```(sh|python|yaml)\n(.*?)^```", re.DOTALL | re.MULTILINE)
TINY = {"max_steps": 3, "max_eval_samples": 20}
SMALLER = {
    "demo": TINY,
    "train": TINY,
    "sweep": TINY | {"jobs": 1},
    "compare": TINY | {"jobs": 1},
    "dissect": {"max_eval_samples": 20},
    "verify": {"max_problems": 300},
}
# Other tests start these.
SET_UP = {"make", "source", "pip", "accelerate"}
NEEDS_THE_HUB = re.compile(r"(?:EleutherAI|openai-community)/[\w-]+")


def blocks_of(page):
    return [(kind, text) for left_out, kind, text in BLOCK.findall((ROOT / page).read_text()) if not left_out]


PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))]


def smaller(name):
    function = getattr(numeral_arith, name)
    return functools.wraps(function)(lambda *arguments, **given: function(*arguments, **given | SMALLER[name]))


def run_line(line, cli):
    words = shlex.split(line, comments=True)
    if words[0] == "numeral-arith":
        limits = {name: value for name, value in SMALLER.get(words[1], {}).items() if f"--{name}" not in words}
        if "--max_steps" in words:
            words[words.index("--max_steps") + 1] = TINY["max_steps"]
        code, _, errors = cli(*words[1:], *flags(limits))
        assert code == 0 or (code, words[1]) == (1, "verify"), f"{line}\n{errors}"
    elif words[0] not in SET_UP:
        subprocess.run(line, shell=True, check=True)
    elif words[:2] == ["make", "demo"]:
        run_line("numeral-arith demo", cli)


@pytest.mark.parametrize("page", list(filter(blocks_of, PAGES)))
def test_a_page_s_blocks_run_in_order(page, cli, monkeypatch, hub_tokenizer):
    shutil.copytree(ROOT / "results", "results")
    blocks, names = blocks_of(page), {}
    for model in NEEDS_THE_HUB.findall("".join(text for _, text in blocks)):
        hub_tokenizer(model)
    for name in SMALLER:
        monkeypatch.setitem(vars(numeral_arith), name, smaller(name))
    for kind, text in blocks:
        if file := re.match(r"# (\S+\.(?:py|yaml))\n", text):
            Path(file[1]).write_text(text)
        elif kind == "python":
            exec(text, names)
        else:
            assert kind == "sh", "name this block's file in its first line, and use it below"
            for line in filter(str.strip, text.replace("\\\n", " ").splitlines()):
                run_line(line, cli)


@pytest.mark.parametrize(
    ("name", "parameters", "figures"),
    [
        ("researcher", "STEPS, TEST_PROBLEMS = 3, 20", 3),
        ("tokenizer_designer", f"SETTINGS = {SMALLER['compare'] | {'seeds': 2, 'learning_rate': 0.01}}", 2),
    ],
)
def test_a_notebook_runs_and_shows_its_figures(name, parameters, figures, tmp_path, hub_tokenizer):
    notebook = nbformat.read(ROOT / "examples" / f"{name}.ipynb", as_version=4)
    (cell,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
    for model in NEEDS_THE_HUB.findall(cell.source):
        hub_tokenizer(model)
    cell.source += f"\n{parameters}"
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())]
    assert sum("image/png" in data or "<img" in data.get("text/html", "") for data in shown) == figures
    assert not any("Training Loss" in data.get("text/html", "") for data in shown), (
        "Trainer's own progress is shown too"
    )
