"""The manual's examples run as they are written, with tiny runs, and print what it says. See CONTRIBUTING.md."""

import functools
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import numeral_arith
from tests.helpers import ROOT, flags

BLOCK = re.compile(
    r"(?P<left_out><!-- Not run: [^\n]+ -->\s*)?^```(?P<kind>sh|python|yaml)\n(?P<code>.*?)^```"
    r"(?:\s*^```text\n(?P<stated>.*?)^```)?",
    re.DOTALL | re.MULTILINE,
)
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
SET_UP = {"make", "source", "pip"}
NEEDS_THE_HUB = re.compile(r"(?:EleutherAI|openai-community)/[\w-]+")


def blocks_in(text):
    return [block for block in BLOCK.finditer(text) if not block["left_out"]]


def blocks_of(page):
    return blocks_in((ROOT / page).read_text())


PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))]


def smaller(name):
    function = getattr(numeral_arith, name)
    return functools.wraps(function)(lambda *arguments, **given: function(*arguments, **given | SMALLER[name]))


def with_limits(words, limits):
    if "--max_steps" in words:
        words[words.index("--max_steps") + 1] = str(TINY["max_steps"])
    return [*words, *flags({name: value for name, value in limits.items() if f"--{name}" not in words})]


def run_line(line, cli):
    """Return what a command prints: its remarks on stderr, and then its output."""
    words = shlex.split(line, comments=True)
    if words[:2] == ["make", "demo"]:
        words = ["numeral-arith", "demo"]
    if not words or words[0] in SET_UP:
        return ""
    if words[0] == "numeral-arith":
        code, output, errors = cli(*with_limits(words[1:], SMALLER.get(words[1], {})))
        assert code == 0 or (code, words[1]) == (1, "verify"), f"{line}\n{errors}"
        return errors + output
    if words[0] == "accelerate":
        words = [str(ROOT / word) if word.startswith("trainer_scripts/") else word for word in words]
        line = shlex.join(with_limits(words, TINY))
    activated = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(line, shell=True, env=activated, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{line}\n{done.stderr[-3000:]}"
    return done.stderr + done.stdout


def check_printed(stated, printed):
    """The stated lines are whole lines of what was printed, in order. `...` is anything, and padding is no matter."""
    lines = (" ".join(line.split()) for line in printed.splitlines())
    for wanted in (" ".join(line.split()) for line in stated.splitlines()):
        if wanted not in ("", "..."):
            pattern = re.compile(".*".join(map(re.escape, wanted.split("..."))))
            assert any(map(pattern.fullmatch, lines)), f"the page states {wanted!r}, but this was printed:\n{printed}"


def run_blocks(blocks, cli, capsys):
    names = {}
    for block in blocks:
        code, printed = block["code"], ""
        if file := re.match(r"# (\S+\.(?:py|yaml))\n", code):
            Path(file[1]).write_text(code)
        elif block["kind"] == "python":
            capsys.readouterr()
            exec(code, names)
            output, errors = capsys.readouterr()
            printed = errors + output
        else:
            assert block["kind"] == "sh", "name this block's file in its first line, and use it below"
            printed = "\n".join(run_line(line, cli) for line in code.replace("\\\n", " ").splitlines())
        check_printed(block["stated"] or "", printed)


@pytest.mark.slow
@pytest.mark.whole_figures
@pytest.mark.parametrize("page", list(filter(blocks_of, PAGES)))
def test_a_page_s_blocks_run_in_order(page, cli, capsys, monkeypatch, hub_tokenizer):
    shutil.copytree(ROOT / "results", "results")
    blocks = blocks_of(page)
    for model in NEEDS_THE_HUB.findall("".join(block["code"] for block in blocks)):
        hub_tokenizer(model)
    for name in SMALLER:
        monkeypatch.setitem(vars(numeral_arith), name, smaller(name))
    run_blocks(blocks, cli, capsys)


@pytest.mark.parametrize(
    "example",
    ["```sh\necho 'sum:   35'\necho 'rows: 1.5'\n```", "```python\nprint('sum:   35')\nprint('rows: 1.5')\n```"],
    ids=["sh", "python"],
)
def test_a_wrong_statement_of_what_an_example_prints_fails(example, cli, capsys):
    def run(stated):
        run_blocks(blocks_in(f"{example}\n\n```text\n{stated}\n```\n"), cli, capsys)

    for right in ("sum: 35\nrows: 1.5", "sum: ...\n...", "rows: 1.5"):
        run(right)
    for wrong in ("sum: 36", "sum: 3", "sum: .5", "total: ...", "rows: 1.5\nsum: 35", "sum: 35\nsum: 35"):
        with pytest.raises(AssertionError, match="the page states"):
            run(wrong)


@pytest.mark.slow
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
