"""The `numeral-arith` command. Each subcommand imports what it needs when it runs, so `--help` is instant."""

import gc
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

import typer

from numeral_arith.allocator import collect_rarely, keep_freed_memory
from numeral_arith.cli import answers, comparing, probing, saved_runs, sharing, training, verifying
from numeral_arith.cli.help import ListsRunSettings, SuggestsFlags
from numeral_arith.errors import InputError

app = typer.Typer(
    help="Study how transformers learn arithmetic.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "max_content_width": 120,
        "token_normalize_func": lambda name: name.replace("-", "_"),
    },
)
_RUN_MODELS = {"demo", "train", "evaluate", "predict", "verify", "dissect", "sweep", "probe", "compare"}
# Transformers imports these whenever they are installed, for models of other kinds.
_NOT_FOR_PREDICT = ("scipy", "sklearn")
_TAKES_RUN_FLAGS = {"allow_extra_args": True, "ignore_unknown_options": True}

app.command(context_settings=_TAKES_RUN_FLAGS)(training.demo)
app.command(cls=SuggestsFlags)(sharing.build)
app.command(
    cls=ListsRunSettings,
    context_settings=_TAKES_RUN_FLAGS,
    options_metavar="[SETTINGS.yaml] [--SETTING VALUE ...]",
)(training.train)
app.command(cls=SuggestsFlags)(saved_runs.evaluate)
app.command(cls=SuggestsFlags)(saved_runs.predict)
app.command(cls=SuggestsFlags)(verifying.verify)
app.command(cls=SuggestsFlags)(saved_runs.report)
app.command(cls=SuggestsFlags)(saved_runs.dissect)
app.command(context_settings=_TAKES_RUN_FLAGS)(training.sweep)
app.command(context_settings=_TAKES_RUN_FLAGS)(comparing.compare)
app.command(cls=SuggestsFlags)(answers.score)
app.command(cls=SuggestsFlags)(probing.probe)
app.command(cls=SuggestsFlags)(sharing.publish)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line. Bad input and file-system faults end in one line, not a traceback."""
    logger = logging.getLogger("numeral_arith")
    logger.handlers = [logging.StreamHandler()]
    logger.setLevel(logging.INFO if int(os.environ.get("RANK", 0)) == 0 else logging.ERROR)
    command, is_program = next(iter(arguments or sys.argv[1:]), None), arguments is None
    if command in _RUN_MODELS:
        keep_freed_memory()
        if is_program:
            collect_rarely()
    try:
        with _briefly() if is_program and command == "predict" else nullcontext():
            app(arguments, prog_name="numeral-arith")
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        # From `verify`, 1 means a wrong answer.
        raise SystemExit(2 if isinstance(error, InputError) or command == "verify" else 1) from None


@contextmanager
def _briefly() -> Iterator[None]:
    """For a process that is nearly all imports and writes no file: it need not collect garbage, or tidy up."""
    gc.disable()
    sys.modules.update(dict.fromkeys(_NOT_FOR_PREDICT))  # type: ignore[arg-type]
    try:
        yield
    except SystemExit as stop:
        if stop.code:
            raise
    sys.stdout.flush()
    os._exit(0)
