"""Help with finding a flag: the settings in `train --help`, and the flag that a wrong one probably means."""

from typing import Any

from typer.core import TyperCommand

# What most runs need, in words for a newcomer. Each has the name of its value, and its help.
COMMON = {
    "recipe": ("NAME", "Start from named settings: {recipes}."),
    "task": (
        "NAME",
        "add (the default), sub, mul, gcd, modmul97 and more, several as add,sub, or your FILE.py:NAME.",
    ),
    "longest": ("N", "Operands have from one digit to this many. Default: 5."),
    "scale": ("N", "Train on 2^N problems of each task, or on an endless `stream`. Default: 13."),
    "base": ("N", "10 (the default), 100 or 1000: one, two or three digits to a token. The text stays decimal."),
    "dataset_config": ("NAME", "The four above in one name, such as base100_mul_2p15_d3. Flags win over it."),
    "train_file": ("FILE", "Train on your own problems: a table with answers, chats, or lines like 12+23=35."),
    "model_name_or_path": (
        "NAME",
        "tiny-neox (the default), tiny-gpt2, a causal model's Hub id or folder, or your class as FILE.py:NAME.",
    ),
    "max_steps": ("N", "How long to train. Default: 10 epochs from scratch, or 1 to 2 of fine-tuning."),
    "learning_rate": ("X", "Default: 5e-3 for a built-in model, 2e-4 for another from scratch, 2e-5 to fine-tune."),
    "seed": ("N", "Picks the weights and the order of the rows. Default: 42."),
    "output_dir": ("FOLDER", "The run folder. Default: runs/RECIPE or runs/DATASET_CONFIG."),
}
# The others follow in the order of their declarations. These settings each begin a section.
HEADINGS = {
    "dataset_config": "Which problems",
    "train_file": "Your own files",
    "base": "How numbers are written",
    "model_name_or_path": "The model",
    "use_muon": "Training",
    "task_weights": "Mixtures and curricula",
    "running_sum_loss": "Extra losses for long multiplication",
    "eval_splits": "Scoring",
    "continue_from": "Continuing a run",
}
_VALUE_NAMES = {bool: "", int: " N", float: " X"}
# Words for one idea that are not spelt alike.
_KINDRED = (
    {"--seed", "--dataset_seed"},
    {"--answer_column", "--reference_column", "--prediction_column"},
    {"--max_eval_samples", "--max_problems", "--samples"},
    {"--digits", "--longest"},
)


class ListsRunSettings(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        from numeral_arith.trainer_scripts.settings.groups import HELP
        from numeral_arith.trainer_scripts.settings.names import recipe_names

        recipes = ", ".join(recipe_names())
        with formatter.section("Most runs need only these"):
            formatter.write_dl(
                [(f"--{name} {value}", text.format(recipes=recipes)) for name, (value, text) in COMMON.items()]
            )
        sections: dict[str, list[tuple[str, str]]] = {}
        for name, text in HELP.items():
            if name in HEADINGS:
                rows = sections[HEADINGS[name]] = []
            if name not in COMMON:
                rows.append(_described(name, text))
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)
        formatter.write_paragraph()
        formatter.write_text(
            "Every flag of transformers.TrainingArguments works too, such as --per_device_train_batch_size (64), "
            "--num_train_epochs, --weight_decay and --report_to. A switch is turned off by `false`, and `null` takes "
            "back what a recipe has set."
        )


def _described(name: str, text: str) -> tuple[str, str]:
    """A setting's flag with the kind of its value, and its help with its choices and its default."""
    from numeral_arith.trainer_scripts.settings.groups import DEFAULTS
    from numeral_arith.trainer_scripts.settings.names import kind_of

    kind = kind_of(name)
    value = next((word for type_, word in _VALUE_NAMES.items() if type_ in kind.types), " TEXT")
    if value and kind.choices:
        text += f" Choices: {', '.join(kind.choices)}."
    if value and DEFAULTS[name] and "Default" not in text:
        text += f" Default: {DEFAULTS[name]}."
    return f"--{name}{' FILE' if name.endswith('_file') else value}", text


class SuggestsFlags(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except Exception as error:
            # Some versions of Typer have their own copy of Click, so NoSuchOption has no one name to import.
            if hasattr(error, "possibilities") and hasattr(error, "option_name"):
                own = {flag for parameter in self.params for flag in parameter.opts}
                kindred = [flag for words in _KINDRED if error.option_name in words for flag in words & own]
                error.possibilities = kindred or error.possibilities
            raise
