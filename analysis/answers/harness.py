"""Tasks for lm-evaluation-harness, whose replies are judged by `score`'s own rules.

Exported tasks name `read_answers` by its path, so it has to stay here.
"""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from numeral_arith.analysis.answers.answer_files import Batch
from numeral_arith.analysis.answers.judging import Judge
from numeral_arith.analysis.answers.notes import Notes
from numeral_arith.analysis.answers.references import References
from numeral_arith.files import write_text
from numeral_arith.replies.answer_text import AnswerReader
from numeral_arith.tables.blocks import Block

# Tokens for a reply, besides those that restating the problem and answering it may take.
_ROOM = 256
_TASK = """\
task: {name}
custom_dataset: !function splits.load
dataset_kwargs:
  held_out: {split}
test_split: {split}
fewshot_split: train
output_type: generate_until
doc_to_text: prompt
doc_to_target: answer
generation_kwargs:
  until: ["\\nQuestion:"]
  do_sample: false
  max_gen_toks: {tokens}
filter_list:
  - name: score
    filter:
      - function: custom
        filter_fn: !function numeral_arith.analysis.answers.harness.read_answers
metric_list:
  - metric: exact_match
    aggregation: mean
    higher_is_better: true
metadata:
  version: 1
"""
_SPLITS = '''\
"""The harness would look for a relative path in the working folder. This finds the rows wherever they are moved."""

from pathlib import Path

from datasets import load_dataset


def load(held_out, **_):
    files = {split: str(Path(__file__).with_name(f"{split}.jsonl")) for split in ("train", held_out)}
    return load_dataset("json", data_files=files)
'''


def task_name(config: str, split: str = "test") -> str:
    """The harness would take a config's bare name for its folder."""
    return f"numeral_arith_{config}" + ("" if split == "test" else f"_{split}")


def write_tasks(folder: Path, config: str, splits: Sequence[str]) -> None:
    """A task for each held-out split, beside its rows."""
    write_text(folder / "splits.py", _SPLITS)
    for split in (split for split in splits if split != "train"):
        with (folder / f"{split}.jsonl").open(encoding="utf-8") as file:
            longest = max(len(row["prompt"] + row["answer"]) for row in map(json.loads, file))
        text = _TASK.format(name=task_name(config, split), split=split, tokens=_ROOM + longest)
        write_text(folder / f"{split}.yaml", text)


def read_answers(replies: Sequence[Sequence[str]], rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """The answer that each row's first reply gives. A right one is spelt as the row spells it.

    >>> read_answers([[" 12 + 23 = 35."], ["It is 1,200"], ["35 or 36"]], [{"prompt": "12+23", "answer": "35"}] * 3)
    ['35', '1200', '[invalid]']
    """
    names = {"reference": "answer", "problem": "prompt"} | ({"a": "a", "b": "b"} if "b" in rows[0] else {})
    cells = {role: [row[name] for row in rows] for role, name in names.items()}
    cells["prediction"] = [own[0] for own in replies]
    block = Block(range(1, len(rows) + 1), list(cells), cells.__getitem__)
    notes, any_answer = Notes(), not all(re.fullmatch("-?[0-9]+", text) for text in cells["reference"])
    judge = Judge(None, AnswerReader(), References(any_answer, notes), notes, trusts_references=True)
    judged = judge(Batch(block, {role: role for role in cells}, cells, problems=None, scattered=False, cut_off=[]))
    return [
        row["answer"] if own["exact_match"] else own["prediction"] or "[invalid]"
        for row, own in zip(rows, judged.select(["exact_match", "prediction"]).to_pylist(), strict=True)
    ]
