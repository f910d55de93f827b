"""Look for a crash in the answer reader or the file readers. A refusal is no crash. It needs `pip install atheris`.

python -m tests.fuzz text -max_total_time=60
python -m tests.fuzz files -max_total_time=60
"""

import json
import logging
import re
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

import numeral_arith

with atheris.instrument_imports(include=["numeral_arith.analysis.answers", "numeral_arith.tables"]):
    from numeral_arith.analysis.answers.scoring import score
    from numeral_arith.replies.answer_text import AnswerReader, read_reference

from tests.analysis.answers.test_score import FILES

SCRATCH = tempfile.TemporaryDirectory()
TEXTS = [r"\boxed{-1{,}234.00}", "#### $5", "1.234.567,00", "x = - 3/4 or 1e+5^{2}", '="12 345"', "\u2212\u0663"]


def text(data):
    written = data.decode(errors="replace")
    for number in (AnswerReader()(written), AnswerReader(reversed_by=2)(written), read_reference(written)):
        assert number is None or re.fullmatch("[?]|0|-?[1-9][0-9]*", number)


def files(data):
    path = Path(SCRATCH.name) / "answers"
    path.write_bytes(data)
    options = [{}, {"operation": "mul", "group_by": "model"}, {"operation": "add", "trained_digits": 2}][len(data) % 3]
    with suppress(numeral_arith.InputError):
        json.dumps(score(path, **options), allow_nan=False)


if __name__ == "__main__":
    logging.disable()
    target, seeds = {"text": (text, TEXTS), "files": (files, FILES.values())}[sys.argv[1]]
    corpus = Path(SCRATCH.name) / "corpus"
    corpus.mkdir()
    for index, seed in enumerate(seeds):
        (corpus / str(index)).write_bytes(seed if isinstance(seed, bytes) else seed.encode())
    atheris.Setup([sys.argv[0], *sys.argv[2:], str(corpus)], target)
    atheris.Fuzz()
