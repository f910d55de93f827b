"""The commands that write for others to load: `build` and `publish`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import numeral_arith
from numeral_arith.cli.options import DatasetSeed, OwnTask, option


def build(
    configs: Annotated[
        list[str] | None,
        Argument(help="Config names. Default: the paper's 42, or with --task or --format a small one."),
    ] = None,
    output_dir: Annotated[Path, option("output_dir", "Where the folders go.")] = Path(),
    seed: DatasetSeed = 0,
    task: OwnTask = None,
    format: Annotated[
        str | None,
        Option(
            help="Worded problems without our token ids: messages (for a chat model), prompt_completion or lm_eval."
        ),
    ] = None,
) -> None:
    """Write the folders for load_dataset and evaluate.load, or an export for another trainer."""
    folder = numeral_arith.build(configs or (), output_dir=output_dir, seed=seed, task=task, format=format)
    if format == "lm_eval":
        from numeral_arith.analysis.answers.harness import task_name

        names = ",".join(task_name(path.parent.name) for path in sorted(folder.glob("[!.]*/test.yaml")))
        print(f"Give lm_eval your model and: --include_path {shlex.quote(str(folder))} --tasks {names}")
    elif format:
        print(f"{folder} has {', '.join(sorted(path.name for path in folder.glob('[!.]*')))}")
    else:
        print(f"{folder} and the three metric folders beside it are up to date")


def publish(
    targets: Annotated[list[str], Argument(help="dataset, tokenizers, metrics, a run folder, or a folder of runs.")],
    namespace: Annotated[str | None, Option(help="A user or organization. Default: the token's user.")] = None,
    name: Annotated[
        str | None, Option(help="The repo of a run, or the prefix of several. Default: the folder's.")
    ] = None,
    configs: Annotated[
        list[str] | None,
        option("dataset_config config", "A config of the dataset; repeatable. Default: the paper's 42."),
    ] = None,
    seed: DatasetSeed = 0,
    task: OwnTask = None,
    public: Annotated[bool, Option("--public", help="Make the repos public. They are private otherwise.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Send even to a repo that holds something else.")] = False,
    dry_run: Annotated[bool, option("dry_run", "Write what would be sent, and send nothing.")] = False,
    output_dir: Annotated[Path, option("output_dir", "Where --dry_run writes.")] = Path("runs/publish"),
) -> None:
    """Send data, tokenizers, metrics or runs to the Hub.

    After a failure, the same command completes the upload.
    """
    options: dict[str, Any] = {"public": public, "overwrite": overwrite, "dry_run": dry_run, "output_dir": output_dir}
    print(
        *numeral_arith.publish(
            targets,
            namespace=namespace,
            name=name,
            configs=configs or (),
            seed=seed,
            task=task,
            **options,
        ),
        sep="\n",
    )
