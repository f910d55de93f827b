import shlex

import pytest
import torch

from numeral_arith import InputError
from numeral_arith.trainer_scripts.runs.run_folder import identity
from numeral_arith.trainer_scripts.settings.flags import as_command, parse_command_line
from numeral_arith.trainer_scripts.settings.names import recipe_names
from numeral_arith.trainer_scripts.settings.sources import resolve
from numeral_arith.trainer_scripts.training import arguments
from numeral_arith.trainer_scripts.training.arguments import training_arguments


def from_line(line):
    return resolve(parse_command_line(shlex.split(line)))


def test_flags_win_over_yaml_and_yaml_over_the_recipe(tmp_path):
    file = tmp_path / "run.yaml"
    file.write_text("recipe: demo\nlearning_rate: 2e-4\nsave_strategy: no\nseed: 1\nnum_train_epochs: 3\n")
    training = from_line(f"{file} --seed=2 --lr_scheduler_kwargs '{{\"min_lr_ratio\": 0.1}}'").training
    assert (training["learning_rate"], training["save_strategy"], training["seed"]) == (2e-4, "no", 2)
    assert (training["num_train_epochs"], training["lr_scheduler_kwargs"]) == (3, {"min_lr_ratio": 0.1})
    assert training["output_dir"] == "runs/base10_add_2p13_d5"


def test_a_token_budget_displaces_the_recipe_s_batch_size():
    assert "per_device_train_batch_size" not in from_line("--recipe demo --tokens_per_step 512").training


def test_defaults_follow_the_start():
    tuned = from_line("--model_name_or_path EleutherAI/pythia-70m")
    fresh = from_line("--model_name_or_path EleutherAI/pythia-70m --init scratch")
    assert (tuned.model.init, tuned.steps.use_muon, tuned.training["learning_rate"]) == ("pretrained", False, 2e-5)
    assert (fresh.steps.use_muon, fresh.training["learning_rate"]) == (False, 2e-4)
    assert from_line("").steps.use_muon and not from_line("--optim sgd").steps.use_muon


@pytest.mark.parametrize(
    "line",
    [
        *(f"--recipe {name}" for name in recipe_names()),
        "--use_muon false --tokens_per_step 99 --eval_strategy steps --no_dataloader_pin_memory",
        "--model_name_or_path a/b --init scratch --label_names x y --lr_scheduler_kwargs '{\"num_cycles\": 1}'",
    ],
)
def test_settings_are_valid_and_their_command_gives_them_back(line):
    settings = from_line(line)
    settings.corpus()
    training_arguments(settings)
    command = as_command(identity(settings)).removeprefix("numeral-arith train")
    assert identity(from_line(command)) == identity(settings)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"learning_rat": 1}, "did you mean 'learning_rate'"),
        ({"warmup_ratio": 0.1}, "warmup_steps"),
        ({"recipe": "dmeo"}, "did you mean 'demo'"),
        ({"init": "scrach"}, "did you mean 'scratch'"),
        ({"max_steps": 1.5}, "max_steps must be a whole number"),
        ({"max_steps": 0}, "max_steps must be above 0"),
        ({"learning_rate": [1, 2]}, "learning_rate must be a number"),
        ({"learning_rate": "nan"}, "finite"),
        ({"per_device_train_batch_size": 0}, "above 0"),
        ({"per_device_train_batch_size": 8, "tokens_per_step": 64}, "only one"),
        ({"init": "pretrained"}, "no pretrained weights"),
        ({"use_peft": True}, "needs a pretrained model"),
        ({"model_name_or_path": "a/b", "hidden_size": 8}, "cannot change a pretrained model"),
        ({"dataset_config": "base10_add_stream"}, "needs --max_steps"),
        ({"running_sum_loss": 1}, "for --running_sum_loss, name a config like"),
    ],
)
def test_bad_settings_name_their_cause(values, cause):
    with pytest.raises(InputError, match=cause):
        resolve(values)


@pytest.mark.parametrize(("launched", "precision"), [(None, "bf16"), ("no", "no"), ("fp16", "fp16")])
def test_the_launchers_precision_wins_over_our_default_on_a_gpu(monkeypatch, launched, precision):
    monkeypatch.setattr(arguments, "device_named", lambda _: torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: True)
    monkeypatch.setattr("transformers.training_args.is_torch_bf16_gpu_available", lambda: True)
    if launched:
        monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", launched)
    assert training_arguments(resolve({})).mixed_precision == precision


@pytest.mark.parametrize(("metric", "mode"), [("exact_match_accuracy", "max"), ("relative_error", "min")])
def test_a_schedule_that_watches_a_metric_knows_its_direction(metric, mode):
    settings = from_line(
        f"--lr_scheduler_type reduce_lr_on_plateau --eval_strategy epoch --metric_for_best_model {metric}"
    )
    assert training_arguments(settings).lr_scheduler_kwargs["mode"] == mode
