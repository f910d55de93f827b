"""The commands that train: `demo`, `train` and `sweep`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import numeral_arith
from numeral_arith.cli.options import Executor, Jobs, Submitit, option, pairs, run_flags
from numeral_arith.cli.printing import TITLES, print_scores, print_table, score_text
from numeral_arith.errors import InputError


def demo(
    context: typer.Context,
    output_dir: Annotated[Path, option("output_dir", "Where the runs and the report go.")] = Path("runs/demo"),
    jobs: Jobs = None,
) -> None:
    """Compare bases 10, 100 and 1000 on the same additions.

    Base 1000 trains again with Fourier number embeddings. It all takes a few minutes and needs no download. Any flag of
    `train` applies to every run.
    """
    settings = run_flags(context.args)
    runs = numeral_arith.demo(output_dir=output_dir, jobs=jobs, **settings)
    names = {name: f"base {name}".replace("-fourier", " with Fourier embeddings") for name in runs}
    print_scores(
        {f"{names[name]}, {split}": scores for name, run in runs.items() for split, scores in run["metrics"].items()}
    )
    print(f"\nReport: {output_dir / 'report' / 'index.html'}")


def train(context: typer.Context) -> None:
    """Train one model, score it and write its run folder.

    Flags win over the YAML file, and that over the recipe. The same command on the same --output_dir (default:
    runs/RECIPE or runs/DATASET_CONFIG) resumes a broken run and does nothing to a finished one.
    """
    from numeral_arith.trainer_scripts.runs.continuing import resolve_run

    settings = resolve_run(run_flags(context.args))

    from numeral_arith.commands.train import train_resolved
    from numeral_arith.trainer_scripts.runs.run_folder import RunFolder

    results = train_resolved(settings)
    if int(os.environ.get("RANK", 0)) == 0:
        groups = results.get("groups", {})
        by_group = {f"{split}: {group}": own for split in groups for group, own in groups[split].items()}
        before = {f"{split}, before training": own for split, own in results.get("before", {}).items()}
        lengths = RunFolder(Path(settings.training["output_dir"])).lengths() if settings.evaluation.eval_digits else []
        by_length = {f"{own['digits']} digits": own for own in lengths}
        print_scores(before | results["metrics"] | by_group | by_length)
        if text := results.get("text"):
            start, end = text["bits_per_byte_before"], text["bits_per_byte"]
            print(f"\nHeld-out text: from {start:.3f} to {end:.3f} bits per byte ({end / start - 1:+.1%})")
        print(f"\nRun folder: {settings.training['output_dir']}")


def sweep(
    context: typer.Context,
    study: Annotated[str | None, Argument(help="A name from --list, or a YAML file.")] = None,
    output_dir: Annotated[Path | None, option("output_dir", "Default: runs/STUDY. Studies can share one.")] = None,
    jobs: Jobs = None,
    list_studies: Annotated[bool, Option("--list", help="List the named studies.")] = False,
    dry_run: Annotated[bool, option("dry_run", "List the runs with their sizes and costs, and train nothing.")] = False,
    target: Annotated[
        float | None, Option(help="Count the seeds that reach this exact match. Default: the study's, or --stop_at.")
    ] = None,
    executor: Executor = None,
    submitit: Submitit = None,
) -> None:
    """Train a grid of runs, and write its table and figure.

    Finished runs are skipped and broken ones resumed. Any flag of `train` after STUDY applies to every run.
    """
    from numeral_arith.trainer_scripts.sweeps.studies import load_study, study_names

    if list_studies:
        print_table(
            [
                {"study": name, "runs": len(load_study(name).points), "": load_study(name).description}
                for name in study_names()
            ]
        )
        return
    if study is None:
        raise InputError("name a study or a YAML file; `numeral-arith sweep --list` shows the names")
    loaded, settings = load_study(study), run_flags(context.args)
    axes = loaded.axes + ([loaded.search.setting] if loaded.search else [])
    rows = numeral_arith.sweep(
        study,
        output_dir=output_dir,
        jobs=jobs,
        dry_run=dry_run,
        target=target,
        executor=executor,
        submitit=pairs(submitit or ()),
        **settings,
    )
    if dry_run:
        print_preview(rows)
        return

    from numeral_arith.analysis.reports.study_summary import summary_cells

    steps = ["target_step"] if any(row.get("target_step") is not None for row in rows) else []
    bits = ["bits_per_byte"] if any("bits_per_byte" in row for row in rows) else []
    headline = [*axes, "exact_match_accuracy", "normalized_edit_similarity", *bits, *steps, "run"]
    print_study([{name: row.get(name) for name in headline} for row in rows])
    heading, *lines = summary_cells(loaded, rows, ["exact_match_accuracy", *bits])
    if len(lines) < len(rows) or any("target_score" in row for row in rows):
        print()
        print_table([dict(zip(heading, line, strict=True)) for line in lines])


def print_study(rows: Sequence[Mapping[str, Any]]) -> None:
    def cell(name: str, value: Any) -> tuple[str, Any]:
        if name == "target_step":
            return "target at step", "" if value is None else value
        if name == "bits_per_byte":
            return "bits per byte", "" if value is None else f"{value:.3f}"
        return (TITLES[name], score_text(name, value)) if name in TITLES else (name, value)

    print_table([dict(cell(*item) for item in row.items()) for row in rows])


def print_preview(rows: Sequence[Mapping[str, Any]]) -> None:
    print_table(rows)
    # Where an axis has the name of one of our columns, ours starts with `run_`.
    rows = [{name.removeprefix("run_"): value for name, value in row.items()} for row in rows]
    left = list({row["run"]: row for row in rows if row["state"] != "finished"}.values())
    tokens, flops, minutes = (sum(row[name] or 0 for row in left) for name in ("tokens", "flops", "minutes"))
    unknown = sum(row["flops"] is None for row in left)
    duration = f"{minutes:,.1f} minutes" if minutes < 120 else f"{minutes / 60:,.1f} hours"
    left_out = f", without {unknown} runs of unknown cost" if unknown else ""
    print(
        f"\nTo train: {len(left)} runs and {tokens:,} tokens. That is {flops:.2g} FLOPs, or roughly "
        f"{duration} on this machine, one run at a time{left_out}."
    )
