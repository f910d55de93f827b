"""The commands that open a finished run: `evaluate`, `predict`, `report` and `dissect`."""

import io
import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import numeral_arith
from numeral_arith.cli.options import Device, Json, LearntTask, Model, TestFile, TrustCode, option
from numeral_arith.cli.printing import print_scores


def evaluate(
    model: Model,
    split: Annotated[str, Option(help="train, validation, test or extrapolation.")] = "test",
    dataset_config: Annotated[str | None, option("dataset_config", "Default: the one that the model learnt.")] = None,
    max_eval_samples: Annotated[int | None, option("max_eval_samples", "Score only the first rows.")] = None,
    test_file: TestFile = None,
    prompt_column: Annotated[
        list[str] | None,
        option("prompt_column", "That file's columns that make up a prompt; repeatable. Default: the run's."),
    ] = None,
    answer_column: Annotated[str | None, option("answer_column", "Its column of answers. Default: the run's.")] = None,
    keep_wrong_answers: Annotated[
        bool, option("keep_wrong_answers", "Score against its answers even where the task gives others.")
    ] = False,
    digits: Annotated[
        str | None,
        Option(help="Score 100 problems of each operand length, such as 6-40, and store that for `report`."),
    ] = None,
    task: LearntTask = None,
    as_json: Json = False,
    device: Device = None,
    trust_code: TrustCode = False,
) -> None:
    """Score a trained model on a split, on a file, or by operand length."""
    scores = numeral_arith.evaluate(
        model,
        split=split,
        dataset_config=dataset_config,
        max_eval_samples=max_eval_samples,
        test_file=test_file,
        prompt_column=prompt_column,
        answer_column=answer_column,
        keep_wrong_answers=keep_wrong_answers,
        digits=digits,
        task=task,
        device=device,
        trust_code=trust_code,
    )
    if as_json:
        print(json.dumps(scores, indent=1))
        return
    name = test_file.name if test_file else "all lengths" if digits else split
    if "overlap" in scores and scores["overlap"] is None:
        name += ", perhaps with training rows"
    rows = {f"{own['digits']} digits": own for own in scores["lengths"]} if digits else {name: scores}
    rows |= {f"{name}: {group}": own for group, own in scores.get("groups", {}).items()}
    rows |= {f"{name}_{part}": scores[part] for part in ("nomirror", "seen") if part in scores}
    print_scores({label: own for label, own in rows.items() if own["rows"]})


def predict(
    model: Model,
    problems: Annotated[list[str], Argument(help="Such as 12+23. A lone - reads one problem a line from stdin.")],
    device: Device = None,
    trust_code: TrustCode = False,
) -> None:
    """Answer problems, one a line; ? means no answer."""

    from numeral_arith.files import open_text

    def lines() -> list[str]:
        return [line.strip() for line in open_text(io.BytesIO(sys.stdin.buffer.read())) if line.strip()]

    texts = [text for problem in problems for text in (lines() if problem == "-" else [problem])]
    for answer in numeral_arith.predict(model, texts, device=device, trust_code=trust_code):
        print("?" if answer is None else answer)


def report(
    folder: Annotated[Path, Argument(help="A run folder, a folder with run folders below it, or a sweep's STUDY.csv.")],
    output_dir: Annotated[Path | None, option("output_dir", "Default: FOLDER/report.")] = None,
    target: Annotated[
        list[float] | None, Option(help="Give the rows needed for this score; repeatable. Default: 0.5, 0.7 and 0.9.")
    ] = None,
    trust_code: TrustCode = False,
) -> None:
    """Make figures, tables and one HTML page from finished runs.

    A broken run or a checkpoint is scored first, and its page goes in runs/steps. A folder of probes gets a page of
    their scores by training step.
    """
    targets = {"targets": target} if target else {}
    print(numeral_arith.report(folder, output_dir=output_dir, trust_code=trust_code, **targets))


def dissect(
    model: Model,
    problems: Annotated[list[str] | None, Argument(help="Examples for the attention maps, such as '47134*9'.")] = None,
    output_dir: Annotated[Path | None, option("output_dir", "Default: runs/dissect/NAME.")] = None,
    split: Annotated[str, Option(help="Where the problems come from.")] = "validation",
    max_eval_samples: Annotated[int, option("max_eval_samples", "The rows behind the accuracy tables.")] = 2000,
    patch: Annotated[
        tuple[str, str] | None,
        Option(metavar="SOURCE TARGET", help="Patch activations from one problem into another. Default: two alike."),
    ] = None,
    task: LearntTask = None,
    device: Device = None,
    trust_code: TrustCode = False,
) -> None:
    """Look inside a model: attention, ablations, patching and subtasks."""
    print(
        numeral_arith.dissect(
            model,
            problems or (),
            output_dir=output_dir,
            split=split,
            max_eval_samples=max_eval_samples,
            patch=patch,
            task=task,
            device=device,
            trust_code=trust_code,
        )
    )
